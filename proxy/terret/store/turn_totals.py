"""What is counted about a turn: its interventions, and its share of the totals."""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple, get_args

from msgspec import Struct
from msgspec.structs import astuple

from terret.core.edits import WITHHELD
from terret.core.findings import GUARD_ERROR
from terret.core.messages import Draft
from terret.core.prices import MOST_TOKENS
from terret.core.record import Attempt, ModelCall, across_attempts
from terret.store.episodes import StoredEdit, StoredTurn

MINUTE, HOUR, DAY = SPANS = 60, 3600, 86400

Figure = Literal[
    "turns", "changed", "blocked", "errors", "retried", "retried_valid", "checked", "checked_changed", "extra_calls"
]
FIGURES: tuple[Figure, ...] = get_args(Figure)
"""Those of the totals that are also kept for each episode."""


class Intervention(NamedTuple):
    layer: str
    kind: str
    rule: str = ""
    tool: str = ""
    shadow: bool = False
    """It was recorded, and not acted on."""


class Totals(Struct, frozen=True):
    turns: int = 0
    changed: int = 0
    """Turns in which Terret changed the prompt or the reply, or asked again."""
    denied: int = 0
    """Turns that ended in a denial."""
    blocked: int = 0
    """Turns in which a draft was denied, whether or not the model then found another way."""
    errors: int = 0
    """Turns that ended in an error, the model server's or a cut-off call."""
    retried: int = 0
    retried_valid: int = 0
    """Retried turns that ended in a call with no findings."""
    checked: int = 0
    checked_changed: int = 0
    """Checked turns in which the second look changed the draft."""
    extra_calls: int = 0
    prompt_tokens: int = 0
    completion_tokens: int = 0
    extra_tokens: int = 0
    """The part of the two above that went on attempts after the first, and on guards' verdicts."""
    seconds: float = 0.0
    own_seconds: float = 0.0
    extra_seconds: float = 0.0


def interventions(turn: StoredTurn) -> Iterator[Intervention]:
    shadow = turn.mode != "on"
    for edit in turn.edits:
        if edit.kind not in ("branch", "rewrite", WITHHELD):
            # Masking, like a deny guard, stays on in a held-out episode.
            idle = (shadow and edit.layer != "masking") or edit.layer in turn.shadowed
            yield Intervention(edit.layer, edit.kind, edit.rule, _noted_tool(turn, edit), idle)
    yield from across_attempts([list(_on_attempt(turn, attempt)) for attempt in turn.attempts])


def _on_attempt(turn: StoredTurn, attempt: Attempt) -> Iterator[Intervention]:
    shadow = turn.mode != "on"
    # A deny guard stays on in a held-out episode, whose mode is shadow.
    enforced = len(turn.attempts) > 1 or turn.ending == "denied"
    for repair in attempt.repairs:
        idle = shadow or repair.layer in turn.shadowed
        yield Intervention(repair.layer, repair.kind, repair.rule, _tool(attempt.draft, repair.call), idle)
    for finding in attempt.findings:
        if finding.kind == GUARD_ERROR and finding.shadow:  # the guard is broken, and not in shadow
            continue
        idle = finding.shadow or (shadow and finding.effect != "approve" and not (enforced and finding.blocks))
        yield Intervention(finding.layer, finding.kind, finding.rule, _tool(attempt.draft, finding.call), idle)
    if attempt.decision.action == "escalate":
        yield Intervention("control", "escalate", "", _tool(attempt.draft, 0), shadow)
    elif attempt.decision.action == "check" and _faultless(attempt):
        # By themselves, the rules never check a draft that has no finding.
        chooser = "exploration" if attempt.decision.controller == "rules" else attempt.decision.controller
        yield Intervention("control", "check", chooser, _tool(attempt.draft, 0), shadow)


def figures_of(turn: StoredTurn, changed: bool) -> tuple[float, ...]:
    """In the order of `Totals`, for the turn's first model. `other_figures_of` has the tokens of any other."""
    attempts = turn.attempts
    withheld = {attempt.second_look: attempt.draft for attempt in attempts[:-1]}
    calls = turn.model_calls()
    # A text action goes out as text, so only the last attempt shows that it was a call.
    called = turn.released is not None and turn.ending != "denied" and bool(attempts and attempts[-1].draft.calls)
    return (
        1,
        changed,
        turn.ending == "denied",
        turn.ending == "denied" or any(f.blocks and not f.shadow for each in attempts[:-1] for f in each.findings),
        turn.ending in ("error", "cut-off"),
        "retry" in withheld,
        "retry" in withheld and called and turn.ending != "unmended" and _faultless(attempts[-1]),
        "check" in withheld,
        "check" in withheld and not withheld["check"].says_same(attempts[-1].draft),
        len(calls[1:]),
        *_tokens(call for call in calls if call.model == turn.first_model),
        turn.seconds,
        turn.own_seconds,
        turn.extra_seconds,
    )


def other_figures_of(turn: StoredTurn) -> Iterator[tuple[str, tuple[float, ...]]]:
    for call in turn.model_calls():
        if call.model != turn.first_model:
            prompt, completion, extra = _tokens([call])
            yield call.model, astuple(Totals(prompt_tokens=prompt, completion_tokens=completion, extra_tokens=extra))


def _tokens(calls: Iterable[ModelCall]) -> tuple[int, int, int]:
    """Prompt, completion, and the part of both that Terret added."""
    prompts = completions = added = 0
    for _, usage, purpose in calls:
        prompt, completion = min(usage.prompt, MOST_TOKENS), min(usage.completion, MOST_TOKENS)
        prompts, completions = prompts + prompt, completions + completion
        added += (prompt + completion) * (purpose != "first")
    return prompts, completions, added


def _faultless(attempt: Attempt) -> bool:
    return not any(finding.objects for finding in attempt.findings)


def _tool(draft: Draft, at: int | None) -> str:
    return draft.calls[at].name if at is not None and 0 <= at < len(draft.calls) else ""


def _noted_tool(turn: StoredTurn, edit: StoredEdit) -> str:
    """The tool whose result a note went into."""
    if edit.at is None or edit.result is None or edit.at >= len(turn.history):
        return ""
    ids = [result.call_id for result in turn.history[edit.at].results[edit.result : edit.result + 1]]
    recent = reversed(turn.history[max(0, edit.at - 64) : edit.at])
    return next((call.name for message in recent for call in message.calls if call.id in ids), "")
