"""What is wrong with a reply that makes no call: it is empty, its call was lost, or a call was due."""

import re
from collections.abc import Iterator

from terret.core.findings import Finding
from terret.core.messages import Call, Draft
from terret.core.transcript import Transcript
from terret.layers.context import LayerContext
from terret.layers.history import History, Step
from terret.layers.realization.announcements import announces, claimed_tool
from terret.layers.realization.calls import finding
from terret.layers.realization.formats.wrappers import OPENER, dangling_closer
from terret.layers.realization.intent import UNCLEAR
from terret.layers.realization.leaked_markup import CALL_CLOSER, CALL_END_TOKEN, is_quoted
from terret.layers.realization.scanner import THINK, THINK_END, takes_calls
from terret.layers.realization.schema_errors import listed

SILENT = "silent"
"""The kind of finding on an empty reply that follows a result."""
CLAIMED = "claimed"
"""The kind of finding on a reply which says that a tool was used, when none was."""

_THINK, _THINK_END = f"(?:{THINK.source})", f"(?:{THINK_END.source})"
_UNSAID = re.compile(rf"\s*+(?:{_THINK}(?:(?!{_THINK_END}).)*+{_THINK_END}\s*+)?(?:<\|\w++\|>\s*+)*+", re.DOTALL)
"""Thinking and end tokens that the server left in the text say nothing to the user."""
_CALL_LIKE = re.compile(r"""^ *```|\{\s*+["']\w++["']\s*+:|<\W?(?:tool|function|invoke)""", re.MULTILINE)
_WORD = re.compile(r"\w++(?:[.\-]\w++)*+", re.ASCII)
_PLACEHOLDER = re.compile(
    r"[\s*_]*+[(\[<]\s?(?:(?:empty|blank)(?: \w++){0,2}|no (?:content|text|reply|response|message|output)(?: \w++)?"
    r"|(?:system: )?(?:empty|blank) (?:message|content)[\w ]{0,60})\.?\s?[)\]>][\s*_]*+",
    re.IGNORECASE,
)
"""What clients write into the history in place of an empty reply, and models learn to copy."""
_NOT_AS_A_WORD = r"(?<![\w,:] )(?<![`'\"(])"
"""What stands before a tag that the sentence is not about."""
_THINK_ENDS_TEXT = re.compile(rf"{_NOT_AS_A_WORD}{_THINK_END}\s*+\Z")
_CALL_ENDS_TEXT = re.compile(rf"{_NOT_AS_A_WORD}(?:{CALL_CLOSER}|({CALL_END_TOKEN}))\s*+\Z")
_TAIL = 300
_TOLD_TO_BE_SILENT = re.compile(
    r"\b(?:end|finish)\b[^.\n]{0,40}\b(?:with no|without(?: any)?) (?:\w+ )?(?:text|reply|message|output)"
    r"|\b(?:reply|respond|end)\b[^.\n]{0,30}\bwith (?:nothing(?! but)|an empty)",
    re.IGNORECASE,
)
_DELIVERS = re.compile(
    r"send|reply|respond|answer|notify|post|publish|message|say|speak|tell|deliver|submit", re.IGNORECASE
)


def silence_findings(written: Draft, context: LayerContext) -> Iterator[Finding]:
    choice, wording = context.request.tool_choice, context.rules.wording
    if written.complaint is not None:
        yield finding("malformed", wording.say("fault.unparsed"))
    elif _says_nothing(written.text, context.request.transcript):
        yield from _empty_findings(written, context)
    elif not takes_calls(context):
        return
    elif choice.mode == "required":
        allowed = listed(sorted(choice.names) or context.tools, wording)
        yield finding("tool-choice", wording.say("fault.call-required", allowed=allowed))
    elif context.history.demands_call and _may_hold_call(written.text, context):
        yield finding(UNCLEAR, wording.say("fault.uncalled"))
    elif written.finish == "calls" or _is_headless_call(written.text):
        yield finding(UNCLEAR, wording.say("fault.lost-call"), once=True)
    elif context.rules.realization.retry_announcements:
        if tool := claimed_tool(written.text, context):
            yield finding(CLAIMED, wording.say("fault.claimed", tool=tool), once=True)
        elif written.finish != "length" and announces(written.text, context.tools):
            yield finding("announced", wording.say("fault.announced"), once=True)


def _says_nothing(text: str, transcript: Transcript) -> bool:
    if _UNSAID.fullmatch(text):
        return True
    if _PLACEHOLDER.fullmatch(text):
        return not is_quoted(text.strip(), transcript.entries[transcript.tail :])
    # The template opened the thinking, and nothing came after its end.
    ends_thinking = _at_end(_THINK_ENDS_TEXT, text)
    return bool(ends_thinking) and not re.search(_THINK, text) and len(re.findall(_THINK_END, text)) == 1


def _at_end(tag: re.Pattern[str], text: str) -> re.Match[str] | None:
    tail = text[-_TAIL:]
    return tag.search(tail) if tail.rstrip().endswith((">", "]")) else None


def _empty_findings(written: Draft, context: LayerContext) -> Iterator[Finding]:
    request, wording = context.request, context.rules.wording
    if written.finish == "length":
        if not (written.reasoning or written.text.strip()):
            # The tokens may have gone on reasoning that the server hides, and would again.
            yield finding("empty", wording.say("fault.empty"), once=True)
    elif request.tool_choice.mode == "required" or not _last_steps(context.history):
        yield finding("empty", wording.say("fault.empty"))
    elif not (_delivered(context.history) and _TOLD_TO_BE_SILENT.search(request.system)):
        # After a result the silence may be meant, so the model is asked once, and may keep it.
        yield finding(SILENT, wording.say("fault.empty-after-result"), once=True)


def _last_steps(history: History) -> list[Step]:
    """The calls whose results the model has just been given, unless the user has spoken since."""
    events = [event for event in history.unanswered() if event.steps or event.said]
    return [step for event in events for step in event.steps] if events and events[-1].steps else []


def _delivered(history: History) -> set[str]:
    """The tools that have just passed something on to a person."""
    steps = _last_steps(history)
    return {step.call.name for step in steps if _DELIVERS.search(step.call.name) and step.outcome != "failed"}


def does_again(draft: Draft, history: History) -> bool:
    """Whether a draft repeats a call that has just been run, or delivers once more in other words."""
    done, delivered = [step.call for step in _last_steps(history)], _delivered(history)
    return any(
        call.name == earlier.name and _repeats(call, earlier, reworded=call.name in delivered)
        for call in draft.calls
        for earlier in done
    )


def _repeats(call: Call, earlier: Call, *, reworded: bool) -> bool:
    """With `reworded`, values that are sentences may differ. A new recipient still makes a new call."""
    ours, theirs = (
        {key: value for key, value in (each.parsed() or {}).items() if not (reworded and " " in str(value))}
        for each in (call, earlier)
    )
    return ours == theirs


def _may_hold_call(text: str, context: LayerContext) -> bool:
    return bool(_CALL_LIKE.search(text)) or any(word in context.tools for word in _WORD.findall(text))


def _is_headless_call(text: str) -> bool:
    """The text ends with the closing tag of a call that never opened, because the server ate its start."""
    end = _at_end(_CALL_ENDS_TEXT, text)
    unopened = end and (not re.search(OPENER.source, text) if end[1] else dangling_closer(text))
    return bool(unopened) and text.count("```") % 2 == 0
