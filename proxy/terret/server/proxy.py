"""Everything that the server's handlers share."""

import asyncio
import os
from typing import TYPE_CHECKING

from aiohttp import web

from terret.control.auto import AUTO
from terret.core.decisions import Mode
from terret.core.lru import Lru
from terret.dialects.healing import ReasoningCache
from terret.dialects.parsing import Histories
from terret.engine.server_history.cache import ServerHistoryCache
from terret.server.advice import Advice
from terret.server.approvals.queue import ApprovalQueue
from terret.server.auto_controller import AutoController
from terret.server.conversations import Conversations
from terret.server.expert_routing import ExpertRouting
from terret.server.guard_health import GuardHealth
from terret.server.handover import Handover
from terret.server.isolation import Isolation
from terret.server.limits import Load
from terret.server.logs import log, redact, writer
from terret.server.metrics import Metrics
from terret.server.pins import Pins
from terret.server.reloading import LoadedFiles
from terret.server.result_limits import ResultLimits
from terret.server.settings import Settings
from terret.server.skill_search import SkillSearch
from terret.server.telemetry import TelemetryBuffer
from terret.server.tool_arrivals import ToolArrivals
from terret.store.recorder import Recorder
from terret.upstreams.http import Http
from terret.upstreams.providers.client import Providers

if TYPE_CHECKING:
    from terret.server.tracing import Tracing


class Proxy:
    def __init__(self, settings: Settings, recorder: Recorder | None = None) -> None:
        """Raises `UserError` if a policy, a skill or the controller is broken."""
        self.settings = settings
        self.recorder = recorder
        redact(settings.secrets())
        self.metrics = Metrics()
        self.telemetry = TelemetryBuffer(self.metrics)
        self.loaded = LoadedFiles(settings, self.metrics, self._reconfigure)
        self.routing = ExpertRouting(settings, self.metrics) if settings.routing or settings.expert else None
        self.auto = AutoController(settings, recorder) if settings.controller == AUTO else None
        self.histories = Histories()
        self.server_histories = ServerHistoryCache(self.histories)
        pins = Pins(recorder)
        self.conversations = Conversations(pins, self.metrics, settings.holdout)
        self.result_limits = ResultLimits(pins)
        self.skill_search: SkillSearch | None = None
        if source := settings.skill_embeddings:
            self.skill_search = search = SkillSearch(source, self.loaded.snapshot.library, pins, self.metrics)
            self.loaded.on_reload = lambda snapshot: search.meanings.index(snapshot.library)
        self.approvals = ApprovalQueue(settings, recorder, self.metrics)
        self.load = Load(settings.max_requests)
        self.http = Http()
        self.providers = Providers(self.http, settings.routes)
        self.isolation = Isolation(settings.access, self.providers.send, recorder)
        self.send = self.isolation.send if settings.access.clients else self.providers.send
        self.reasoning_cache = ReasoningCache()
        self.handover, self.tool_arrivals = Handover(pins, self.reasoning_cache), ToolArrivals(pins)
        self.void_thinking: Lru[str, int] = Lru(10_000)
        """For each conversation whose thinking the model server has refused, how much of it."""
        self.tracing = _tracing()
        self.draining = False
        self.threads = [writer.thread, *([recorder.thread] if recorder else [])]
        """Those that must run for as long as the server does."""
        self.advice = Advice()
        self.guard_health = GuardHealth(lambda: self.loaded.snapshot)
        self.metrics.registry.register(self.guard_health)
        gauge = self.metrics.gauge
        gauge("open_requests", "Requests under way.").set_function(lambda: self.load.requests)
        self.metrics.total("log_dropped_lines", "Lines that the log had no room for.", lambda: writer.dropped)
        if recorder:
            gauge("store_up", "1 while the store takes writes.").set_function(lambda: recorder.healthy)
            gauge("store_queued_turns", "Turns waiting to be written.").set_function(lambda: recorder.queued)
            self.metrics.total("store_written_turns", "Turns written to the store.", lambda: recorder.written)
            self.metrics.total("store_dropped_turns", "Turns that could not be stored.", lambda: recorder.dropped)

    def denies(self, client: str, mode: Mode) -> bool:
        """Whether deny guards hold for a request in this mode. A header can switch them on, and never off."""
        return self.loaded.snapshot.for_client(client).denies and "on" in (mode, self.settings.mode)

    def _reconfigure(self, settings: Settings) -> None:
        """Put a reloaded config in force. Raises `UserError`, with nothing changed, if it cannot be used."""
        if self.routing:
            self.routing.reroute(settings)
        redact(settings.secrets())  # before any request can bring a new key
        if self.recorder:
            self.recorder.redact(settings.secrets())
        self.providers.reroute(settings.routes)
        if self.skill_search:
            self.skill_search.reroute(settings.skill_embeddings)
        self.isolation.access = settings.access
        self.send = self.isolation.send if settings.access.needs_key else self.providers.send
        self.settings = settings

    def dead_threads(self) -> list[str]:
        return [thread.name for thread in self.threads if thread.ident is not None and not thread.is_alive()]

    async def close(self) -> None:
        self.telemetry.flush()
        await self.approvals.close()
        if self.auto:
            await asyncio.to_thread(self.auto.stop)
        await self.isolation.close()
        await self.http.close()
        if self.skill_search:
            self.skill_search.close()
        if self.tracing:
            await asyncio.to_thread(self.tracing.close)


def _tracing() -> "Tracing | None":
    if not (os.environ.get("OTEL_EXPORTER_OTLP_ENDPOINT") or os.environ.get("OTEL_EXPORTER_OTLP_TRACES_ENDPOINT")):
        return None
    try:
        from terret.server.tracing import Tracing
    except ImportError:
        log.warning('An OTLP endpoint is set, but traces need an extra. In a clone of Terret: pip install ".[otel]"')
        return None
    return Tracing()


PROXY = web.AppKey("proxy", Proxy)
