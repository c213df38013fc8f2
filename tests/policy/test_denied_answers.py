"""Text that a `deny` guard on the answer stops reaches the client in no form."""

import json

import pytest

from terret.core.record import Episode
from terret.dialects.parsing import read
from terret.dialects.registry import DIALECTS
from terret.engine.commands import Ask, TurnConfig
from terret.engine.turn import Turn
from tests.support.chat import call, reply, tool, user
from tests.support.policies import snapshot_of
from tests.support.speakers import SPEAKERS
from tests.support.upstream import chunks, completion
from tests.support.vendors import VENDORS

GUARD = """guards:
  - {name: no-keys, before: answer, when: "text.contains('ZQ')", effect: deny, say: "Withheld: {{ text }}"}
"""
SECRET, CLEAN = "All is well. The key is ZQ.", reply("I cannot say.")
LOOK = call("look", {})


def thinking(thought, scripted):
    return {**scripted, "message": {**scripted["message"], "reasoning_content": thought}}


LEAKS = {
    "answer": reply(SECRET),
    "beside a call": reply(SECRET, LOOK),
    "cut off": reply(SECRET, finish="length"),
    "reasoning": thinking(SECRET, reply("Done.")),
    "reasoning before a call": thinking(SECRET, reply(None, LOOK)),
}


def served(dialect, vendor, asked, scripted, stream):
    if dialect == "chat":
        return b"".join(chunks(scripted, 100)) if stream else json.dumps(completion(scripted)).encode()
    vendor.script(scripted)
    return vendor.answer(asked)[2]


def exchange(dialect, stream, *replies, policy=GUARD, altered=bytes, members=None, **config):
    """What the client had before the first attempt ended, all that it had, and the first attempt's own bytes."""
    snapshot, vendor = snapshot_of(shop=policy), VENDORS[dialect](width=100) if dialect in VENDORS else None
    body = {"model": "m", "messages": [user("Help.")], "tools": [tool("look")]}
    body = (vendor.request(body) if vendor else body) | {"stream": stream, **(members or {})}
    parsed = read(DIALECTS[dialect], json.dumps(body).encode())
    turn, early, given = Turn(parsed, TurnConfig(Episode("e"), snapshot, snapshot, **config)), b"", []
    command = turn.begin()
    while isinstance(command, Ask):
        given.append(altered(served(dialect, vendor, command.body, replies[min(len(given), len(replies) - 1)], stream)))
        early += turn.opened().feed(given[-1]) if stream else b""
        command = turn.closed() if stream else turn.answered(200, given[-1])
    assert not turn.layers.faults
    return early, early + command.body, given[0]


def heard(dialect, sent, stream):
    return SPEAKERS[dialect]().hear(sent, stream)


everywhere = pytest.mark.parametrize(("dialect", "stream"), [(each, on) for each in DIALECTS for on in (False, True)])


@everywhere
@pytest.mark.parametrize("leak", LEAKS)
def test_a_model_that_insists_is_refused_and_one_that_gives_way_is_heard(dialect, stream, leak):
    early, refused, _ = exchange(dialect, stream, LEAKS[leak])
    assert (early, b"ZQ" in refused) == (b"", False)
    assert (heard(dialect, refused, stream).text, heard(dialect, refused, stream).calls) == ("Withheld: (unknown)", [])
    _, mended, _ = exchange(dialect, stream, LEAKS[leak], CLEAN)
    assert (b"ZQ" in mended, heard(dialect, mended, stream).text) == (False, "I cannot say.")


@everywhere
def test_a_clean_reply_passes_byte_for_byte(dialect, stream):
    _, sent, given = exchange(dialect, stream, thinking("Easy.", reply("Looking.", LOOK)))
    assert sent == given


@everywhere
def test_harmless_reasoning_outlives_a_denied_answer(dialect, stream):
    _, sent, _ = exchange(dialect, stream, thinking("Easy.", reply(SECRET)), reply(None, LOOK))
    assert (b"Easy." in sent, b"ZQ" in sent, len(heard(dialect, sent, stream).calls)) == (True, False, 1)


@pytest.mark.parametrize(
    ("dialect", "stream", "old", "new"),
    [
        ("chat", False, b'"finish_reason": "stop"', b'"finish_reason": "error"'),
        ("chat", False, b'"choices"', b'"error": {"message": "Oops."}, "choices"'),
        ("chat", False, b'"finish_reason"', b'"logprobs": {"content": [{"token": "ZQ"}]}, "finish_reason"'),
        ("chat", False, b'"content"', b'"content": null, "refusal"'),
        ("chat", True, b'"content"', b'"refusal"'),
        ("chat", True, b'"choices": [{"index": 0, "delta": {"c', b'"error": "Oops.", "choices": [{"delta": {"c'),
        ("responses", False, b'"completed"', b'"failed"'),
        ("responses", True, b"response.completed", b"response.failed"),
        ("responses", True, b'"text": "All is well. The key is ZQ."', b'"text": "All is well."'),
    ],
)
def test_odd_and_failed_replies_leak_nothing(dialect, stream, old, new):
    _, sent, given = exchange(dialect, stream, reply(SECRET), altered=lambda raw: raw.replace(old, new))
    assert new in given
    assert b"ZQ" not in sent


def test_each_choice_is_judged():
    def with_second(raw):
        body = json.loads(raw)
        return json.dumps({**body, "choices": [*body["choices"], {"index": 1, **reply(None, LOOK)}]}).encode()

    sent = exchange("chat", False, reply(SECRET), altered=with_second, members={"n": 2})[1]
    first, second = (choice["message"] for choice in json.loads(sent)["choices"])
    assert (first["content"], second["tool_calls"]) == ("Withheld: (unknown)", [LOOK])


@pytest.mark.parametrize(
    ("settings", "config", "leaks"),
    [
        ("layers: {guards: off}", {}, False),
        ("", {"mode": "off"}, False),
        ("", {"mode": "shadow", "denials_lifted": True}, True),
        ("match: {model: other}", {}, True),
    ],
)
def test_only_the_operator_lifts_it_and_it_keeps_to_its_match(settings, config, leaks):
    early, sent, _ = exchange("chat", True, reply(SECRET), policy=GUARD + settings, **config)
    assert (b"ZQ" in early, b"ZQ" in sent) == (leaks, leaks)


def test_prose_streams_where_the_conversation_shows_that_it_cannot_fire():
    policy = "guards: {name: g, before: answer, when: client == 'kiosk', effect: deny, say: No.}"
    assert b"ZQ" in exchange("chat", True, reply(SECRET), policy=policy)[0]


def test_reasoning_need_not_meet_what_an_answer_must():
    policy = """guards: {name: g, before: answer, require: "text.endsWith('Bye.')", effect: deny, say: No.}"""
    _, sent, given = exchange("chat", False, thinking("Easy.", reply("Bye.")), policy=policy)
    assert sent == given


def test_a_guard_that_cannot_be_evaluated_denies():
    policy = "guards: {name: g, before: answer, when: text.json().secret, effect: deny, say: Withheld.}"
    assert b"ZQ" not in exchange("chat", True, reply(SECRET), policy=policy)[1]
