"""What a step came to. Only the ends of a result are read, so a huge one costs no more than a short one."""

import re
from typing import Any, Literal

from terret.core.jsontext import JsonError, JsonObject, loads
from terret.core.transcript import Step
from terret.layers.regulation import phrases
from terret.layers.regulation.steprules import Examined
from terret.policy.sections.regulation import Regulation

Outcome = Literal["good", "error", "empty", "pending"]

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


def is_error(step: Step, settings: Regulation) -> bool:
    return outcome_of(step, settings) == "error"


def is_empty(step: Step, settings: Regulation) -> bool:
    return outcome_of(step, settings) == "empty"


def outcome_of(step: Step, settings: Regulation) -> Outcome:
    if settings.outcomes:
        examined = Examined(step)
        if rule := next(filter(examined.meets, settings.outcomes), None):
            return rule.counts_as
    if step.result.flagged:
        return "error"
    outcome = _of_text(step.result.text)
    return "good" if outcome == "empty" and step.result.media else outcome


def ends(text: str) -> str:
    """The start and the end of a result, in lower case."""
    return (text if len(text) <= 2 * SHORT else f"{text[:SHORT]}\n{text[-SHORT:]}").lower()


def _of_text(text: str) -> Outcome:
    head = text[: SHORT + 1].lstrip()
    if head.startswith(("{", "[", '"')) and len(text) <= LONGEST_PARSED:
        try:
            return _of_value(loads(text))
        except JsonError:
            pass
    return _of_prose(text)


def _of_prose(text: str) -> Outcome:
    brief = ends(text).strip()
    if not brief:
        return "empty"
    if ("code" in brief or "exit" in brief) and (code := _EXIT.search(brief[:120]) or _EXIT.search(brief[-40:])):
        output = _SHELL_OUTPUT.search(brief)
        silent = not (output[1].removesuffix("</output>") if output else brief.replace(code[0], "")).strip(" \n()[].")
        return _of_exit(int(code[1]), silent=silent)
    opening = brief[:SHORT].lstrip("[<(*#!❌⚠️ ")
    if len(text) <= SHORT and brief.count("\n") < 3 and not phrases.QUOTED_LINE.match(brief):
        return _of_remark(opening)
    last_line = brief.rpartition("\n")[2]
    if phrases.ERROR_OPENING.match(opening) or _LONG_JSON_ERROR.match(brief):
        return "error"
    return "error" if phrases.LAST_LINE_OF_TRACEBACK.match(last_line) else "good"


def _of_remark(remark: str) -> Outcome:
    """A line or two in the tool's own words."""
    if phrases.NOTHING_WRONG.search(remark) or phrases.CLEAN_CHECK.search(remark):
        return "good"
    if phrases.ERROR_OPENING.match(remark):
        return "error"
    if phrases.EMPTY.match(remark):
        return "empty"
    if phrases.ERROR_ANYWHERE.search(remark):
        return "error"
    return "pending" if phrases.PENDING.search(remark) and not phrases.FINISHED.search(remark) else "good"


def _of_exit(code: int, *, silent: bool) -> Outcome:
    # grep and its kind exit with 1 when they find nothing.
    if silent and code in (0, 1):
        return "empty"
    return "error" if code else "good"


def _of_value(value: Any) -> Outcome:
    if isinstance(value, str):
        return _of_prose(value)
    if isinstance(value, dict) and value:
        return _of_object(value)
    return "good" if value else "empty"


def _of_object(value: JsonObject) -> Outcome:
    if len(value) > 3 and _TELLING_KEYS.isdisjoint(value):
        return "good"
    metadata = value.get("metadata")
    for holder in (value, metadata) if isinstance(metadata, dict) else (value,):
        for key in _EXIT_KEYS:
            if isinstance(code := holder.get(key), int):
                return _of_exit(code, silent=not any(v.strip() for v in value.values() if isinstance(v, str)))
    state = next((found.lower() for key in _STATE_KEYS if isinstance(found := value.get(key), str)), "")
    if state in _FAILED_STATES or _reports_failure(value):
        return "error"
    if (state and phrases.PENDING.search(state[:SHORT])) or any(value.get(key) is False for key in _FLAG_KEYS):
        return "pending"
    if _holds_nothing(value):
        return "empty"
    if len(value) <= 2 and (said := next((value[key] for key in _CONTENT_KEYS if key in value), None)):
        return _of_prose(said) if isinstance(said, str) else "good"
    return "good"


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
