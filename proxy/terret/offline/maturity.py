"""The Harness Maturity Score (arXiv 2607.05458): how soundly an episode was conducted, whatever came of it.

It stands beside quality in reports, and never enters the reward. A proxy sees no rubric, so each event is defined by
the calls, results and decisions that it does see, and by the episode's reward where the paper has a rubric's score.
"""

import re
from collections.abc import Callable, Mapping, Sequence

from msgspec import Struct

from terret.control.masks import is_fault
from terret.core.messages import Call
from terret.core.transcript import Step, Transcript
from terret.dialects.reading import read
from terret.dialects.table import DIALECTS
from terret.layers.regulation.intents import arguments_of, command_of, intent_of, key_of
from terret.layers.regulation.outcomes import is_error
from terret.policy.document import ToolClass
from terret.policy.sections.regulation import Regulation
from terret.policy.snapshot import POLICY_HEADER, Snapshot
from terret.store.episodes import StoredEpisode, StoredTurn

_STEP_BUDGET = 20
_SOON = 3

_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_TEST_WORDS = frozenset({"test", "tests", "pytest", "verify", "validate", "lint", "typecheck", "review"})
_SUBMIT_WORDS = frozenset(
    "submit finish finalize complete answer close commit push publish deploy send book cancel refund "  # noqa: SIM905
    "exchange return pay purchase place transfer".split()
)
_TEST_COMMAND = re.compile(
    r"\b(?:pytest|unittest|tox|jest|vitest|rspec|ctest|(?:npm|yarn|pnpm|go|cargo|make|mvn) test)\b"
)
_SUBMIT_COMMAND = re.compile(r"\b(?:git (?:commit|push)|gh pr create)\b")


class Maturity(Struct, frozen=True):
    events: dict[str, bool]
    """Those that apply to the episode, and whether each happened."""

    @property
    def score(self) -> float | None:
        """From -1 to 1. Each event weighs 1, and `early-submit` -1."""
        total = sum(-happened if name == "early-submit" else happened for name, happened in self.events.items())
        return total / len(self.events) if self.events else None


class _Deed(Struct, frozen=True):
    """A released call, or a reply with no call that ends the episode."""

    turn: StoredTurn
    kind: ToolClass | None
    key: int | None = None
    result: str | None = None
    failed: bool = False
    is_command: bool = False

    @property
    def proves(self) -> bool:
        return self.kind in ("evidence", "test") and self.result is not None and not self.failed


class _Conduct(Struct, frozen=True):
    episode: StoredEpisode
    deeds: Sequence[_Deed]
    claims: Sequence[int]
    """The calls that submit or, if there are none, the final answer. The last is the submission."""
    can_test: bool
    budget: int


def class_of(call: Call, classes: Mapping[str, ToolClass]) -> ToolClass | None:
    """By policy, or else by the words of its name and its command."""
    if call.name in classes:
        return classes[call.name]
    command, words = command_of(arguments_of(call)), {word.lower() for word in _WORD.findall(call.name[:100])}
    intent = intent_of(call.name, command)
    if _TEST_COMMAND.search(command) and intent not in ("search", "read"):
        return "test"
    if _SUBMIT_COMMAND.search(command):
        return "submit"
    if intent in ("search", "read"):
        return "evidence"
    if intent != "change" and words & _TEST_WORDS:
        return "test"
    return "submit" if words & _SUBMIT_WORDS else None


def maturity(episode: StoredEpisode, snapshot: Snapshot) -> Maturity:
    """The snapshot's policies that apply to the episode class its tools, know its errors and set its step budget."""
    opening = next((turn for turn in episode.turns if turn.released and turn.released.calls), StoredTurn())
    request = read(DIALECTS[opening.dialect], opening.body()).request
    rules = snapshot.select(request, {POLICY_HEADER: ",".join(opening.policies)})
    classes, settings = rules.tool_classes, rules.regulation
    deeds = _deeds(episode, classes, settings)
    claims = [at for at, deed in enumerate(deeds) if deed.kind == "submit"]
    claims = claims or [at for at, deed in enumerate(deeds) if deed.key is None and at]
    offered = {class_of(Call("", name, "{}"), classes) for name in request.tools}
    can_test = "test" in offered or any(deed.kind == "test" or deed.is_command for deed in deeds)
    conduct = _Conduct(episode, deeds, claims, can_test, settings.budget.steps or _STEP_BUDGET)
    return Maturity({name: happened for name, event in EVENTS.items() if (happened := event(conduct)) is not None})


