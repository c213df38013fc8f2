"""Drafts, one round after another. A round that goes wrong in any way is lost, and nothing else is."""

import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, field
from hashlib import sha256
from pathlib import Path
from tempfile import TemporaryDirectory

from msgspec.structs import replace

from terret.core.errors import UserError
from terret.offline.evolve.benchmark import Benchmark, Scores, paired
from terret.offline.evolve.pipeline import record_of
from terret.offline.evolve.proposals import Proposal, RunRecord
from terret.offline.evolve.workspace.checking import REPLAY
from terret.offline.evolve.workspace.draft import REASONS, DraftFiles, judge_draft
from terret.offline.evolve.workspace.layout import BRIEF, CHECK, DRAFT, Material, lay_out_workspace, require_empty

Progress = Callable[[str], AbstractContextManager[Callable[[float], None]]]


@dataclass
class Rounds:
    material: Material
    benchmark: Benchmark | None
    seconds: float
    """How long an agent, or a draft's code, may take in one round."""
    progress: Progress
    say: Callable[[str], None]
    earlier: Sequence[Proposal] = ()
    """What writers lost with in the run before this one."""
    best: list[Proposal] = field(default_factory=list)
    lost: list[Proposal] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)
    _files: DraftFiles = field(default_factory=lambda: DraftFiles({}))
    _scores: Scores | None = None

    def run(self, agent: str, rounds: int, keep: Path | None) -> RunRecord:
        """With no benchmark there is nothing to improve by, so the first draft that passes is the last."""
        if keep:
            require_empty(keep)
        self._measure_start()
        for number in range(1, rounds + 1):
            if self.benchmark.runs >= self.benchmark.cap if self.benchmark else self.best:
                break
            self.say(f"Round {number} of {rounds}: the agent is writing.")
            with TemporaryDirectory(prefix="terret-", ignore_cleanup_errors=True) as scratch:
                folder = (keep or Path(scratch)) / f"round-{number}"
                lay_out_workspace(folder, self.material, [*self.earlier, *self.lost])
                self._files.write(folder / DRAFT)
                try:
                    self._write(agent, folder)
                    said = self._take(folder)
                except UserError as error:
                    said = f"Lost. {error}"
            self.remarks.append(f"Round {number}: {said}")
            self.say(self.remarks[-1])
        return self._record()

    def judge(self, folder: Path) -> RunRecord:
        """One round, in a workspace that a writer has finished with."""
        self.remarks.append(self._take(folder))
        return self._record()

    def _take(self, folder: Path) -> str:
        """Judges the workspace's draft, and says what became of it. Raises `UserError` if it cannot be judged."""
        files = DraftFiles.read(folder / DRAFT)
        if files == self._files:
            raise UserError(f"Nothing new was written in {DRAFT}/.")
        if files.plugins and self.material.run_code:
            self._try_code(files)
        with self.progress("Judging") as advance:
            judged = judge_draft(files, self.material, advance)
        accepted, said = judged.accepted, f"{len(judged.accepted)} of {len(judged.proposals)} files passed the judge."
        self.lost += (proposal for proposal in judged.proposals if proposal.verdict == "rejected")
        if accepted and self.benchmark:
            accepted, outcome = self._benchmarked(accepted, self.benchmark)
            said += f" {outcome}"
        if accepted:
            self.best, self._files = accepted, files
        return said

    def _record(self) -> RunRecord:
        material, names = self.material, {proposal.edit.name for proposal in self.best}
        proposals = self.best + list({p.edit.name: p for p in self.lost if p.edit.name not in names}.values())
        book, reasons = material.book, self._files.texts.get(REASONS, "")
        unenforced = tuple(book.unenforced(proposals, reasons)) if book else ()
        return record_of("evolve", material.runs, proposals, remarks=tuple(self.remarks), unenforced=unenforced)

    def _measure_start(self) -> Scores:
        if self.benchmark and self._scores is None:
            self.say("Running the benchmark on your own files.")
            self._scores = self.benchmark.by_task([])
        return self._scores or {}

    def _benchmarked(self, accepted: list[Proposal], benchmark: Benchmark) -> tuple[list[Proposal], str]:
        before = self._measure_start()
        self.say("Running the benchmark on the draft.")
        scores = benchmark.by_task(accepted)
        outcome = paired(before, scores, without={run.task for run in self.material.shown})
        said = f"Against the best so far, the draft {outcome}."
        judged = [
            Proposal(p.edit, "kept" if outcome.wins else "rejected", said, replace(p.evidence, gain=outcome.gain))
            for p in accepted
        ]
        if outcome.wins:
            self._scores = scores
            return judged, said
        self.lost += (each for each in judged if all(each.edit.name != old.edit.name for old in self.best))
        return [], said

    def _write(self, agent: str, folder: Path) -> None:
        ours = [path for path in folder.rglob("*") if path.is_file() and not path.is_relative_to(folder / DRAFT)]
        before = list(map(_digest, ours))
        if status := _run(agent, folder, self.seconds, "The agent"):
            raise UserError(f"The agent ended with status {status}.")
        if changed := [p for p, digest in zip(ours, before, strict=True) if _digest(p) != digest]:
            raise UserError(f"The agent changed {changed[0].relative_to(folder)}, which is the judge's.")

    def _try_code(self, files: DraftFiles) -> None:
        """In a process of its own first, so that code which hangs or crashes does not take this one with it."""
        with TemporaryDirectory(prefix="terret-") as scratch:
            lay_out_workspace(folder := Path(scratch), self.material)
            files.write(folder / DRAFT)
            _run(f"./{CHECK} >/dev/null", folder, self.seconds, "The draft's code")
            if not (folder / REPLAY).exists():
                raise UserError("The draft's plug-ins cannot be loaded, or end the process.")


def _digest(path: Path) -> bytes:
    with suppress(OSError):
        return sha256(path.read_bytes()).digest() if path.is_file() else b""
    return b""


def _run(command: str, folder: Path, seconds: float, who: str) -> int:
    """It gets the brief as its input, and none of Terret's settings, which name the store and hold its keys."""
    variables = {name: value for name, value in os.environ.items() if not name.startswith("TERRET_")}
    with (folder / BRIEF).open("rb") as brief:
        process = subprocess.Popen(
            command, shell=True, cwd=folder, env=variables, stdin=brief, stdout=2, start_new_session=True
        )
    try:
        return process.wait(seconds)
    except subprocess.TimeoutExpired:
        raise UserError(f"{who} was stopped after {seconds:g} seconds (--timeout).") from None
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
