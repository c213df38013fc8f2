"""The Learning page: what the controller has learned and, under `--controller auto`, its trial and its history."""

from dataclasses import dataclass

from msgspec.structs import asdict

from terret.control.auto import AUTO, Contender
from terret.control.learned import Learned
from terret.core.errors import UserError
from terret.core.jsontext import JsonObject
from terret.server.api.storage import recorder_of
from terret.server.proxy import Proxy


@dataclass(frozen=True, slots=True)
class FreezeQuery:
    frozen: bool


def controller(proxy: Proxy, given: JsonObject) -> JsonObject:
    if (auto := proxy.auto) is None:
        loaded = proxy.loaded.controller
        champion = {"name": loaded.name, "notes": loaded.notes if isinstance(loaded, Learned) else []}
        return {"auto": False, "champion": champion, "explore": proxy.settings.explore or 0.0}
    state = auto.state
    return {
        "auto": True,
        "champion": _shown(state.champion),
        "trial": state.trial and {**asdict(state.trial), "challenger": _shown(state.trial.challenger)},
        "explore": auto.explore,
        "problem": auto.problem,
        **{name: getattr(state, name) for name in ("frozen", "status", "episodes", "history")},
    }


def _shown(contender: Contender) -> JsonObject:
    return {"name": contender.name, "notes": contender.file.notes if contender.file else []}


def freeze(proxy: Proxy, query: FreezeQuery) -> JsonObject:
    if proxy.auto is None:
        raise UserError(f"Only `--controller {AUTO}` changes by itself, so there is nothing to freeze.")
    recorder_of(proxy)
    proxy.auto.freeze(query.frozen)
    return {"ok": True}
