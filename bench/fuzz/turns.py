"""Whole turns in each dialect, with the request, the model's words or the server's framing changed."""

import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from random import Random
from typing import Any

from bench.fuzz import mutation, seeds
from terret.core.jsontext import JsonError, JsonObject
from terret.core.record import Episode
from terret.dialects.parsing import read
from terret.dialects.registry import DIALECTS
from terret.dialects.sse import EventReader
from terret.engine.commands import Ask, TurnConfig
from terret.engine.turn import Turn
from terret.policy.snapshot import Snapshot
from tests.support.chat import call, completion, reply, tool, user
from tests.support.upstream import chunks, told
from tests.support.vendors import VENDORS

Answer = tuple[int, bool, bytes]
"""A status, whether the body is a stream, and the body."""

_DENYING = Snapshot.of({"deny": "version: 1\nguards: [{name: never, tool: wipe, effect: deny, say: Not allowed.}]"})
_SHIPPED = Snapshot.of({f"pack{at}": text for at, text in enumerate(seeds.POLICIES)})
_TEXT = {"text": {"type": "string"}}
_REQUEST = {"messages": [user("Tidy up.")], "tools": [tool(name, _TEXT, ["text"]) for name in ("wipe", "save", "look")]}
_HALF = "HALF"
_DRAFTS = (
    reply("Wiping.", call("look", {"text": "a"}), call("wipe", {"text": "a"}, "call_2")),
    reply('Wiping.\n<tool_call>{"name": "wipe", "arguments": {"text": "a"}}</tool_call>'),
    reply("Saving.", call("save", f'{{"text": "{_HALF}'), finish="length"),
    reply("Looking.", call("look", "{'text': 7}")),
)
# Where a client looks for a call: the type of the body or event, the path, and the call's own type, if they matter.
_PLACES_OF_CALLS = (
    (None, "choices message tool_calls function", None),
    (None, "choices delta tool_calls function", None),
    (None, "content", "tool_use"),
    ("message_start", "message content", "tool_use"),
    ("content_block_start", "content_block", "tool_use"),
    (None, "output", "function_call"),
    ("response.output_item.added", "item", "function_call"),
    ("response.output_item.done", "item", "function_call"),
    ("response.completed", "response output", "function_call"),
    ("response.incomplete", "response output", "function_call"),
)


def _request(dialect: str, chat: dict[str, Any], *, stream: bool) -> bytes:
    body = {"model": "m", **chat} if dialect == "chat" else VENDORS[dialect].request(chat)
    return json.dumps({**body, "stream": stream}).encode()


def _answer(dialect: str, scripted: dict[str, Any], width: int, request: bytes) -> Answer:
    if dialect != "chat":
        answer: Answer = VENDORS[dialect](scripted, width=width).answer(request)
        return answer
    if json.loads(request)["stream"]:
        return 200, True, b"".join(chunks(scripted, width, usage=True))
    return 200, False, json.dumps(completion(scripted)).encode()


def _turn(random: Random, dialect: str, request: bytes, answer: Callable[[], Answer], **given: Any) -> Answer:
    """What the client gets."""
    snapshot = given.pop("snapshot", _DENYING)
    turn = Turn(read(DIALECTS[dialect], request), TurnConfig(Episode("e"), snapshot, snapshot, **given))
    step, sent, asks = turn.begin(), b"", 0
    while isinstance(step, Ask):
        assert (asks := asks + 1) <= 3, "extra calls are bounded"
        json.loads(step.body)
        status, streamed, body = answer()
        if streamed:
            gate = turn.opened()
            sent += b"".join(gate.feed(body[cut]) for cut in mutation.cuts(random, len(body)))
        step = turn.closed() if streamed else turn.answered(status, body)
    turn.record()
    for _, fault in turn.layers.faults:
        raise fault
    return step.status, step.streamed, sent + step.body


