"""`evolve --evaluate`: the user's own benchmark decides on the edits that replay cannot judge."""

import math
import os
import subprocess
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import NamedTuple

from msgspec.structs import replace

from terret.core.errors import UserError
from terret.core.jsontext import loads_object
from terret.core.printable import printable
from terret.offline.evolve.out_folder import PLUGINS, Folders, lay_out, plugins_of, write_plugins
from terret.offline.evolve.proposals import Proposal, RunRecord
from terret.policy.plugins.loading import loaded_folder

Scores = dict[str, float]
"""By task. A benchmark that prints one number has one task, with no name."""

LEVEL = 0.05
_EXAMPLE = '{"task-1": 1, "task-2": 0}'


@dataclass
class Benchmark:
    command: str
    base: Folders
    cap: int
    on_score: Callable[[], None] = lambda: None
    runs: int = 0

    def scores(self, proposals: Sequence[Proposal]) -> Scores:
        self.runs += 1
        with TemporaryDirectory(prefix="terret-") as folder:
            trial = lay_out(proposals, self.base, Path(folder))
            # `terret serve` reads these, so a benchmark that starts it needs no change.
            variables = {**os.environ, "TERRET_POLICIES": str(trial.policies), "TERRET_SKILLS": str(trial.skills)}
            if plugins := plugins_of(proposals):
                write_plugins(plugins, Path(folder, PLUGINS))
            if code := str(Path(folder, PLUGINS)) if plugins else loaded_folder():
                variables["TERRET_PLUGINS"] = code
            done = subprocess.run(
                self.command, shell=True, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
            )
        if done.returncode:
            raise UserError(f"The --evaluate command ended with status {done.returncode}.")
        scores = _read(done.stdout.decode(errors="replace").strip().rpartition("\n")[2].strip())
        self.on_score()
        return scores

    def by_task(self, proposals: Sequence[Proposal]) -> Scores:
        if "" in (scores := self.scores(proposals)):
            raise UserError(f"To judge a draft, --evaluate must print each task's score on its last line: {_EXAMPLE}")
        return scores


def _read(line: str) -> Scores:
    try:
        scores = {task: float(score) for task, score in (loads_object(line) or {"": line}).items()}
    except (ValueError, TypeError, OverflowError):
        scores = {"": math.nan}
    if not all(map(math.isfinite, scores.values())):
        wanted = f"its score alone on its last line, or each task's as in {_EXAMPLE}"
        raise UserError(f'The --evaluate command must print {wanted}, and printed "{printable(line[:80])}".')
    return scores


class PairedResult(NamedTuple):
    won: int
    lost: int
    tasks: int
    gain: float
    """In the mean score."""

    @property
    def p_value(self) -> float:
        """The one-sided sign test."""
        changed = self.won + self.lost
        return sum(math.comb(changed, losses) for losses in range(self.lost + 1)) / (1 << changed)

    @property
    def wins(self) -> bool:
        """With one score there is nothing to test, and any rise counts."""
        return self.gain > 0 and (self.tasks == 1 or self.p_value <= LEVEL)

    def __str__(self) -> str:
        return f"won {self.won} and lost {self.lost} of {self.tasks} paired tasks (sign test, p = {self.p_value:.2g})"


def paired(before: Scores, after: Scores, without: Set[str] = frozenset()) -> PairedResult:
    """A task that has gone missing counts as the worst score seen, so that a crash is no way to win."""
    worst = min(0.0, *before.values(), *after.values())
    gains = [after.get(task, worst) - score for task, score in before.items() if task not in without]
    if len(gains) < (1 if "" in before else 2):
        raise UserError("--evaluate must score two tasks or more that the writer has not seen.")
    return PairedResult(sum(gain > 0 for gain in gains), sum(gain < 0 for gain in gains), len(gains), fmean(gains))


def benchmarked(record: RunRecord, benchmark: Benchmark) -> RunRecord:
    """Each untested edit is kept if it raises the score. One may help only beside another, so the rest are tried
    again, round after round, until no round keeps any."""
    kept = [proposal for proposal in record.proposals if proposal.verdict == "kept"]
    waiting = [proposal for proposal in record.proposals if proposal.verdict == "untested"]
    start = benchmark.scores([])
    best = replayed = benchmark.scores(kept) if kept else start
    settled: dict[str, Proposal] = {}
    tried_beside: dict[str, int] = {}
    while benchmark.runs < benchmark.cap and waiting and tried_beside.get(waiting[0].edit.name) != len(kept):
        proposal = waiting.pop(0)
        name, outcome = proposal.edit.name, paired(best, trial := benchmark.scores([*kept, proposal]))
        evidence = replace(proposal.evidence, basis="benchmark", gain=outcome.gain)
        if outcome.wins:
            settled[name] = Proposal(proposal.edit, "kept", "It raised the benchmark's score.", evidence)
            kept.append(proposal)
            best = trial
        else:
            settled[name] = Proposal(proposal.edit, "rejected", "It did not raise the benchmark's score.", evidence)
            tried_beside[name] = len(kept)
            waiting.append(proposal)
    first, second, last = (fmean(each.values()) for each in (start, replayed, best))
    scores = f"{first:g} before, {second:g} with the edits that replay kept, and {last:g} with those that it chose"
    remarks = [f"The benchmark ran {benchmark.runs} times: {scores}."]
    if second < first:
        remarks.append("The edits that replay kept LOWERED the score. Read them before you apply them.")
    proposals = sorted((settled.get(proposal.edit.name, proposal) for proposal in record.proposals), key=Proposal.rank)
    return replace(record, proposals=tuple(proposals), remarks=(*record.remarks, *remarks))
