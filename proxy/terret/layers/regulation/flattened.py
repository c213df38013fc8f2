"""Steps that an agent keeps as text: the call is in the model's reply, and the result in a user message."""

import re
from collections.abc import Callable

from terret.core.jsontext import dumps_text
from terret.core.messages import Call
from terret.layers.realization.lenient import UnreadableError, read_value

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
_CLOSINGS = ("</tool_response>", "</tool_result>", "</observation>", "Last output from code snippet:\nNone")
_REJECTION = re.compile(
    r"\s*(?:Tool call error:|Format error:|Please always provide EXACTLY ONE action"
    r"|Your previous response reached the output token limit|\[ERROR\] You did not use a tool)"
)
_SMOLAGENTS_RETRY = "\nNow let's retry: take care not to repeat previous errors!"
_REACT = re.compile(r"^Action: *(\S[^\n]*)(?:\s+Action Input:(.*))?", re.MULTILINE | re.DOTALL)
_CLOSING_TAG = re.compile(r"</([\w:-]{1,60})>\Z")


def observed(text: str) -> str | None:
    """The tool's output, if this user message carries one."""
    if not (opening := _OBSERVATION.match(text)):
        return None
    output = text[opening.end() :].partition("<environment_details>")[0].partition(_SMOLAGENTS_RETRY)[0].rstrip()
    for closing in _CLOSINGS:
        output = output.removesuffix(closing)
    return output


def is_rejection(text: str) -> bool:
    """The client could not use the model's reply, and says so in its place."""
    return _REJECTION.match(text) is not None or (text.startswith("Error:") and _SMOLAGENTS_RETRY in text)


def calls_in(text: str) -> list[Call]:
    """The action in a reply, without the narration around it. It is only ever compared, never run."""
    return next((calls for read in _FORMS if (calls := read(text))), [])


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


def _listed(text: str) -> list[Call]:
    _, marker, listing = text.rpartition("Calling tools:")
    items = _value(listing) if marker else None
    functions = [item.get("function") for item in items if isinstance(item, dict)] if isinstance(items, list) else []
    return [_call(each.get("name"), each.get("arguments")) for each in functions if isinstance(each, dict)]


def _react(text: str) -> list[Call]:
    found = _REACT.search(text)
    return [_call(found[1].strip(), found[2] or "")] if found else []


def _fenced(text: str) -> list[Call]:
    parts = text.rsplit("```", 2)
    if len(parts) < 3:
        return []
    language, _, code = parts[1].partition("\n")
    return _named(code) or [_call("bash" if "bash" in language else language.strip() or "code", code)]


def _tagged(text: str) -> list[Call]:
    text = text.rstrip()
    if not (closing := _CLOSING_TAG.search(text[-64:])) or (start := text.find(f"<{closing[1]}")) < 0:
        return []
    inner = text[start + len(closing[1]) + 1 : -len(closing[0])].removeprefix(">")
    return _named(inner) or [_call(closing[1], inner)]


def _named(text: str) -> list[Call]:
    value = _value(text) if text.lstrip().startswith("{") else None
    if not isinstance(value, dict) or not (name := value.get("name") or value.get("tool") or value.get("action")):
        return []
    arguments = (value[key] for key in ("arguments", "args", "parameters", "action_input") if key in value)
    return [_call(name, next(arguments, value))]


_FORMS: tuple[Callable[[str], list[Call]], ...] = (_listed, _tagged, _react, _fenced, _named)