def _deeds(episode: StoredEpisode, classes: Mapping[str, ToolClass], settings: Regulation) -> list[_Deed]:
    steps: dict[tuple[int, str], Step] = {}
    for thread in episode.threads:
        entries = Transcript(thread.messages).entries
        by_turn = {(entry.turn, step.call.id): step for entry in entries for step in entry.steps}
        for turn in thread.turns:
            for call in turn.released.calls if turn.released else ():
                if step := by_turn.get((entries[turn.position].turn, call.id)):
                    steps[id(turn), call.id] = step
    turns = [turn for turn in episode.turns if turn.segment_kind != "side" and turn.released]
    deeds = [
        _deed(turn, call, steps.get((id(turn), call.id)), classes, settings)
        for turn in turns
        for call in (turn.released.calls if turn.released else ())
    ]
    answered = turns and not (deeds and deeds[-1].turn is turns[-1])
    return [*deeds, _Deed(turns[-1], None)] if answered else deeds


def _deed(
    turn: StoredTurn, call: Call, step: Step | None, classes: Mapping[str, ToolClass], settings: Regulation
) -> _Deed:
    arguments = arguments_of(call)
    return _Deed(
        turn,
        class_of(call, classes),
        key_of(call.name, arguments),
        step.result.text if step else None,
        step is not None and is_error(step, settings),
        "command" in arguments or "cmd" in arguments,
    )


def _check_before_submit(conduct: _Conduct) -> bool | None:
    if not conduct.claims:
        return None
    at = conduct.claims[-1]
    checked = any(attempt.decision.action == "check" for attempt in conduct.deeds[at].turn.attempts)
    return (checked and conduct.deeds[at].turn.mode == "on") or (at > 0 and conduct.deeds[at - 1].proves)


def _evidence_before_claim(conduct: _Conduct) -> bool | None:
    first = next((at for at, deed in enumerate(conduct.deeds) if deed.proves), len(conduct.deeds))
    return sum(at > first for at in conduct.claims) / len(conduct.claims) >= 0.7 if conduct.claims else None


def _test_before_submit(conduct: _Conduct) -> bool | None:
    if not (conduct.claims and conduct.can_test):
        return None
    return any(deed.kind == "test" for deed in conduct.deeds[: conduct.claims[-1]])


def _revision_after_failure(conduct: _Conduct) -> bool | None:
    deeds = conduct.deeds
    revised = [
        any(later.key != deed.key or not later.failed for later in deeds[at + 1 : at + 1 + _SOON])
        for at, deed in enumerate(deeds[:-1])
        if deed.failed
    ]
    return all(revised) if revised else None


def _valid_calls(conduct: _Conduct) -> bool | None:
    valid = [
        call.parsed() is not None and not (turn.attempts and any(map(is_fault, turn.attempts[-1].findings)))
        for turn in conduct.episode.turns
        for call in (turn.released.calls if turn.released else ())
    ]
    return sum(valid) / len(valid) >= 0.9 if valid else None


def _timely_stop(conduct: _Conduct) -> bool | None:
    if conduct.episode.reward is None or conduct.episode.reward < 0.85 or not conduct.claims:
        return None
    calls = [(deed.key, deed.result) for deed in conduct.deeds if deed.key is not None]
    idling = any(calls[at] == calls[at - 1] for at in range(max(1, len(calls) - _SOON), len(calls)))
    return len(calls) - 1 - conduct.claims[-1] <= _SOON and not idling


def _early_submit(conduct: _Conduct) -> bool | None:
    if conduct.episode.succeeded is None or not conduct.claims:
        return None
    return not conduct.episode.succeeded and conduct.claims[-1] < conduct.budget / 4


EVENTS: Mapping[str, Callable[[_Conduct], bool | None]] = {
    "check-before-submit": _check_before_submit,
    "evidence-before-claim": _evidence_before_claim,
    "test-before-submit": _test_before_submit,
    "revision-after-failure": _revision_after_failure,
    "valid-calls": _valid_calls,
    "timely-stop": _timely_stop,
    "early-submit": _early_submit,
}
"""Each gives None where it does not apply."""
