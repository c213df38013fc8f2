"""What a step came to. Only the ends of a result are read, so a huge one costs no more than a short one."""

import re
from collections.abc import Sequence
from typing import Any, Literal

from terret.core.jsontext import JsonError, JsonObject, loads
from terret.core.messages import Call, Result
from terret.layers.history import phrases
from terret.layers.history.step_rules import StepView
from terret.policy.sections.regulation import OutcomeRule

Outcome = Literal["failed", "succeeded", "unclear"]
"""It is `unclear` without explicit evidence, such as an error flag, an exit code, a status or a policy's rule."""
Appearance = Literal["good", "error", "empty", "pending"]
"""The best guess at what a result says. It is enough for a hint, and not for a guard."""

_Verdict = tuple[Outcome, Appearance]
_FAILED: _Verdict = "failed", "error"
_SUCCEEDED: _Verdict = "succeeded", "good"
_MENTIONS_ERROR: _Verdict = "unclear", "error"
_ORDINARY: _Verdict = "unclear", "good"
_EMPTY: _Verdict = "unclear", "empty"
_PENDING: _Verdict = "unclear", "pending"
_BY_RULE = {"error": _FAILED, "good": _SUCCEEDED, "empty": _EMPTY, "pending": _PENDING}

SHORT = 240
"""In a result this short, a phrase such as "not found" is the tool's own, and not part of some document."""
LONGEST_PARSED = 2000

_EXIT = re.compile(
    r"(?:^|[<\[(]|[{,]\s*\"|process |command (?:finished with )?|with )"
    r"(?:exit(?:ed with)?[ _]?(?:code|status)|return[ _]?code)[\":=> ]{1,4}(-?\d{1,3})\b",
    re.MULTILINE,
)
_SHELL_OUTPUT = re.compile(r"(?:^output:|<output>)\s*(.*)", re.DOTALL | re.MULTILINE)
_LONG_JSON_ERROR = re.compile(r'\{\s*"(?:errors?":\s*(?:"[^"]|\{\s*"|\[\s*[{"])|(?:ok|success)":\s*false)')
_FAILED_STATES = frozenset({"error", "failed", "failure", "denied", "forbidden", "not_found", "timeout"})
_STATE_KEYS = ("status", "state", "phase", "job_status", "estado", "statut", "zustand", "状态", "статус")
_FLAG_KEYS = ("done", "ready", "finished", "complete", "completed")
_STATUS_CODE_KEYS = ("status", "status_code", "statusCode", "http_status")
_EXIT_KEYS = ("returncode", "exit_code", "exitCode")
_TOTAL_KEYS = ("count", "total", "total_count", "total_results", "hits", "matches", "found")
_LISTING_KEYS = ("results", "result", "data", "items", "rows", "records", "documents", "docs", "entries", "files")
_CONTENT_KEYS = ("results", "result", "data", "output", "stdout", "content", "message", "detail", "text")
_ERROR_KEYS = ("error", "errors", "exception", "isError", "is_error", "error_code")
_SUCCESS_KEYS = ("ok", "success")
_TELLING_KEYS = frozenset(
    ("metadata", "code", "query", *_STATE_KEYS, *_FLAG_KEYS, *_STATUS_CODE_KEYS, *_EXIT_KEYS)
).union(_TOTAL_KEYS, _LISTING_KEYS, _ERROR_KEYS, _SUCCESS_KEYS)


def outcome_of(call: Call, result: Result, rules: Sequence[OutcomeRule] = ()) -> _Verdict:
    if rules and (rule := next(filter(StepView(call, result.text).meets, rules), None)):
        return _BY_RULE[rule.counts_as]
    if result.flagged:
        return _FAILED
    outcome, appearance = _of_text(result.text)
    return outcome, "good" if appearance == "empty" and result.media else appearance


def ends(text: str) -> str:
    """The start and the end of a result, in lower case."""
    return (text if len(text) <= 2 * SHORT else f"{text[:SHORT]}\n{text[-SHORT:]}").lower()


def _of_text(text: str) -> _Verdict:
    head = text[: SHORT + 1].lstrip()
    if head.startswith(("{", "[", '"')) and len(text) <= LONGEST_PARSED:
        try:
            return _of_value(loads(text))
        except JsonError:
            pass
    return _of_prose(text)


