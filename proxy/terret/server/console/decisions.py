"""An operator's decision on one proposal. The server's own watcher then loads what has changed."""

from dataclasses import dataclass
from threading import Lock
from typing import Literal

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject
from terret.offline.evolve.backtest import with_edits
from terret.offline.evolve.proposals import Proposal
from terret.policy.problems import PolicyError
from terret.server.api.storage import store_of
from terret.server.console.proposal_files import add_files, files_of, placed_files, remove_files
from terret.server.console.runs import States, find_run
from terret.server.errors import RefusedError
from terret.server.logs import log
from terret.server.proxy import Proxy

_deciding = Lock()


@dataclass(frozen=True, slots=True)
class DecisionQuery:
    run: float
    edit: str
    decision: Literal["accept", "reject", "undo"]


def decide(proxy: Proxy, query: DecisionQuery) -> JsonObject:
    if not proxy.settings.allow_writes:
        raise RefusedError(403, "writes_not_allowed", "To decide on proposals here, serve with `--allow-writes`.")
    _, run = find_run(proxy, query.run)
    proposals = run.proposals if run and run.time == query.run else ()
    if (proposal := next((each for each in proposals if each.edit.name == query.edit), None)) is None:
        raise RefusedError(404, "unknown_proposal", "The store no longer has this proposal.")
    with _deciding:
        states, kept = States(proxy), []
        match query.decision, states.of(proposal.edit):
            case "accept", "open":
                _check(proxy, proposal)
                add_files(files_of(proxy, proposal))
            case "reject", "open":
                store_of(proxy).reject(query.edit)
            case "undo", "accepted":
                placed = placed_files(proxy, proposal.edit, states.loaded)
                kept = remove_files(placed, list(files_of(proxy, proposal).values()))
            case "undo", "rejected":
                store_of(proxy).reject(query.edit, rejected=False)
            case _, state:
                raise RefusedError(409, "already_decided", f"Nothing was changed, since this proposal is now {state}.")
    log.info("a proposal was decided on in the console", edit=query.edit, decision=query.decision)
    return {"kept": list(map(str, kept))}


def _check(proxy: Proxy, proposal: Proposal) -> None:
    """A file that does not load would hold up every later reload."""
    if proposal.verdict == "rejected":
        raise UserError("This proposal failed its test.")
    try:
        with_edits(proxy.loaded.snapshot, [proposal.edit])
    except PolicyError as error:
        code = " Terret installs no code: put its plug-in in `--plugins`, and restart." * bool(proposal.edit.plugins)
        raise UserError(f"It does not load here. {error.problems[0].message}{code}") from None
