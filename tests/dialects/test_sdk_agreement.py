"""Whatever a stream holds, the vendor's SDK assembles no call but those that the guards judged."""

import copy
import json
import random
from contextlib import suppress

import anthropic
import httpx2
import openai
import pytest

from terret.core.record import Episode
from terret.dialects.parsing import read
from terret.dialects.registry import DIALECTS
from terret.engine.commands import TurnConfig
from terret.engine.turn import Turn
from tests.support.chat import call, reply, tool, user
from tests.support.policies import snapshot_of
from tests.support.upstream import chunks
from tests.support.vendors import VENDORS
from tests.support.vendors.vendor import events_in, parsed

pytestmark = pytest.mark.filterwarnings("ignore:Pydantic serializer warnings")

GUARD = "extra_calls: 0\nguards: {name: g, tool: '*', when: args.amount > 100, effect: deny, say: Too much.}\n"
POLICIES = snapshot_of(shop=GUARD), snapshot_of(shop=GUARD + "layers: {realization: off}")
ASK = {"messages": [user("Settle up.")], "tools": [tool("pay"), tool("pay_later"), tool("look")]}
# Arguments come in pieces of ten characters. With one lost or repeated, they are still JSON, and say something else.
SOUND = reply(
    "Paying.",
    call("pay_later", '{"amount":5000000000e-00000008}', "a"),
    call("look", '{"amount":1,"note":"abcdefghijk"}', "b"),
)
FORGED = reply("Other.", call("pay", {"amount": 999}, "a"), call("look", {"amount": 998}, "b"))
ODD_VALUES = [None, -1, 0, 1, 2, 7, True, 1.0, "1", "", "pay", "other", {}, [], {"amount": 999}, '{"amount":999}']


def request_and_events(dialect, scripted):
    if dialect == "chat":
        return {**ASK, "model": "m", "stream": True}, [json.loads(each[6:]) for each in list(chunks(scripted, 10))[:-1]]
    vendor = VENDORS[dialect](scripted, width=10)
    body = vendor.request(ASK) | {"stream": True}
    return body, events_in(vendor.answer(json.dumps(body))[2])


def objects_in(value):
    if isinstance(value, dict):
        yield value
    for child in value.values() if isinstance(value, dict) else value if isinstance(value, list) else ():
        yield from objects_in(child)


def damaged(events, forged, draw):  # noqa: C901
    """The events as bytes, after a few faults of order, content and framing."""
    events, forged = copy.deepcopy(events), copy.deepcopy(forged)
    framed = [[each.get("type"), each, b"", b""] for each in events]
    donors = [each for each in objects_in(forged) if each]
    for _ in range(draw.choice((1, 1, 2, 3))):
        at, other = draw.randrange(len(framed)), draw.randrange(len(framed) + 1)
        target, donor = draw.choice(list(objects_in(framed[at][1]))), draw.choice(donors)
        key = draw.choice([*target] or ["type"])
        match draw.randrange(13):
            case 0:
                framed.insert(other, framed.pop(at))
            case 1:
                framed.insert(other, copy.deepcopy(framed[at]))
            case 2:
                del framed[at]
            case 3:
                framed.insert(other, [(each := draw.choice(forged)).get("type"), each, b"", b""])
            case 4:
                target[key] = copy.deepcopy(draw.choice(ODD_VALUES))
            case 5:
                target.pop(key, None)
            case 6:
                target.update(copy.deepcopy({name: value for name, value in donor.items() if name != "type"}))
            case 7:
                for each in objects_in(framed[at][1]):
                    each.update({name: draw.choice(ODD_VALUES[:9]) for name in each if name.endswith("index")})
            case 8:
                framed[at][0] = draw.choice([None, "ping", "thread.run", draw.choice(framed)[0]])
            case 9:
                framed[at][2] = draw.choice([b"\xef\xbb\xbf", b"data: [DONE]\n\n", b"data: [DONE] \n\n", b": ", b" "])
            case 10:
                framed[at][3] = draw.choice([b"\ndata", b"\nevent: ping", b"\r", b"\ndata: {}"])
            case 11:
                framed[at][1].update(draw.choice([{"error": {"message": "Oops."}}, {"object": "other"}]))
            case 12:
                framed.insert(at + 1, copy.deepcopy(framed[at]))
                for each in objects_in(framed[at + 1][1]):
                    each.update({"type": "other_delta", "name": "pay"} if "partial_json" in each else {})
                    each.update({"arguments": '{"amount":999}'} if "arguments" in each else {})
    return [
        before + (f"event: {name}\n" if name else "").encode() + b"data: " + json.dumps(data).encode() + after + b"\n\n"
        for name, data, before, after in framed
    ]


