"""What `terret evolve` and `terret review` left in the store: groups of failures, and proposals with their state."""

import shlex
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import msgspec

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject
from terret.offline.evolve.proposals import Edit, Proposal, RunRecord
from terret.server.api.storage import store_of
from terret.server.console.commands import commands_for, shared_flags
from terret.server.console.hits import Hits
from terret.server.console.proposal_files import files_of, loaded_files, placed_files
from terret.server.console.rule_sources import all_sources
from terret.server.console.scope import Scope
from terret.server.proxy import Proxy


@dataclass(frozen=True, kw_only=True)
class RunQuery(Scope):
    run: float | None = None
    """The time of the run to show. If none has it, the newest is shown."""


class _Heading(msgspec.Struct):
    time: float
    command: str


def failures(proxy: Proxy, query: RunQuery) -> JsonObject:
    headings, run = find_run(proxy, query.run, "evolve")
    shown = {"runs": headings, "run": None, "commands": commands_for(proxy)}
    if run is None:
        return shown
    summaries = {proposal.edit.name: proposal.edit.summary for proposal in run.proposals}
    return {**shown, "run": {**msgspec.structs.asdict(run), "proposals": summaries}}


def proposals(proxy: Proxy, query: RunQuery) -> JsonObject:
    headings, run = find_run(proxy, query.run)
    shown = {"runs": headings, "run": None, "commands": commands_for(proxy), "writable": proxy.settings.allow_writes}
    if run is None:
        return shown
    states, hits = States(proxy), Hits(proxy, query)
    rules = defaultdict(list)
    for rule in all_sources(proxy.loaded.snapshot):
        rules[Path(rule.file).stem].append(rule)

    def described(proposal: Proposal) -> JsonObject:
        own = rules[proposal.edit.name]
        files = [{"name": str(path), "text": text} for path, text in files_of(proxy, proposal).items()]
        return {
            **msgspec.structs.asdict(proposal),
            "files": files,
            "state": states.of(proposal.edit),
            "loaded": list(map(str, states.loaded.get(proposal.edit.name, ()))),
            "rules": [{"layer": r.layer, "name": r.name, "hits": hits.of(r.layer, r.name)} for r in own],
        }

    apply = run.out and shlex.join(["terret", "evolve", "--out", run.out, "--apply", *shared_flags(proxy)])
    listed = list(map(described, run.proposals))
    return {**shown, "run": {**msgspec.structs.asdict(run), "groups": (), "proposals": listed}, "apply": apply}


def find_run(proxy: Proxy, time: float | None, command: str = "") -> tuple[list[_Heading], RunRecord | None]:
    """The runs that there are, and the one of that time, or else the newest."""
    try:
        kept = [(msgspec.json.decode(record, type=_Heading), record) for record in store_of(proxy).runs()]
        kept = [(heading, record) for heading, record in kept if command in ("", heading.command)]
        if not kept:
            return [], None
        chosen = next((record for heading, record in kept if heading.time == time), kept[0][1])
        return [heading for heading, _ in kept], msgspec.json.decode(chosen, type=RunRecord)
    except msgspec.DecodeError:
        raise UserError("The store holds a run of `terret evolve` from a newer version. Upgrade this server.") from None


class States:
    """What has become of each proposal since its run."""

    def __init__(self, proxy: Proxy) -> None:
        store = store_of(proxy)
        self._proxy, self._rejected, self.loaded = proxy, store.rejections(), loaded_files(proxy)
        self._answers = [question.answer for question in store.questions() if question.answer]

    def of(self, edit: Edit) -> str:
        # Imported once the store is open, which imports SQLAlchemy under its lock.
        from terret.offline.review.corrections import is_withdrawn

        if placed_files(self._proxy, edit, self.loaded):
            return "accepted"
        if is_withdrawn(edit, self._answers):
            return "withdrawn"
        return "rejected" if edit.name in self._rejected else "open"
