"""Sending critical turns to the expert, a stronger model, when the conversation can move to it."""

from terret.control.routing import Router, load_routing
from terret.core.errors import UserError
from terret.core.record import TurnRecord
from terret.dialects.untyped_json import mapping, member
from terret.engine.commands import TurnConfig
from terret.engine.server_history.cache import ExpandedRequest
from terret.server.inbound import Inbound
from terret.server.metrics import Metrics
from terret.server.settings import Settings


class ExpertRouting:
    def __init__(self, settings: Settings, metrics: Metrics) -> None:
        """Raises `UserError` unless both the file and the model can be used."""
        if not (settings.routing and settings.expert):
            raise UserError("--routing FILE and --expert MODEL go together: give both, or neither.")
        if (route := settings.routes.find(settings.expert)) is None:
            raise UserError(f"No route serves --expert {settings.expert!r}. Add one to --config.")
        self.router = Router(load_routing(settings.routing))
        self._expert, self._upstream = settings.expert, route.upstream
        self._routes, self._routed = settings.routes, metrics.routed

    def expert_for(self, inbound: Inbound, expanded: ExpandedRequest, conditions: TurnConfig) -> str:
        """The expert's name if this turn goes to it, and otherwise empty."""
        request = expanded.parsed.request
        if conditions.mode != "on" or conditions.episode.segment_kind == "side" or request.model == self._expert:
            return ""
        if not self._can_move(inbound, expanded) or (rank := self.router.rank(request)) is None:
            return ""
        if self.router.spend(rank):
            return self._expert
        self._routed("over-budget").inc()
        return ""

    def count(self, record: TurnRecord) -> None:
        """Count the result of a turn that was routed to the expert."""
        answered = any(attempt.upstream for attempt in record.attempts)
        self._routed("answered" if answered else "cancelled" if record.ending == "cancelled" else "failed").inc()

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