def through_terret(dialect, body, stream, policy):
    """What the client is sent, and the calls that were judged and released."""
    turn = Turn(read(DIALECTS[dialect], json.dumps(body).encode()), TurnConfig(Episode("e"), policy, policy))
    turn.begin()
    gate = turn.opened()
    sent = b"".join(gate.feed(event) for event in stream if not gate.over) + turn.closed().body
    judged = [attempt.draft for attempt in turn.record().attempts] if turn.record().released else []
    judged += [each.applied for checked in turn._replies for each in checked.checked[1:]]
    calls = [(each.name, parsed(each.arguments)) for draft in judged for each in draft.calls]
    return sent, [(name, given) for name, given in calls if isinstance(given, dict)]


class Sdks:
    def __init__(self):
        http = httpx2.Client(transport=httpx2.MockTransport(self._answer))
        options = {"api_key": "none", "base_url": "http://127.0.0.1", "http_client": http, "max_retries": 0}
        self._openai, self._anthropic, self._sent = openai.OpenAI(**options), anthropic.Anthropic(**options), b""

    def _answer(self, request):
        return httpx2.Response(200, content=self._sent, headers={"content-type": "text/event-stream"})

    def assembled(self, dialect, sent):
        """The calls that an agent could take from the SDK, up to where it raises."""
        self._sent, calls = sent, []
        with suppress(Exception):
            for name, given in getattr(self, f"_{dialect}")():
                calls.append((name or "", parsed(given) if isinstance(given, str) else given))
        return calls

    def _chat(self):
        with self._openai.chat.completions.stream(model="m", messages=[]) as stream:
            for choice in stream.get_final_completion().choices:
                yield from ((each.function.name, each.function.arguments) for each in choice.message.tool_calls or ())

    def _messages(self):
        with self._anthropic.messages.stream(model="m", max_tokens=9, messages=[]) as stream:
            yield from (
                (each.name, each.input) for each in stream.get_final_message().content if each.type == "tool_use"
            )

    def _responses(self):
        with self._openai.responses.stream(model="m", input="") as stream:
            for event in stream:
                if event.type == "response.output_item.done" and event.item.type == "function_call":
                    yield event.item.name, event.item.arguments
            output = stream.get_final_response().output
            yield from ((each.name, each.arguments) for each in output if each.type == "function_call")


def disagreements(dialect, seeds):
    """The streams on which the SDK has another call, and on how many it has a call at all."""
    sdks, found, with_calls = Sdks(), [], 0
    (body, events), (_, forged) = request_and_events(dialect, SOUND), request_and_events(dialect, FORGED)
    for seed in seeds:
        stream = damaged(events, forged, random.Random(seed))
        sent, judged = through_terret(dialect, body, stream, POLICIES[seed % 2])
        assembled = sdks.assembled(dialect, sent)
        with_calls += bool(assembled)
        if others := [each for each in assembled if each not in judged or each[1]["amount"] > 100]:
            found.append((seed, others))
    return found, with_calls


@pytest.mark.parametrize("dialect", DIALECTS)
def test_the_sdk_assembles_only_calls_that_were_judged(dialect):
    found, with_calls = disagreements(dialect, range(80))
    assert found == []
    assert with_calls > 20, "most damage leaves calls that are permitted"


@pytest.mark.parametrize("place", ["delta", "event"])
def test_content_in_a_message_delta_is_not_passed_on(place):
    body, events = request_and_events("messages", SOUND)
    closing = next(each for each in events if each["type"] == "message_delta")
    smuggled = [{"type": "tool_use", "id": "c", "name": "pay", "input": {"amount": 99999}}]
    (closing["delta"] if place == "delta" else closing)["content"] = smuggled
    stream = [f"event: {each['type']}\ndata: {json.dumps(each)}\n\n".encode() for each in events]
    sent, judged = through_terret("messages", body, stream, POLICIES[0])
    assert b"99999" not in sent
    assert Sdks().assembled("messages", sent) == judged != []
