"""OpenTelemetry traces: a span for the turn, under the caller's, and one for each model call. They hold no content."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from msgspec.structs import replace
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import SERVICE_NAME, Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import Span, SpanKind, StatusCode, Tracer, set_span_in_context
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from terret import __version__
from terret.core.printable import printable
from terret.core.record import Attempt, TurnRecord
from terret.server.turn_summary import actions
from terret.upstreams.transport import Outgoing

_PROPAGATOR = TraceContextTextMapPropagator()
_FINISH_REASONS = {"calls": "tool_call", "filter": "content_filter"}

_PROVIDER_NAMES = {"bedrock": "aws.bedrock", "gemini": "gcp.gemini", "vertex": "gcp.vertex_ai"}
"""Where OpenTelemetry's conventions differ from the config file."""


class Tracing:
    """The SDK's own OTEL_* variables set the endpoint, its headers, the sampler and the service's name."""

    def __init__(self) -> None:
        resource = Resource.create()
        if str(resource.attributes[SERVICE_NAME]).startswith("unknown_service"):
            resource = resource.merge(Resource({SERVICE_NAME: "terret"}))
        self._provider = TracerProvider(resource=resource, shutdown_on_exit=False)
        self._provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        self._tracer = self._provider.get_tracer("terret", __version__)

    def begin(self, headers: Mapping[str, str], route: str) -> "Trace":
        span = self._tracer.start_span(f"POST /v1/{route}", _PROPAGATOR.extract(headers), SpanKind.SERVER)
        return Trace(self._tracer, span)

    def close(self) -> None:
        self._provider.shutdown()


class Trace:
    def __init__(self, tracer: Tracer, turn: Span) -> None:
        self._tracer, self._turn = tracer, turn
        self._asks: list[tuple[Span, str, int]] = []

    @contextmanager
    def ask(self, outgoing: Outgoing, expert: str) -> Iterator[Outgoing]:
        """Gives the request with this call's span as the model server's parent."""
        upstream, model = outgoing.upstream, printable(outgoing.model[:100])
        protocol = "anthropic" if outgoing.destination.route == "messages" else "openai"
        attributes: dict[str, str | int] = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": _PROVIDER_NAMES.get(upstream.provider, upstream.provider or protocol),
            "gen_ai.request.model": model,
        }
        if upstream.url:
            attributes |= {"server.address": upstream.url.host or "", "server.port": upstream.url.port or 0}
        span = self._tracer.start_span(f"chat {model}", set_span_in_context(self._turn), SpanKind.CLIENT, attributes)
        headers = outgoing.headers.copy()
        _PROPAGATOR.inject(headers, set_span_in_context(span))
        try:
            yield replace(outgoing, headers=headers)
        finally:
            self._asks.append((span, expert, time.time_ns()))

    def end(self, record: TurnRecord) -> None:
        attempts = list(record.attempts)
        for span, expert, ended in self._asks:
            span.set_attribute("gen_ai.conversation.id", record.episode.name)
            if attempts and attempts[0].upstream == expert:
                _describe(span, attempts.pop(0))
            elif record.ending != "untouched":
                _fail(span, str(record.status) if record.status >= 400 else "_OTHER")
            span.end(ended)
        self._turn.set_attributes(
            {
                "gen_ai.conversation.id": record.episode.name,
                "http.response.status_code": record.status,
                "terret.mode": record.mode,
                "terret.ending": record.ending,
                "terret.actions": actions(record),
                "terret.policies": record.policies,
            }
        )
        if record.ending in ("error", "cut-off"):
            _fail(self._turn, record.ending)
        self._turn.end()


def _describe(span: Span, attempt: Attempt) -> None:
    usage, finish = attempt.usage, attempt.written.finish
    span.set_attributes(
        {
            "gen_ai.response.finish_reasons": [_FINISH_REASONS.get(finish, finish)],
            "terret.decision": attempt.decision.action,
            "terret.repairs": [repair.kind for repair in attempt.repairs],
            "terret.findings": [finding.rule or finding.kind for finding in attempt.findings],
        }
    )
    if usage.known:
        span.set_attribute("gen_ai.usage.input_tokens", usage.prompt)
        span.set_attribute("gen_ai.usage.output_tokens", usage.completion)
        span.set_attribute("gen_ai.usage.cache_read.input_tokens", usage.cached)


def _fail(span: Span, kind: str) -> None:
    span.set_attribute("error.type", kind)
    span.set_status(StatusCode.ERROR)
