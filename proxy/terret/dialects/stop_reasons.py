"""Stop reasons by which a server says, under a 200, that its reply failed. Each server has words of its own."""

import re

from terret.core.messages import Finish

_FAILURE = re.compile(
    r"error|fail|abort|cancel|interrupt|exception|time[d_ ]*out|overload|unavailable|exhausted|insufficient|internal"
    r"|malformed|invalid|unexpected|missing|too_many|rate_limit|disconnect|crash",
    re.IGNORECASE,
)
_FILTERED = re.compile(r"filter|safety|refusal|sensitive|recitation|prohibited|block|guardrail|spii", re.IGNORECASE)
_OTHER_DIALECTS = ("stop", "complete", "completed", "tool_call", "tool_calls", "function_calls")
_USUAL = (*_OTHER_DIALECTS, "end_turn", "tool_use")


def failure_in(*reasons: object, has_calls: bool) -> str:
    """The first of these that marks a reply as failed. A filtered reply is an answer, unless it has calls to run."""
    for reason in reasons:
        unusual = isinstance(reason, str) and reason not in _USUAL and reason
        if unusual and (_FAILURE.search(unusual) or (has_calls and _FILTERED.search(unusual))):
            return unusual
    return ""


def unlisted_finish(reason: str) -> Finish:
    """For a stop reason that the dialect does not define. Gateways leave it out, or use another API's word."""
    return "other" if not reason or reason.lower() in _OTHER_DIALECTS else "unknown"


def failure_message(reason: str) -> str:
    return f"The model server marked its reply as failed ({reason[:300]}), so no call in it was released."
