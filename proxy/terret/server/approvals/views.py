"""Approvals as the API, the console and the webhook show them."""

from msgspec.structs import asdict

from terret.core.jsontext import JsonObject, loads
from terret.store.holds import NOBODY, Hold


def approval_views(hold: Hold) -> list[JsonObject]:
    views = []
    for at, (approval, (tool, guards)) in enumerate(zip(hold.approvals, hold.subjects, strict=True)):
        view = {
            **asdict(approval),
            "episode": hold.episode.name,
            "owner": hold.episode.owner,
            "guard": guards[0],
            "guards": guards,
            "tool": tool,
            "created": hold.created,
            "expires": hold.expires,
            "released": hold.approved and hold.taken_by not in ("", NOBODY),
        }
        if hold.content:
            call = hold.content.calls[at]
            # JavaScript rounds long numbers as it parses them, so the text is given too.
            view |= {"args": loads(call.arguments, exact=True), "arguments": call.arguments, "say": call.say}
            view["context"] = [{"role": role, "text": text} for role, text in hold.content.context]
        views.append(view)
    return views
