"""What `terret evolve` prints of a run."""

import shlex
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path
from textwrap import shorten

from terret.offline.evolve.out_folder import DIFF, PLUGINS, RECORD, Folders, plugins_of
from terret.offline.evolve.policy_text import evidence_line
from terret.offline.evolve.proposals import Proposal, RunRecord
from terret.offline.tables import table
from terret.store.address import address_of

_GROUPS, _WIDTH = 12, 200
_TITLES = {"kept": "Kept", "untested": "Untested: harmless in replay, but only --evaluate can show a gain"}
_NO_EPISODES = {"untested": "Untested: there were no episodes to replay them on"}


def findings_of(record: RunRecord) -> Iterator[str]:
    if record.episodes:
        results = f"{record.successes:,} succeeded, {record.failures:,} failed"
        yield f"Read {record.episodes:,} episodes of {record.tasks:,} tasks: {results}."
    if record.groups:
        rows = [
            (f"{group.episodes:,}", f"{group.tasks:,}", group.layer or "-", shorten(group.title, 110, placeholder=" …"))
            for group in record.groups[:_GROUPS]
        ]
        yield from ("", "Recurring failures", *table(("episodes", "tasks", "layer", "what"), rows, ">><<"))
    titles = _TITLES if record.episodes else _TITLES | _NO_EPISODES
    for verdict, proposals in groupby(record.proposals, key=lambda proposal: proposal.verdict):
        # A miner tries many edits in vain. A writer's were meant.
        if shown := [each for each in proposals if verdict != "rejected" or each.edit.source == "writer"]:
            yield from ("", titles.get(verdict, "Rejected"))
            yield from (line for proposal in shown for line in _of_proposal(proposal))
    yield from _of_code(record)
    yield from _of_rule_book(record)
    yield from ("", *record.remarks)


def summary_of(record: RunRecord, out: Path, base: Folders, store: str | None) -> Iterator[str]:
    yield from findings_of(record)
    rejected = sum(proposal.verdict == "rejected" for proposal in record.proposals)
    yield f"Rejected: {rejected}. The reasons are in {out / RECORD}."
    if rejected == len(record.proposals):
        yield f"No edit passed, so {out} holds only what you had."
        return
    code = f" --plugins {shlex.quote(str(out / PLUGINS))}" * bool(plugins_of(record.proposals))
    yield f"Read them:   {out / DIFF}"
    yield f"Try them:    terret serve {_flags(Folders.inside(out))}{code}"
    yield f"Apply them:  {apply_command(out, base, store)}"


def apply_command(out: Path, base: Folders, store: str | None) -> str:
    """The store knows which proposals were rejected in the console, or withdrawn."""
    named = store and f"--store {shlex.quote(address_of(store).without_secrets)}"
    return " ".join(filter(None, [f"terret evolve --out {shlex.quote(str(out))} --apply", _flags(base), named]))


def _of_proposal(proposal: Proposal) -> Iterator[str]:
    edit, found = proposal.edit, proposal.evidence
    yield f"  {shorten(edit.summary, _WIDTH, placeholder=' …')}"
    if proposal.verdict == "rejected":
        yield f"      {edit.name}: {shorten(proposal.reason, 2 * _WIDTH, placeholder=' …')}"
        return
    yield f"      {edit.name} ({edit.layer})" + f": {evidence_line(proposal)}" * bool(found.failures)
    if found.costs:
        yield f"      It costs: {'; '.join(found.costs)}."


def _of_code(record: RunRecord) -> Iterator[str]:
    """Also the code of what was rejected, since it may have been rejected for want of leave to run."""
    for name, code in dict.fromkeys(each for p in record.proposals for each in p.edit.plugins.items()):
        yield from ("", f"Code that the writer wrote: {PLUGINS}/{name}")
        yield from (f"  | {line}" for line in code.expandtabs().rstrip().split("\n"))


def _of_rule_book(record: RunRecord) -> Iterator[str]:
    if record.unenforced:
        yield from ("", "Sentences of the rule book that no guard enforces")
    for reason, rules in groupby(sorted(record.unenforced, key=lambda rule: rule.reason), key=lambda rule: rule.reason):
        yield f"  {shorten(reason, _WIDTH, placeholder=' …') or 'No reason was given.'}"
        yield from (f"      [{rule.number}] {shorten(rule.sentence, _WIDTH, placeholder=' …')}" for rule in rules)


def _flags(folders: Folders) -> str:
    """A default folder is left out: it need not exist, but a folder that is named must."""
    named = ((name, str(folder)) for name, folder in folders._asdict().items() if folder != Path(name))
    return " ".join(f"--{name} {shlex.quote(folder)}" for name, folder in named)
