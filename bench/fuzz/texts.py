"""The parsers of what models and their servers write, each on its own."""

import json
from contextlib import suppress
from random import Random

from bench.fuzz import mutation, seeds
from terret.core.jsontext import MAX_VALUES, check_size
from terret.core.messages import Draft
from terret.dialects.cumulative_arguments import restated_arguments
from terret.dialects.sse import EventReader
from terret.engine.commands import Send
from terret.engine.error_message import error_message
from terret.layers.realization.argument_text import values_in
from terret.layers.realization.lenient_json import UnreadableError, read_strict, read_whole, same
from terret.layers.realization.realize import realize
from terret.layers.realization.rescue import rescue
from terret.layers.realization.runaway import Runaway, runaway_at
from terret.layers.realization.scanner import Scanner
from terret.layers.realization.server_errors import complaint_in, overflow_in, refuses_tools
from terret.store.options import StorageOptions
from terret.store.redaction import Redactor
from tests.support import written
from tests.support.chat import context_of, user

_CONTEXT = context_of({"messages": [user("Save it.")], "tools": written.TOOLS})
_STREAMS = ['event: a\ndata: {"a": 1}\n\n: beat\n\ndata: [DONE]\n\n', "data:a\r\ndata: b\r\n\r\nid: 1\rdata: c\r\r"]
_KEY = "sk-proj-" + "Zq7x" * 12
_SECRETS = [f"Authorization: Bearer {_KEY}", "postgresql://me:hunter2@db/x", 'password="a\\"b" ana@example.com']


def lenient_json(random: Random) -> None:
    text = mutation.text(random, seeds.ARGUMENTS)
    with suppress(UnreadableError):
        values_in(text)
    try:
        value = read_strict(text)
    except UnreadableError:
        return
    assert same(read_whole(text), value), "strict JSON reads the same leniently"
    if isinstance(value, dict):
        whole = text.strip()
        with suppress(UnreadableError):
            raise AssertionError("a prefix is refused", values_in(whole[: random.randrange(1, len(whole))]))


def formats(random: Random) -> None:
    text = mutation.changed_text(random, random.choice(seeds.MARKUP), [*seeds.MARKUP, *seeds.PROSE])
    scanner, runaway = Scanner(_CONTEXT), Runaway()
    pieces = [text[cut] for cut in mutation.cuts(random, len(text))]
    cleared = [0, *map(scanner.feed, pieces)]
    assert cleared == sorted(cleared), "nothing cleared is taken back"
    assert any(map(runaway.feed, pieces)) == (runaway_at(text) is not None), "a runaway is one in any split"
    draft = Draft(text, finish=random.choice(("stop", "length")))
    assert rescue(draft, _CONTEXT).draft.text.startswith(text[: cleared[-1]]), "what was streamed stays prose"
    if not (realized := realize(draft, _CONTEXT)).findings and realized.draft.calls:
        again = realize(realized.draft, _CONTEXT)
        assert again.draft.calls == realized.draft.calls and not again.findings, "repair is idempotent"


def server_sent_events(random: Random) -> None:
    stream = mutation.data(random, _STREAMS)
    whole, split = EventReader(), EventReader()
    expected = [*whole.feed(stream), *whole.close()]
    events = [event for cut in mutation.cuts(random, len(stream)) for event in split.feed(stream[cut])] + split.close()
    assert b"".join(event.raw for event in events) == stream, "no byte is lost"
    assert [e.data for e in events if e.data] == [e.data for e in expected if e.data], "any split reads the same"


def complaints(random: Random) -> None:
    error = json.loads(json.dumps(random.choice(seeds.ERRORS)))
    error["error"]["message"] = mutation.changed_text(random, error["error"]["message"], seeds.MARKUP)
    error = mutation.tree(random, error) if random.random() < 0.3 else error
    refuses_tools(error)
    overflow_in(error)
    error_message(Send(mutation.data(random, [json.dumps(error)]), 400, streamed=random.random() < 0.3), {})
    realize(Draft(complaint=complaint_in(error)), _CONTEXT)


def cumulative_arguments(random: Random) -> None:
    text = mutation.text(random, seeds.ARGUMENTS)
    pieces = [text[: cut.stop] if random.random() < 0.7 else text[cut] for cut in mutation.cuts(random, len(text))]
    assert restated_arguments(pieces) in (None, *pieces[-1:]), "nothing is made up"


def json_size(random: Random) -> None:
    padding = mutation.text(random, seeds.ARGUMENTS) + ",[" * 50
    check_size(json.dumps([padding * (2 * MAX_VALUES // len(padding) + 1)]).encode())  # text is one value


def redaction(random: Random) -> None:
    redactor = Redactor(StorageOptions(patterns=(r"\w+@example\.com",)))
    before, after = (mutation.text(random, [*_SECRETS, *seeds.ARGUMENTS]) for _ in range(2))
    text = f"{before} {_KEY} {after}"
    document = json.dumps({"content": text, "arguments": json.dumps({"text": text})}).encode()
    clean = json.loads(redactor.matches_in(redactor.keys(document)))
    assert clean.keys() == {"content", "arguments"}, "the document keeps its shape"
    assert f" {_KEY} " not in json.dumps([clean, redactor.text(text)]), "the key is gone"
