"""JSON keeps every value through a reading and a writing."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from terret.core.jsontext import JsonError, dumps, loads, members
from terret.core.lru import Lru

TEXT = st.text(st.characters(codec=None, categories=["L", "Cs", "Cc"]), max_size=4)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**80), 2**80) | st.floats() | TEXT,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXT, inner, max_size=3),
    max_leaves=8,
)


@settings(derandomize=True, deadline=None)
@given(st.dictionaries(TEXT, VALUES, max_size=3))
def test_any_object_survives_whole_and_in_pieces(value):
    text = json.dumps(value).encode()
    for written in (dumps(loads(text, exact=True)), dumps(members(text))):
        assert json.dumps(json.loads(written)) == json.dumps(json.loads(text))


@pytest.mark.parametrize("number", [b"0.12345678901234567890123", b"1E+999", b"-Infinity", b"1" * 400])
def test_a_number_that_a_float_would_alter_is_kept(number):
    assert dumps(loads(b"[%b]" % number, exact=True)) == b"[%b]" % number


@pytest.mark.parametrize("text", [b"", b"{", b"1" * 5000, b"1e" + b"9" * 30, b"[" * 100_000])
def test_every_failure_is_a_json_error(text):
    with pytest.raises(JsonError):
        loads(text, exact=True)


def test_a_cache_drops_what_was_least_recently_used_to_stay_in_its_weight():
    cache = Lru(10)
    for key in "abc":
        cache.get("a")
        cache.put(key, key.upper(), 4)
    cache.put("huge", "H", 11)
    assert [cache.get(key) for key in ("a", "b", "c", "huge")] == ["A", None, "C", None]