def _of_prose(text: str) -> _Verdict:
    brief = ends(text).strip()
    if not brief:
        return _EMPTY
    opening = brief[:SHORT].lstrip("[<(*#!❌⚠️ ")
    if ("code" in brief or "exit" in brief) and (code := _EXIT.search(brief[:120]) or _EXIT.search(brief[-40:])):
        output = _SHELL_OUTPUT.search(brief)
        silent = not (output[1].removesuffix("</output>") if output else brief.replace(code[0], "")).strip(" \n()[].")
        quoted = code[0].startswith("with ") and int(code[1]) and phrases.DONE.search(opening.partition(code[0])[0])
        return _MENTIONS_ERROR if quoted else _of_exit(int(code[1]), silent=silent)
    if len(text) <= SHORT and brief.count("\n") < 3 and not phrases.QUOTED_LINE.match(brief):
        return _of_remark(opening)
    if phrases.ERROR_OPENING.match(opening) or _LONG_JSON_ERROR.match(brief):
        return _FAILED
    if phrases.LAST_LINE_OF_TRACEBACK.match(brief.rpartition("\n")[2]):
        return _MENTIONS_ERROR if phrases.DONE.search(opening.partition("\n")[0]) else _FAILED
    return _ORDINARY


def _of_remark(remark: str) -> _Verdict:
    """A line or two in the tool's own words."""
    if phrases.NOTHING_WRONG.search(remark) or phrases.CLEAN_CHECK.search(remark):
        return _ORDINARY
    if phrases.ERROR_OPENING.match(remark):
        return _FAILED
    if phrases.EMPTY.match(remark):
        return _EMPTY
    if error := phrases.ERROR_ANYWHERE.search(remark):
        # "Parcel not found" is a failure. "Sent to Ann: Parcel not found" only mentions one.
        is_own = phrases.BEFORE_OWN_ERROR.fullmatch(remark, 0, error.start()) and not phrases.DONE.search(remark)
        return _FAILED if is_own else _MENTIONS_ERROR
    return _PENDING if phrases.PENDING.search(remark) and not phrases.FINISHED.search(remark) else _ORDINARY


def _of_exit(code: int, *, silent: bool) -> _Verdict:
    if not code:
        return "succeeded", "empty" if silent else "good"
    # grep and its kind exit with 1 when they find nothing.
    return _EMPTY if silent and code == 1 else _FAILED


def _of_value(value: Any) -> _Verdict:
    if isinstance(value, str):
        return _of_prose(value)
    if isinstance(value, dict) and value:
        return _of_object(value)
    return _ORDINARY if value else _EMPTY


def _of_object(value: JsonObject) -> _Verdict:
    if len(value) > 3 and _TELLING_KEYS.isdisjoint(value):
        return _ORDINARY
    metadata = value.get("metadata")
    for holder in (value, metadata) if isinstance(metadata, dict) else (value,):
        for key in _EXIT_KEYS:
            if isinstance(code := holder.get(key), int):
                return _of_exit(code, silent=not any(v.strip() for v in value.values() if isinstance(v, str)))
    state = next((found.lower() for key in _STATE_KEYS if isinstance(found := value.get(key), str)), "")
    if state in _FAILED_STATES or _reports_failure(value):
        return _FAILED
    if (state and phrases.PENDING.search(state[:SHORT])) or any(value.get(key) is False for key in _FLAG_KEYS):
        return _PENDING
    said = next((value[key] for key in _CONTENT_KEYS if key in value), None) if len(value) <= 2 else None
    outcome, appearance = _EMPTY if _holds_nothing(value) else _of_prose(said) if isinstance(said, str) else _ORDINARY
    if any(map(phrases.DONE.fullmatch, [state, *(key for key, flag in value.items() if flag is True)])):
        # Some servers wrap every answer in "ok", errors too.
        outcome = "unclear" if appearance == "error" else "succeeded"
    return outcome, appearance


def _reports_failure(value: JsonObject) -> bool:
    code_keys = (*_STATUS_CODE_KEYS, "code") if "message" in value else _STATUS_CODE_KEYS
    return (
        any(value.get(key) for key in _ERROR_KEYS)
        or any(value.get(key) is False for key in _SUCCESS_KEYS)
        or any(isinstance(code := value.get(key), int) and 400 <= code < 600 for key in code_keys)
    )


def _holds_nothing(value: JsonObject) -> bool:
    """Such as `{"query": "x", "results": [], "took_ms": 3}`: every collection in it is empty."""
    collections = [item for key, item in value.items() if isinstance(item, list) and key not in ("errors", "warnings")]
    if collections:
        is_listing = len(value) == 1 or any(value.get(key, 1) in (0, []) for key in (*_TOTAL_KEYS, *_LISTING_KEYS))
        return not any(collections) and (is_listing or "query" in value)
    inner = [item for item in value.values() if isinstance(item, dict)]
    if len(inner) == 1 and len(value) <= 3:
        return not inner[0] or _holds_nothing(inner[0])
    return len(value) <= 3 and any(value.get(key, 1) in (0, None, "") for key in (*_TOTAL_KEYS, *_CONTENT_KEYS[:5]))
