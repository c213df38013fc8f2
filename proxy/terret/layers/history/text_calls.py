"""Guesses the steps of an agent that keeps them as text, where no policy declares its syntax.

The call is in the model's reply, and the result in the next user message. A guessed call is only read, never run.
"""

import re

from terret.core.client_text import SMOLAGENTS_RETRY
from terret.core.jsontext import dumps_text
from terret.core.messages import Call
from terret.core.transcript import TextSteps
from terret.layers.realization.lenient_json import UnreadableError, read_value

_OBSERVATION = re.compile(
    r"\s*(?:"
    r"(?:Call id: \S+\s+)?(?:Observation:|OBSERVATION:)(?:\s*Execution logs:)?"  # smolagents, ReAct, SWE-agent
    r"|Call id: \S+\s+(?=Error:)"
    r"|(?=<returncode>|<exception>|exitcode: |\{\s*\"returncode\")"  # mini-swe-agent, AutoGen
    r"|<(?:tool_response|tool_result|function_results?|observation)\b[^<>]{0,200}>"
    r"|\[[^\n]{1,300}?\] Result:"  # Cline
    r"|EXECUTION RESULT of \[\w+\]:"  # OpenHands
    r"|(?:Tool|Function) (?:result|output|response)[^:\n]{0,80}:"
    r")\s*"
)
_RESULT = r"(?:results?|outputs?|responses?|observations?|returned|resultado|résultat|ergebnis|результат)"
_LABEL = re.compile(
    rf"\s*+(?:(?P<tag>[<\[](?:(?:tool|function|command)[ _-]?)?{_RESULT})\b[^<>\]\n]{{0,200}}[>\]]:?"
    rf"|(?:(?:tool|function|command|call) (?:\S{{1,80}} )?)?{_RESULT}(?: (?:of|from|for) \S{{1,80}})? ?:"
    r"|(?:工具|执行)?(?:观察|结果|输出|返回)[:：]|(?=\[?\s*+\{\s*+\"))\s*",
    re.IGNORECASE,
)
"""Weaker signs, which a person might write too. They count only after a reply with the markup of a call."""
_CALL = re.compile(r'Calling tools:|<tool_call>|Action Input:|<function=|<invoke |"(?:arguments|args|action_input)":')
_CLOSINGS = ("</tool_response>", "</tool_result>", "</observation>", "Last output from code snippet:\nNone")
_NEXT_RESULT = re.compile(r"</tool_(?:response|result)>\s*<tool_(?:response|result)>\s*")
_REACT = re.compile(r"^Action: *(\S[^\n]*)(?:\s+Action Input:(.*))?", re.MULTILINE | re.DOTALL)
_INVOCATION = re.compile(r'<(?:function=|invoke name=")([\w.-]{1,100})"?>')
_PARAMETER = re.compile(r'<parameter(?:=| name=")([\w.-]{1,100})"?>')
_ACTION_LINE = re.compile(r"^\W{0,4}action\W{0,2}: *(\S.*)", re.IGNORECASE | re.MULTILINE)
_ASKS = re.compile(r"[?？]\W*\Z|\b(?:please confirm|let me know|your (?:ok|approval|permission))\b", re.IGNORECASE)
_CHILD = re.compile(r"<(\w{1,60})>([^<]*+)</\1>")
_CLOSING_TAG = re.compile(r"</([\w:-]{1,60})>\Z")

_MOST_CALLS = 100
"""Each may be given the whole output, which is then read once for each."""

_Found = tuple[str, list[Call]]
"""A reply's prose, and its calls."""


def guess_steps(reply: str, message: str) -> TextSteps | None:
    """None unless the message is marked as a tool's output. If the reply shows no call, the step has a nameless one."""
    if (output := observed(message)) is None and ((output := _labelled(message)) is None or not _CALL.search(reply)):
        return None
    prose, calls = guess_calls(reply)
    outputs = [each.rstrip() for each in _NEXT_RESULT.split(output)] if len(calls) > 1 else []
    if len(outputs) != len(calls):
        outputs = [output] * len(calls)
    return TextSteps(prose, list(zip(calls, outputs, strict=True)) or [(Call("", "", "{}"), output)])


