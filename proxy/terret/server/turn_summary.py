"""A turn in a few words, for the `x-terret-actions` header and the log."""

from collections.abc import Iterable

from terret.core.approvals import APPROVAL
from terret.core.edits import WITHHELD, Narrowing, Note, Retool, SystemNote
from terret.core.record import TurnRecord
from terret.layers.rewrites import REWRITE_ERROR
from terret.layers.steering.rules import STEERING_ERROR


def actions(record: TurnRecord, *, shadowed: bool = False) -> list[str]:
    """What Terret did or, with `shadowed`, what it only would have done."""
    done: list[tuple[str, str]] = [("healing", "heal")] * bool(record.healed)
    for edit in record.edits:
        if isinstance(edit, Note):
            done.append((edit.layer, edit.kind))
        elif isinstance(edit, SystemNote | Retool):
            done.append((edit.layer, edit.layer))
        elif isinstance(edit, Narrowing):
            done.append((edit.layer, "steer"))
    for attempt in record.attempts:
        if attempt.constraint:
            done.append(("realization", "constrain" if attempt.constraint == "sent" else "constraint-refused"))
        done += ((made.layer, "rewrite" if made.rule else "repair") for made in attempt.repairs)
        if attempt.decision.action != "call":
            done.append(("" if record.mode == "on" else "realization", attempt.decision.action))
    if any(answer.question.function == APPROVAL for answer in record.answers):
        done.append(("", "approval"))
    if record.ending == "denied":
        done.append(("", "deny"))
    return list(dict.fromkeys(action for layer, action in done if (layer in record.shadowed) == shadowed))


def steering_rules(record: TurnRecord) -> list[str]:
    """Those that said or narrowed something in this turn."""
    steered = (edit for edit in record.edits if isinstance(edit, Note | Narrowing) and edit.layer == "steering")
    return list(dict.fromkeys(edit.rule for edit in steered))


def log_fields(record: TurnRecord) -> dict[str, object]:
    """Names and counts only: the log holds no conversation."""
    attempts, usages = record.attempts, [attempt.usage for attempt in record.attempts]
    repairs = [made for attempt in attempts for made in attempt.repairs]
    findings = [found for attempt in attempts for found in attempt.findings]
    notes = [edit for edit in record.edits if isinstance(edit, Note)]
    fields: dict[str, object] = {
        "client": record.episode.owner,
        "episode": record.episode.name,
        "model": record.model[:100],
        "revision": record.revision,
        "status": record.status,
        "ending": record.ending,
        "calls": ",".join(call.name[:64] for call in record.released.calls[:10]) if record.released else "",
        "actions": ",".join(actions(record)),
        "would": ",".join(actions(record, shadowed=True)) if record.shadowed else "",
        "healed": ",".join(record.healed),
        "repairs": repairs and _listed(made.kind for made in repairs if not made.rule),
        "rewrites": repairs and _listed(made.rule for made in repairs if made.rule),
        "no_room_for": notes and ",".join(note.rule for note in notes if note.kind == WITHHELD),
        "steering": ",".join(steering_rules(record)),
        "passed_over": findings and _listed(f.rule for f in findings if f.kind in (REWRITE_ERROR, STEERING_ERROR)),
        "findings": findings and _listed(f.rule or f.kind for f in findings),
        "tokens": sum(u.prompt + u.completion for u in usages) if usages and all(u.known for u in usages) else "",
        "ms": round(record.seconds * 1000),
        "added_ms": round(record.own_seconds * 1000, 1),
    }
    return {key: value for key, value in fields.items() if value not in ("", [])}


def _listed(names: Iterable[str]) -> str:
    return ",".join(dict.fromkeys(names))
