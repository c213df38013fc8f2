"""Where a reply that the model server keeps differs from the one that the client got."""

from msgspec import Struct

from terret.core.jsontext import JsonObject
from terret.core.messages import Call, Draft
from terret.core.wording import Wording
from terret.dialects.dialect import Reply
from terret.dialects.server_history import Mismatch, ServerHistory
from terret.dialects.untyped_json import string
from terret.engine.release import Release


class Outcome(Struct, frozen=True):
    """A turn as each side saw it."""

    release: Release
    given: JsonObject | None
    """The reply that the client got, if it got one."""
    settled: Reply | None
    """The attempt that was released, if the server took it for a reply and not for an error."""
    latest: Reply | None
    """The last such attempt."""
    wording: Wording


def mismatch_of(outcome: Outcome, server_history: ServerHistory, *, linear: bool) -> Mismatch | None:
    """None if the server has no reply of this turn."""
    kept = outcome.latest if linear else outcome.settled or outcome.latest
    if kept is None:
        return None
    release, say, written = outcome.release, outcome.wording.say, kept.drafts[0].calls
    draft = release.draft or Draft()
    answered = {call.origin: call for call in draft.calls if call.origin is not None and kept is outcome.settled}
    withheld = say("kept.denied", reply=draft.text) if release.ending == "denied" else say("kept.withheld")
    return Mismatch(
        reply=string(kept.body.get("id")),
        calls=server_history.calls(kept.body),
        unrun={at: withheld for at in range(len(written)) if at not in answered},
        moved={call.id: at for at, call in answered.items() if _identity(call) != _identity(written[at])},
        unknown={
            call.id: say("kept.result", tool=call.name, arguments=call.arguments[:300])
            for call in draft.calls
            if call.origin not in answered
        },
        remark=withheld if release.ending == "denied" and not written else "",
    )


def _identity(call: Call) -> tuple[str, str, bool]:
    return call.id, call.name, call.freeform