def observed(text: str) -> str | None:
    """The tool's output, if this user message carries one."""
    if not (opening := _OBSERVATION.match(text)):
        return None
    output = text[opening.end() :].partition(SMOLAGENTS_RETRY)[0].rstrip()
    for closing in _CLOSINGS:
        output = output.removesuffix(closing)
    return output.rstrip()


def _labelled(text: str) -> str | None:
    if not (label := _LABEL.match(text)):
        return None
    output = text[label.end() :].rstrip()
    if tag := label["tag"]:
        output = output.removesuffix(f"{tag[0]}/{tag[1:]}{'>' if tag[0] == '<' else ']'}")
    return output.rstrip()


def guess_calls(reply: str) -> _Found:
    for read in (_listed, _invoked, _tagged, _react, _fenced):
        prose, calls = read(reply)
        if calls:
            return prose.strip(), calls[:_MOST_CALLS]
    calls = _named(reply)
    return "" if calls else reply, calls


def awaits_result(reply: str, *, offers_tools: bool) -> bool:
    """The reply holds a call and asks nothing, so what follows may be its result, though nothing labels it so.

    Where the model has tools, a code block is only something to read.
    """
    if not (_CALL.search(reply) or (not offers_tools and (has_action_line(reply) or reply.rstrip().endswith("```")))):
        return False
    return not _ASKS.search(guess_calls(reply)[0])


def has_action_line(text: str) -> bool:
    return _ACTION_LINE.search(text) is not None


def action_in(reply: str) -> str:
    """What a reply does, without the narration around it. The whole reply, if nothing marks an action."""
    if calls := guess_calls(reply)[1]:
        return " ".join(f"{call.name} {call.arguments}".strip() for call in calls)
    return str((_ACTION_LINE.findall(reply) or [reply])[-1].strip())


def _call(name: object, arguments: object) -> Call:
    if isinstance(arguments, dict):
        return Call("", str(name), dumps_text(arguments))
    text = str(arguments).strip()
    return Call("", str(name), text, freeform=not text.startswith("{"))


def _value(text: str) -> object:
    try:
        return read_value(text.strip(), python=True)[0]
    except UnreadableError:
        return None


def _listed(text: str) -> _Found:
    prose, marker, listing = text.rpartition("Calling tools:")
    items = _value(listing) if marker else None
    functions = [item.get("function") for item in items if isinstance(item, dict)] if isinstance(items, list) else []
    return prose, [_call(each.get("name"), each.get("arguments")) for each in functions if isinstance(each, dict)]


def _react(text: str) -> _Found:
    found = _REACT.search(text)
    return (text[: found.start()], [_call(found[1].strip(), found[2] or "")]) if found else (text, [])


def _fenced(text: str) -> _Found:
    parts = text.rsplit("```", 2)
    if len(parts) < 3:
        return text, []
    language, _, code = parts[1].partition("\n")
    name = "bash" if "bash" in language else language.strip() or "code"
    return parts[0] + parts[2], _named(code) or [_call(name, code)]


def _invoked(text: str) -> _Found:
    prose, *parts = _INVOCATION.split(text)
    calls = []
    for name, body in zip(parts[::2], parts[1::2], strict=True):
        _, *members = _PARAMETER.split(body)
        values = (value.partition("</parameter>")[0].strip() for value in members[1::2])
        calls.append(_call(name, dict(zip(members[::2], values, strict=True))))
    return prose.rstrip().removesuffix("<tool_call>").removesuffix("<function_calls>"), calls


def _tagged(text: str) -> _Found:
    text = text.rstrip()
    if not (closing := _CLOSING_TAG.search(text[-64:])):
        return text, []
    name = closing[1]
    prose, *elements = text.split(f"<{name}")
    bodies = [element.rpartition(closing[0])[0].removeprefix(">") for element in elements]
    return prose, [call for body in bodies for call in _named(body) or [_call(name, _children(body))]]


def _named(text: str) -> list[Call]:
    value = _value(text) if text.lstrip().startswith("{") else None
    if not isinstance(value, dict) or not (name := value.get("name") or value.get("tool") or value.get("action")):
        return []
    arguments = (value[key] for key in ("arguments", "args", "parameters", "action_input") if key in value)
    return [_call(name, next(arguments, value))]


def _children(body: str) -> object:
    """`<path>a</path>` is the argument `path`. A body that holds anything else is kept whole."""
    return body if _CHILD.sub("", body).strip() else dict(_CHILD.findall(body))
