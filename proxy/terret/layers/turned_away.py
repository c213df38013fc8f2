"""Notices that the client has just refused a reply because it found no call in it.

Agents that need a call on every turn say so in a user message. It opens with the complaint, which tells it from a
person's message that only mentions one.
"""

import re

from terret.core.transcript import Transcript

_OPENING = 400
_CALL = r"(?:valid |executable |native )?(?:(?:tool|function)[ _-](?:call|use|invocation)s?|tools?)"
_A_CALL = rf"(?:an? |any |one of the |at least one )(?:available |provided )?{_CALL}"
# What clients put before the complaint: "[ERROR]", "Tool call error:", "<error>", "Validation feedback:".
_LABEL = r"\s*+(?:\[[\w ]{1,24}\]:?|<[\w-]{1,24}>|[\w ]{0,24}(?:error|feedback|warning|observation|reminder):)"
_COMPLAINTS = (
    # AgentBench, mini-swe-agent
    rf"no {_CALL} (?:(?:was|were|has been|have been) )?(?:called|found|used|made|detected|provided|received|invoked)\b",
    rf"no {_CALL} in (?:your|the) (?:\w+ )?(?:response|reply|output|message)",
    r"[^\n]{0,100}\bfound 0 actions\b",
    # Cline, Roo Code, OpenHands, SWE-agent
    r"(?:you|your (?:\w+ )?(?:response|reply|output|message)) "
    r"(?:(?:did|does|have|has) not|didn['’]t|haven['’]t|failed to) "
    rf"(?:use|call|make|made|include|contain|invoke)\w{{0,2}} {_A_CALL}(?:[.!]| in your | or a message)",
    r"please continue working on the task on whatever approach",
    # smolagents, LangChain
    r"error while parsing tool call from model output|invalid format: missing 'action",
    # pydantic-ai
    r"plain text responses are not permitted|please include your response in a tool call",
    # A bare demand, which names no tool and no task
    rf"(?:please |you must |(?:every|each|your) (?:response|reply) must )(?:always )?"
    rf"(?:use|call|make|include|contain|(?:respond|reply) with) {_A_CALL}(?:[.!]|\s*\Z| to (?:proceed|continue))",
    r"[你您]?(?:在?[上之][\w]{1,8}中)?(?:没有|未)(?:检测到|找到|使用|调用)(?:任何)?工具(?:调用)?[。！，]",
)
_TURNS_AWAY = re.compile(rf"(?:{_LABEL}){{0,4}}\s*+(?:{'|'.join(_COMPLAINTS)})(?![^.!\n]*[?？])", re.IGNORECASE)


def turned_prose_away(transcript: Transcript) -> bool:
    """Whether the history ends with the client saying that the model's last reply held no call.

    That reply need not be in the history, since some clients drop it.
    """
    entries = transcript.entries
    last = next((entry for entry in reversed(entries) if entry.message.role != "system"), None)
    if last is None or last.message.role not in ("user", "tool"):
        return False
    if not _TURNS_AWAY.match(last.message.text[:_OPENING]):
        return False
    # The first user message is the task, whatever it says.
    return any(entry.message.role == "user" and entry.at < last.at for entry in entries)
