"""A long request that repeats its conversation's bytes reads as it would on its own."""

import json

import pytest

from terret.core.jsontext import JsonError
from terret.dialects import parsing
from terret.dialects.chat import CHAT
from terret.dialects.parsing import Histories, read
from terret.dialects.prefix_cache import SHORTEST

HISTORY = json.dumps([{"role": "user", "content": "x" * SHORTEST}, {"role": "assistant", "content": "y"}]).encode()
OPEN = HISTORY[:-1]
MORE = b', {"role": "user", "content": "go on"}]'
PLAIN = b'{"model": "m", "messages": %b, "stream": false}' % HISTORY


def after(first, owner=""):
    histories = Histories()
    histories.keep(histories.read(CHAT, first, owner), owner)
    return histories


def view(found):
    document, request = found.document, found.request
    fields = [(name, bytes(raw)) for name, raw in document.fields.items()]
    messages = [entry.message for entry in request.transcript.entries]
    return fields, list(map(bytes, document.parts)), messages, request.model, request.stream


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (PLAIN, PLAIN),
        (PLAIN, b'{"model": "m", "messages": %b%b, "stream": true, "model": "n"}' % (OPEN, MORE)),
        (PLAIN, b'{"model": "m", "messages": %b\n , {"role": "user", "content": "\\ud800"} ] }' % OPEN),
        (PLAIN, b'{"model": "m", "messages": %b%b, "x": NaN}' % (OPEN, MORE)),
        (PLAIN, b'{"model": "m", "messages": %b, "messages": [{"role": "user", "content": "other"}]}' % HISTORY),
        (PLAIN, PLAIN.replace(b"xxx", b"xzx", 1)),
        (
            b'{"copy": %b, "messages": %b}' % (HISTORY, HISTORY),
            b'{"copy": %b%b, "messages": %b}' % (OPEN, MORE, HISTORY),
        ),
        (b'{"messages": %b, 1]}' % OPEN, b'{"messages": %b, 12]}' % OPEN),
    ],
    ids=["same", "longer", "surrogate", "nan", "key twice", "rewritten", "a copy grows", "a number grows"],
)
def test_it_reads_as_it_would_on_its_own(first, second):
    assert view(after(first).read(CHAT, second)) == view(read(CHAT, second))


@pytest.mark.parametrize("rest", [b"", b",]}", b"]", b"]}x", b",%b]}" % (b"[" * 300 + b"]" * 300)])
def test_a_broken_rest_is_refused(rest):
    with pytest.raises(JsonError):
        after(PLAIN).read(CHAT, b'{"model": "m", "messages": ' + OPEN + rest)


def test_only_its_owner_is_spared_the_scan(monkeypatch):
    histories, scanned, members = after(PLAIN, "ours"), [], parsing.members
    monkeypatch.setattr(parsing, "members", lambda body: scanned.append(body) or members(body))
    longer = b'{"model": "m", "messages": %b%b}' % (OPEN, MORE)
    histories.read(CHAT, longer, "theirs")
    assert len(scanned) == 1
    assert len(histories.read(CHAT, longer, "ours").document.parts) == 3
    assert len(scanned) == 1
