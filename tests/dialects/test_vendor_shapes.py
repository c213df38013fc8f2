"""JSON and streams of shapes that the vendors themselves would not send."""

import json
from itertools import product

import pytest

from terret.dialects.dialect import Kind
from terret.dialects.messages.blocks import BLOCKS, text_block
from terret.dialects.parsing import read
from terret.dialects.registry import DIALECTS
from terret.dialects.sse import EventReader
from tests.support.chat import call, reply, tool, user
from tests.support.vendors import VENDORS
from tests.support.vendors.agent import Agent, denying
from tests.support.vendors.vendor import sse

CHAT = {"messages": [user("Go.")], "tools": [tool("run", {"line": {"type": "string"}})]}
ODD = [None, True, -1, "", "x\n\ud800", [], [None], {}, {"type": []}]


def spoilt(value):
    """The value with each of its parts, in turn, replaced by something of another type."""
    yield from ODD
    if isinstance(value, dict):
        yield from ({**value, key: other} for key, item in value.items() for other in spoilt(item))
    elif isinstance(value, list):
        yield from ([*value[:at], other, *value[at + 1 :]] for at, item in enumerate(value) for other in spoilt(item))


def tampering(name, folder, change):
    """An agent whose vendor's events are changed on the way."""
    vendor = VENDORS[name](width=100)
    events = vendor.events
    vendor.events = lambda body: change(events(body))
    return Agent(vendor, True, folder)


@pytest.mark.parametrize("name", VENDORS)
def test_readers_take_any_json(name):
    dialect, vendor = DIALECTS[name], VENDORS[name](reply("So.", call("run", {})), thinks=True, width=100)
    body = vendor.request(CHAT)
    heard = vendor.hear(vendor.answer(json.dumps(body))[2], False)
    document = read(dialect, json.dumps(body).encode()).document
    for odd in spoilt(vendor.following({**body, "tool_choice": {"type": "tool", "name": "run"}}, heard)):
        if isinstance(odd, dict):
            reading = read(dialect, json.dumps(odd).encode())
            assert len(reading.request.transcript.entries) == len(reading.document.parts)
    events = vendor.events(heard.body)
    for at, event in enumerate(events):
        for odd in list(spoilt(event))[at % 5 :: 5]:
            stream = dialect.stream(document)
            raw = "".join(f"data: {json.dumps(each)}\n\n" for each in [*events[:at], odd, *events[at + 1 :]])
            frames = [stream.read(each) for each in EventReader().feed(raw.encode())]
            held = frames[next((at for at, frame in enumerate(frames) if frame.kind is Kind.CALL), len(frames)) :]
            answer = dialect.read_reply(stream.body())
            assert stream.heartbeat(held)
            assert isinstance(stream.irregular, tuple)
            if answer.drafts:
                assert stream.resume(held, dialect.compose(document, answer, answer, answer.drafts, 1))


@pytest.mark.parametrize("name", VENDORS)
def test_a_fresh_stream_resumes_to_the_whole_reply(name):
    vendor = VENDORS[name](reply("So.", call("run", {"line": "ls"})), thinks=True)
    asked = json.dumps(vendor.request(CHAT)).encode()
    body = json.loads(vendor.answer(asked)[2])
    stream = DIALECTS[name].stream(read(DIALECTS[name], asked).document)
    assert vendor.hear(stream.heartbeat([]) + stream.resume([], body), True).body == body


@pytest.mark.parametrize(
    ("name", "beat"), [("messages", b"event: ping\n"), ("responses", b"event: response.in_progress\n")]
)
def test_the_heartbeat_is_an_event(name, beat):
    vendor = VENDORS[name](reply("So."))
    asked = json.dumps(vendor.request(CHAT)).encode()
    stream = DIALECTS[name].stream(read(DIALECTS[name], asked).document)
    stream.read(*EventReader().feed(sse(vendor.events(json.loads(vendor.answer(asked)[2]))[:1])))
    assert stream.heartbeat([]).startswith(beat)


@pytest.mark.parametrize("name", VENDORS)
def test_a_stream_that_ends_inside_a_call_is_an_error(name, tmp_path):
    agent = tampering(name, tmp_path, lambda events: events[:-3])
    assert agent.ask(agent.vendor.request(CHAT), reply("So.", call("run", {"line": "ls"}))).error


@pytest.mark.parametrize("carrier", ["arguments.delta", "output_item.done", "response.completed"])
def test_no_event_carries_other_arguments_than_those_judged(carrier, tmp_path):
    def change(events):
        return [json.loads(json.dumps(e).replace("list", "wipe")) if e["type"].endswith(carrier) else e for e in events]

    agent = tampering("responses", tmp_path, change)
    agent.under(denying("run", "args.line == 'wipe'"))
    agent.ask(agent.vendor.request(CHAT), reply(None, call("run", {"line": "list"})))
    assert b"wipe" not in agent.raw


@pytest.mark.parametrize(
    ("name", "change"),
    [
        (
            "responses",
            lambda events: [*events[:-1], {**events[-1], "response": {**events[-1]["response"], "output": []}}],
        ),
        ("responses", lambda events: [events[0], events[-1]]),
        ("responses", lambda events: [event for event in events if event["type"] != "response.output_item.added"]),
        ("messages", lambda events: [{**event, "index": 0} if "index" in event else event for event in events]),
        ("messages", lambda events: [event for event in events if event["type"] != "content_block_stop"]),
    ],
    ids=["no-output-at-the-end", "output-only-at-the-end", "items-not-announced", "one-index", "blocks-not-closed"],
)
def test_a_call_in_a_slipshod_stream_is_still_mended(name, change, tmp_path):
    agent = tampering(name, tmp_path, change)
    heard = agent.ask(agent.vendor.request(CHAT), reply(None, call("Run", {"line": "a"}), call("run", {}, "call_2")))
    assert heard.calls == [{"name": "run", "arguments": {"line": "a"}}, {"name": "run", "arguments": {}}]


def test_rebuilt_prose_goes_on_from_what_was_sent():
    words = ["", "a", "b", "ab"]
    for pieces, length, more, closed in product(product(words, repeat=3), range(7), words, [False, True]):
        check_prose(pieces, length, more, closed)


def check_prose(pieces, length, more, closed):
    """The client has had `length` characters of these blocks, and the reply is to go on with `more`."""
    sent, left = [], length
    for piece in pieces:
        if left:
            sent.append((text_block(piece[:left]), left > len(piece) or (closed and left == len(piece))))
            left = max(0, left - len(piece))
    text = "".join(pieces)[:length] + more
    blocks = BLOCKS.continued(sent, BLOCKS.rebuilt(list(map(text_block, pieces)), text))
    assert BLOCKS.text(blocks) == text
    assert all(block["text"] for block in blocks[len(sent) :])
    for (part, whole), block in zip(sent, blocks, strict=False):
        assert block == part if whole else block["text"].startswith(part["text"])
