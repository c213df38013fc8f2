"""The episode's name, from a request's URL and headers. Terret's own headers come before a known client's."""

from collections.abc import Mapping

from msgspec import Struct
from msgspec.structs import replace

from terret.core.record import SegmentKind
from terret.server.errors import RefusedError

_LONGEST_NAME = 200


class EpisodeNaming(Struct, frozen=True):
    owner: str
    name: str = ""
    task: str = ""
    parent: str = ""
    """The episode that started this one as a subagent."""
    kind: SegmentKind = "work"


def naming_of(owner: str, in_url: str, headers: Mapping[str, str], *, offers_tools: bool) -> EpisodeNaming:
    name, task = in_url or headers.get("x-terret-episode", ""), headers.get("x-terret-task", "")
    if not (_is_name(name) and _is_name(task)):
        message = f"The name of an episode or a task is printable text of at most {_LONGEST_NAME} characters."
        raise RefusedError(400, "invalid_episode", message)
    told = _claude_code(owner, headers) or _codex(owner, headers) or _opencode(owner, headers, offers_tools)
    if told is None or not (_is_name(told.name) and _is_name(told.parent)):  # not meant for Terret, so no error
        return EpisodeNaming(owner, name, task)
    if told.parent and told.kind == "work":
        told = replace(told, kind="subagent")
    return EpisodeNaming(owner, name, task, kind=told.kind) if name else replace(told, task=task)


def _is_name(text: str) -> bool:
    return len(text) <= _LONGEST_NAME and text.isprintable()


def _claude_code(owner: str, headers: Mapping[str, str]) -> EpisodeNaming | None:
    if not (session := headers.get("x-claude-code-session-id")):
        return None
    kind: SegmentKind = "side" if headers.get("x-claude-code-request-class") in ("auxiliary", "compaction") else "work"
    if not (agent := headers.get("x-claude-code-agent-id")):
        return EpisodeNaming(owner, session, kind=kind)
    above = headers.get("x-claude-code-parent-agent-id")
    return EpisodeNaming(owner, f"{session}.{agent}", parent=f"{session}.{above}" if above else session, kind=kind)


def _codex(owner: str, headers: Mapping[str, str]) -> EpisodeNaming | None:
    if not (thread := headers.get("thread-id") or headers.get("session-id")):
        return None
    kind: SegmentKind = "side" if headers.get("x-openai-subagent") in ("compact", "memory_consolidation") else "work"
    return EpisodeNaming(owner, thread, parent=headers.get("x-codex-parent-thread-id", ""), kind=kind)


def _opencode(owner: str, headers: Mapping[str, str], offers_tools: bool) -> EpisodeNaming | None:
    """Its request for a title may come before the conversation's first, so the history cannot tell the two apart."""
    if not (session := headers.get("x-session-id")):
        return None
    aside = not offers_tools and headers.get("user-agent", "").startswith("opencode")
    return EpisodeNaming(
        owner, session, parent=headers.get("x-parent-session-id", ""), kind="side" if aside else "work"
    )
