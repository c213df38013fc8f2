"""A turn in a few words, for the `x-terret-actions` header and the log."""

from terret.core.edits import Note, Retool, SystemNote
from terret.core.record import TurnRecord


def actions(record: TurnRecord, *, shadowed: bool = False) -> list[str]:
    """What Terret did or, with `shadowed`, what it only would have done."""
    done: list[tuple[str, str]] = [("healing", "heal")] * bool(record.healed)
    for edit in record.edits:
        if isinstance(edit, Note):
            done.append((edit.layer, "skill" if edit.layer == "skills" else edit.kind))
        elif isinstance(edit, SystemNote | Retool):
            done.append((edit.layer, edit.layer))
    for attempt in record.attempts:
        if attempt.constraint:
            done.append(("realization", "constrain" if attempt.constraint == "sent" else "constraint-refused"))
        done += [("realization", "repair")] * bool(attempt.repairs)
        if attempt.decision.action != "call":
            done.append(("" if record.mode == "on" else "realization", attempt.decision.action))
    if record.ending == "denied":
        done.append(("", "deny"))
    return list(dict.fromkeys(action for layer, action in done if (layer in record.shadowed) == shadowed))


def log_fields(record: TurnRecord) -> dict[str, object]:
    """Names and counts only: the log holds no conversation."""
    attempts = record.attempts
    fields: dict[str, object] = {
        "episode": record.episode.name,
        "model": record.model[:100],
        "status": record.status,
        "ending": record.ending,
        "calls": ",".join(call.name[:64] for call in record.released.calls[:10]) if record.released else "",
        "actions": ",".join(actions(record)),
        "would": ",".join(actions(record, shadowed=True)) if record.shadowed else "",
        "healed": ",".join(record.healed),
        "repairs": ",".join(dict.fromkeys(repair.kind for attempt in attempts for repair in attempt.repairs)),
        "findings": ",".join(dict.fromkeys(f.rule or f.kind for attempt in attempts for f in attempt.findings)),
        "tokens": sum(attempt.usage.prompt + attempt.usage.completion for attempt in attempts),
        "ms": round(record.seconds * 1000),
        "added_ms": round(record.own_seconds * 1000, 1),
    }
    return {key: value for key, value in fields.items() if value != ""}