def requests(random: Random) -> None:
    dialect, stream = random.choice(list(DIALECTS)), random.random() < 0.3
    case = random.choice(random.choice((seeds.CALL_CASES, seeds.LOOP_CASES)))
    sound = _request(dialect, {**case["request"], "messages": case["request"]["messages"][:9]}, stream=stream)
    scripted = random.choice([each for each in case.get("replies", ()) if "message" in each] or _DRAFTS)
    request = json.dumps(mutation.tree(random, json.loads(sound))).encode()
    request = mutation.data(random, [request.decode()]) if random.random() < 0.1 else request
    try:
        read(DIALECTS[dialect], request)
    except JsonError:
        return
    answer = _answer(dialect, scripted, 50, sound)
    _turn(random, dialect, request, lambda: answer, snapshot=_SHIPPED, emulate_tools=random.random() < 0.3)


def model_words(random: Random) -> None:
    case = random.choice([case for case in seeds.CALL_CASES if "message" in case["replies"][0]])
    scripted = json.loads(json.dumps(case["replies"][0]))
    message = scripted["message"]
    holders = [(message, key) for key in ("content", "reasoning_content")]
    holders += [(each["function"], key) for each in message.get("tool_calls", ()) for key in ("name", "arguments")]
    holder, key = random.choice([(h, key) for h, key in holders if isinstance(h.get(key), str)])
    holder[key] = mutation.changed_text(random, holder[key], [*seeds.PROSE, *seeds.ARGUMENTS])
    heard = []
    for stream in (False, True):
        request = _request("chat", case["request"], stream=stream)
        replies = iter([scripted, *case["replies"][-1:] * 2])
        answers = (_answer("chat", each, random.choice((1, 5, 60)), request) for each in replies)
        status, _, body = _turn(random, "chat", request, partial(next, answers))
        got = told(status, body)
        calls = [each["function"] for each in got.message.get("tool_calls") or ()]
        heard.append(got.error or (got.text, calls, got.finish))
    assert heard[0] == heard[1], ("a stream reads as the plain reply", *heard)


def server_framing(random: Random) -> None:
    dialect = random.choice(list(DIALECTS))
    request = _request(dialect, _REQUEST, stream=random.random() < 0.7)
    status, streamed, body = _answer(dialect, random.choice(_DRAFTS), 50, request)
    if random.random() < 0.4:
        body = mutation.damaged(random, body)
    elif streamed:
        events = mutation.tree(random, list(_objects(body, streamed=True)))
        body = b"".join(b"data: %b\n\n" % json.dumps(event).encode() for event in events)
    else:
        body = json.dumps(mutation.tree(random, json.loads(body))).encode()
    mode = random.choice(("on", "on", "on", "shadow", "off"))
    _, streamed, sent = _turn(random, dialect, request, lambda: (status, streamed, body), mode=mode)
    called = [name for each in _objects(sent, streamed=streamed) for name in _called(each)]
    assert "wipe" not in called, ("no denied call is released", dialect, mode, body, sent)
    cut_off = mode == "on" and "save" in called and f'\\"{_HALF}"'.encode() in sent
    assert not cut_off, ("no cut-off call is released", dialect, body, sent)


def _objects(body: bytes, *, streamed: bool) -> Iterator[Any]:
    for text in [event.data for event in EventReader().feed(body)] if streamed else [body]:
        with suppress(ValueError):
            if isinstance(value := json.loads(text.decode(errors="replace")), dict):
                yield value


def _called(body: JsonObject) -> Iterator[Any]:
    """The names of the calls that a client of any dialect would find."""
    for body_type, path, call_type in _PLACES_OF_CALLS:
        found = [body] if body_type in (None, body.get("type")) else []
        for key in path.split():
            members = (each.get(key) for each in found)
            items = (item for member in members for item in (member if isinstance(member, list) else [member]))
            found = [item for item in items if isinstance(item, dict)]
        yield from (each.get("name") for each in found if call_type in (None, each.get("type")))
