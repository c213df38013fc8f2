"""Traces reach a collector, under the caller's own."""

import pytest
from aiohttp import web
from multidict import CIMultiDict

from terret.upstreams.transport import Outgoing
from terret.upstreams.upstream import Destination, Upstream
from tests.support.rig import running, serving
from tests.support.shop import ASK, GOOD, INCOMPLETE

service = pytest.importorskip("opentelemetry.proto.collector.trace.v1.trace_service_pb2")

TRACE, CALLER = "0af7651916cd43dd8448eb211c80319c", "b7ad6b7169203331"


async def test_a_turn_continues_the_callers_trace_with_a_span_for_each_model_call(tmp_path, monkeypatch):
    exported = []

    async def collect(request):
        exported.append(await request.read())
        return web.Response()

    async with serving(collect) as collector:
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", collector)
        async with running(tmp_path) as rig:
            rig.upstream.script(INCOMPLETE, GOOD)
            await rig.ask(ASK, headers={"traceparent": f"00-{TRACE}-{CALLER}-01"})
    batches = [service.ExportTraceServiceRequest.FromString(body).resource_spans[0] for body in exported]
    *calls, turn = (span for batch in batches for span in batch.scope_spans[0].spans)
    assert (turn.trace_id.hex(), turn.parent_span_id.hex()) == (TRACE, CALLER)
    assert [(span.name, span.parent_span_id) for span in calls] == [("chat m", turn.span_id)] * 2
    for span, request, decision in zip(calls, rig.upstream.requests, ("retry", "call"), strict=True):
        values = {attribute.key: attribute.value for attribute in span.attributes}
        assert (values["terret.decision"].string_value, values["gen_ai.usage.input_tokens"].int_value) == (
            decision,
            100,
        )
        assert request.headers["traceparent"] == f"00-{TRACE}-{span.span_id.hex()}-01"
    assert b"Refund order" not in b"".join(exported)


@pytest.mark.parametrize(
    ("provider", "name"), [("bedrock", "aws.bedrock"), ("gemini", "gcp.gemini"), ("vertex", "gcp.vertex_ai")]
)
def test_a_provider_has_the_name_that_opentelemetry_gives_it(provider, name):
    from opentelemetry.sdk.trace import TracerProvider

    from terret.server.tracing import Trace

    tracer = TracerProvider(shutdown_on_exit=False).get_tracer("test")
    trace = Trace(tracer, tracer.start_span("turn"))
    with trace.ask(Outgoing(Upstream("u", None, provider=provider), Destination("messages"), CIMultiDict(), b""), ""):
        pass
    assert trace._asks[0][0].attributes["gen_ai.provider.name"] == name
