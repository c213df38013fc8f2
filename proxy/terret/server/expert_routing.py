"""Offering the expert, a stronger model, to the turns whose conversation can move to it."""

from terret.control.routing import Budget, load_routing, rank_of
from terret.core.errors import UserError
from terret.dialects.untyped_json import mapping, member
from terret.engine.commands import TurnConfig
from terret.engine.escalation import Escalation, ExpertOffer
from terret.engine.server_history.cache import ExpandedRequest
from terret.server.inbound import Inbound
from terret.server.logs import log
from terret.server.metrics import Metrics
from terret.server.settings import Settings

_FAILING = "The expert gave no reply, so turns go on without it. Check its name, its route and its key."


class ExpertRouting:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        """Raises `UserError` unless the model, and the file if there is one, can be used."""
        if not settings.expert:
            raise UserError("--routing FILE needs --expert MODEL, the stronger model to send its turns to.")
        self.reroute(settings)
        file = load_routing(settings.routing) if settings.routing else None
        self._moments, share = (file.moments, file.budget) if file else ((), 1.0)
        self.budget = Budget(share if settings.expert_budget is None else settings.expert_budget, len(self._moments))
        self._offer = ExpertOffer(settings.expert, self.budget, last_attempt=file is None)
        self._routed = metrics.routed
        self._failing = False

    def reroute(self, settings: Settings) -> None:
        if (route := settings.routes.find(settings.expert)) is None:
            raise UserError(f"No route serves --expert {settings.expert!r}. Add one to --config.")
        self._upstream, self._routes = route.upstream, settings.routes

    def offer_for(self, inbound: Inbound, expanded: ExpandedRequest, config: TurnConfig) -> ExpertOffer | None:
        request = expanded.parsed.request
        if config.mode != "on" or config.episode.segment_kind == "side" or request.model == self._offer.model:
            return None
        if not self._can_move(inbound, expanded):
            return None
        self.budget.earn()
        if not self._moments or (rank := rank_of(request, self._moments)) is None:
            return self._offer
        if not self.budget.has_room(rank):
            self._routed(inbound.owner, "over-budget").inc()
            return self._offer
        self.budget.spend()
        return ExpertOffer(self._offer.model, self.budget, routed=True)

    def count(self, client: str, escalation: Escalation) -> None:
        """Agents never see the expert's errors, so the operator is told of the first in each run of them."""
        if result := escalation.result:
            self._routed(client, "cancelled" if result == "awaited" else result).inc()
        if result == "failed" and not self._failing:
            log.warning(_FAILING, model=self._offer.model)
        if result in ("answered", "failed"):
            self._failing = result == "failed"

    def _can_move(self, inbound: Inbound, expanded: ExpandedRequest) -> bool:
        """The expert must see the whole history, and the usual model must be able to go on from its reply."""
        reading, link = expanded.parsed, expanded.link
        if reading.request.remote_history or link.follows:
            return False
        if inbound.target.deployment and self._upstream.takes_client_keys and not self._upstream.api_version:
            return False  # the client's own path names the model
        if inbound.route(self._routes, reading.request.model).upstream is self._upstream:
            return True
        # Another server's stored reply or signed thinking would be refused on the next turn.
        thinks = mapping(member(reading.document, "thinking")).get("type", "disabled") != "disabled"
        seals = b"encrypted_content" in bytes(reading.document.fields.get("include", b""))
        return not (link.kept or thinks or seals)
