"""`evolve --evaluate`: the user's own benchmark decides on the edits that replay cannot judge."""

import math
import os
import subprocess
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from terret.core.errors import UserError
from terret.core.printable import printable
from terret.offline.evolve.out_folder import Folders, lay_out
from terret.offline.evolve.proposals import Proposal, RunRecord
from terret.policy.plugins.loading import loaded_folder


@dataclass
class Benchmark:
    command: str
    base: Folders
    cap: int
    on_score: Callable[[], None] = lambda: None
    runs: int = 0

    def score(self, proposals: Sequence[Proposal]) -> float:
        self.runs += 1
        with TemporaryDirectory(prefix="terret-") as folder:
            trial = lay_out(proposals, self.base, Path(folder))
            # `terret serve` reads these, so a benchmark that starts it needs no change.
            variables = {**os.environ, "TERRET_POLICIES": str(trial.policies), "TERRET_SKILLS": str(trial.skills)}
            if plugins := loaded_folder():
                variables["TERRET_PLUGINS"] = plugins
            done = subprocess.run(
                self.command, shell=True, env=variables, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE
            )
        if done.returncode:
            raise UserError(f"The --evaluate command ended with status {done.returncode}. Nothing was written.")
        last = done.stdout.decode(errors="replace").strip().rpartition("\n")[2].strip()
        try:
            score = float(last)
        except ValueError:
            score = math.nan
        if not math.isfinite(score):
            shown = printable(last[:80])
            raise UserError(
                f'The --evaluate command must print its score alone on its last line, and printed "{shown}".'
            )
        self.on_score()
        return score


def benchmarked(record: RunRecord, benchmark: Benchmark) -> RunRecord:
    """Each untested edit is kept if it raises the score. One may help only beside another, so the rest are tried
    again, round after round, until no round keeps any."""
    kept = [proposal for proposal in record.proposals if proposal.verdict == "kept"]
    waiting = [proposal for proposal in record.proposals if proposal.verdict == "untested"]
    start = benchmark.score([])
    best = replayed = benchmark.score(kept) if kept else start
    settled: dict[str, Proposal] = {}
    tried_beside: dict[str, int] = {}
    while benchmark.runs < benchmark.cap and waiting and tried_beside.get(waiting[0].edit.name) != len(kept):
        proposal = waiting.pop(0)
        name, gain = proposal.edit.name, benchmark.score([*kept, proposal]) - best
        evidence = replace(proposal.evidence, basis="benchmark", gain=gain)
        if gain > 0:
            settled[name] = Proposal(proposal.edit, "kept", "It raised the benchmark's score.", evidence)
            kept.append(proposal)
            best += gain
        else:
            settled[name] = Proposal(proposal.edit, "rejected", "It did not raise the benchmark's score.", evidence)
            tried_beside[name] = len(kept)
            waiting.append(proposal)
    scores = f"{start:g} before, {replayed:g} with the edits that replay kept, and {best:g} with those that it chose"
    remarks = [f"The benchmark ran {benchmark.runs} times: {scores}."]
    if replayed < start:
        remarks.append("The edits that replay kept LOWERED the score. Read them before you apply them.")
    proposals = sorted((settled.get(proposal.edit.name, proposal) for proposal in record.proposals), key=Proposal.rank)
    return replace(record, proposals=tuple(proposals), remarks=(*record.remarks, *remarks))
