"""A workspace's `./check`: what the judge would make of the draft, on the tasks that the writer can see."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace as copied
from pathlib import Path
from textwrap import shorten

from msgspec.structs import replace

from terret.core.errors import UserError
from terret.core.jsontext import members
from terret.core.printable import printable
from terret.offline.authoring.saved_requests import read_tools
from terret.offline.evolve.backtest import Hit
from terret.offline.evolve.out_folder import Folders, plain_errors
from terret.offline.evolve.policy_text import evidence_line
from terret.offline.evolve.workspace.draft import REASONS, DraftFiles, JudgedDraft, judge_draft
from terret.offline.evolve.workspace.layout import DRAFT, EPISODES, HARNESS, RULE_BOOK, TOOLS, Material
from terret.offline.evolve.workspace.pages import page_of
from terret.offline.evolve.workspace.rule_book import RuleBook
from terret.offline.exporting import restored
from terret.offline.tables import table
from terret.offline.trajectories import trajectories_of
from terret.policy.loading import load

REPLAY = "replay.txt"

_SHOWN = 5


def check_workspace(folder: Path, run_code: bool) -> tuple[list[str], bool]:
    """The report, and whether every file passed."""
    files, material = DraftFiles.read(folder / DRAFT), _material(folder, run_code)
    judged = _with_blocks_named(judge_draft(files, material, lambda _: None))
    if not judged.proposals:
        raise UserError(f"{DRAFT}/ holds no policy or skill yet.")
    with plain_errors():
        (folder / REPLAY).write_text("\n".join(map(printable, _everything(judged))) + "\n", encoding="utf-8")
    lines = [*_verdicts(judged), *(f"Warning: {warning}" for warning in judged.warnings)]
    unenforced = material.book.unenforced(judged.proposals, files.texts.get(REASONS, "")) if material.book else ()
    if open_rules := ", ".join(str(rule.number) for rule in unenforced if not rule.reason):
        lines.append(f"These sentences have neither a guard nor a reason in {DRAFT}/{REASONS}: {open_rules}.")
    lines.append(f"{len(judged.accepted)} of {len(judged.proposals)} files pass.")
    if material.runs:
        lines[-1] += f" {REPLAY} lists each step-in. The tasks that were set aside are still to come."
    return lines, len(judged.accepted) == len(judged.proposals)


def _material(folder: Path, run_code: bool) -> Material:
    base = Folders.inside(folder / HARNESS)
    try:
        with (folder / EPISODES).open("rb") as lines:
            runs = trajectories_of([restored(members(line)) for line in lines], load(*base))
        tools = None if (folder / TOOLS).read_bytes().strip() == b"[]" else read_tools(folder / TOOLS)
    except (OSError, ValueError):
        raise UserError(f"{folder} is not a whole workspace. Make one with --workspace.") from None
    book = RuleBook.read(folder / RULE_BOOK) if (folder / RULE_BOOK).exists() else None
    return Material(runs, base, book, tools, run_code, sets_aside=False)


def _with_blocks_named(judged: JudgedDraft) -> JudgedDraft:
    """A replay gives a `block` guard's action as `deny`, which is another effect to the guard's writer."""
    guards = (guard for proposal in judged.proposals for guard in proposal.edit.policy.get("guards") or ())
    blocks = {guard["name"] for guard in guards if guard["effect"].lower() == "block"}

    def named(hit: Hit) -> Hit:
        is_block = hit.step.action == "deny" and hit.step.rule in blocks
        return replace(hit, step=replace(hit.step, action="block")) if is_block else hit

    return copied(judged, hits={name: list(map(named, hits)) for name, hits in judged.hits.items()})


def _verdicts(judged: JudgedDraft) -> Iterator[str]:
    for proposal in judged.proposals:
        # To a writer, "untested" would say that the file's own tests were not run.
        verdict = "passes" if proposal.verdict == "untested" else proposal.verdict
        yield from f"{proposal.edit.file}: {verdict}. {proposal.reason}".split("\n")
        if hits := judged.hits.get(proposal.edit.name):
            yield f"  It meets {evidence_line(proposal)}."
            yield from _by_rule(hits)
            yield from _doubtful(hits)
        if proposal.evidence.costs:
            yield f"  It costs: {'; '.join(proposal.evidence.costs)}."
        yield ""


def _what(hit: Hit) -> str:
    return hit.step.kind if hit.step.kind.endswith("-error") else hit.step.action


def _by_rule(hits: list[Hit]) -> list[str]:
    counts = defaultdict[tuple[str, str], list[set[object]]](lambda: [set(), set(), set()])
    for hit in hits:
        column = 0 if hit.erred and not hit.advises else 1 if hit.trajectory.failed else 2
        counts[hit.step.rule or hit.step.kind, _what(hit)][column].add(hit.trajectory)
    rows = [(*key, *(str(len(each)) for each in sets)) for key, sets in sorted(counts.items())]
    return table(("rule", "does", "episodes: on an error", "else in a failure", "in a success"), rows, "<<>>>")


def _doubtful(hits: list[Hit]) -> Iterator[str]:
    kinds = {
        "Cannot be evaluated": [hit for hit in hits if hit.step.kind.endswith("-error")],
        "Where nothing was wrong": [hit for hit in hits if not (hit.advises or hit.on_failure or hit.step.shadow)],
    }
    for title, some in kinds.items():
        for hit in some[:_SHOWN]:
            yield f"  {title}: {page_of(hit.trajectory)}, {shorten(_said(hit), 300, placeholder=' …')}"


def _said(hit: Hit) -> str:
    return f"turn {hit.step.turn + 1}, {_what(hit)} ({hit.step.rule or hit.step.kind}): {hit.step.text[:2000]}"


def _everything(judged: JudgedDraft) -> Iterator[str]:
    by_page = defaultdict[str, list[Hit]](list)
    for hit in (hit for hits in judged.hits.values() for hit in hits):
        by_page[page_of(hit.trajectory)].append(hit)
    for page, hits in sorted(by_page.items()):
        yield page
        yield from (f"  {_said(hit)}" for hit in sorted(hits, key=lambda hit: (hit.step.turn, not hit.advises)))
