import json
import stat
import time

import click
import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from terret.cli.store_options import storage_options, store_banner
from terret.core.edits import Note
from terret.core.errors import UserError
from terret.core.findings import Finding, Repair
from terret.core.media import SLICE
from terret.core.record import Episode, Pin
from terret.offline.opening import open_store
from terret.store.address import address_of
from terret.store.episodes import StoredEpisode, StoredTurn
from terret.store.feedback import Feedback
from terret.store.listing import Filter
from terret.store.options import StorageOptions
from terret.store.redaction import Redactor
from terret.store.retention import sweep
from tests.support.chat import assistant, call, result, tool, user
from tests.support.records import attempt, draft_from, record, records

BODY = "Zq7" * 14
DAY = 86400
SECRETS = [
    *(prefix + BODY for prefix in ("sk-", "sk-proj-", "sk-ant-api03-", "ghp_", "github_pat_", "xoxb-", "hf_", "AIza")),
    "AKIA" + "ZQ7Z" * 4,
    f"eyJhbGciOiJIUzI1NiJ9.eyJ{BODY}.{BODY}",
    f"Authorization: Bearer {BODY}",
    f"Authorization: Basic {BODY}==",
    f"x-api-key: {BODY}",
    json.dumps({"X-API-Key": BODY}),
    f"https://a.example:8443/x?api_key={BODY}&page=2&X-Amz-Signature={BODY}",
    f"postgresql://ann:{BODY}@db/x",
    json.dumps(f"https://ann:{BODY}@db/x").replace("/", "\\/"),
    f"\x1b[1;32msk-{BODY}\x1b[0m",
    f"next=key%3Dsk-{BODY}",
    f"AWS_SECRET_ACCESS_KEY={BODY[:40]}",
    f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n{BODY}==\n-----END RSA PRIVATE KEY-----",
]


def saying(text, name="e", **settings):
    """A turn that has the text in every place where a conversation is quoted."""
    answer = assistant(text, call("send", {"text": text}))
    tried = attempt(draft_from(answer), "call", [Finding("guards", "guard", "check", text, 0)], [Repair("type", text)])
    history = [user(text), answer, result(text)]
    extras = {"attempts": (tried,), "edits": (Note(0, text, "skills", "skill"),)}
    return record(name, history, answer, {"tools": [tool("send", description=text)]}, **extras, **settings)


@pytest.mark.parametrize("secret", SECRETS)
@pytest.mark.parametrize("before", ["", "KEY=", "line\n", "“", '"'])
def test_well_known_keys_are_found_wherever_they_stand(secret, before):
    text = before + secret + "\nafter"
    for value in (text, json.dumps({"nested": text})):
        redacted = json.loads(Redactor(StorageOptions()).keys(json.dumps(value).encode()))
        assert "zq7" not in redacted.lower()
        assert "[redacted]" in redacted and "after" in redacted


@pytest.mark.parametrize(
    "text",
    [
        *("task-management-system-overview", "call_5NUHKfu77eErzyKd2eLkgRnS", "https://a.example:8080/x@y"),
        *("Bearer token", "https://a.example/?page_token=0123456789&key=A1", "x-api-key: $KEY"),
    ],
)
def test_ordinary_text_is_not_redacted(text):
    assert Redactor(StorageOptions()).text(text) == text


def test_a_key_is_found_across_the_slices_of_a_large_message():
    for offset in range(-50, 5, 3):
        assert b"Zq7" not in Redactor(StorageOptions()).keys(b" " * (SLICE + offset) + SECRETS[0].encode())


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.sampled_from([*SECRETS, *'\\"\n:@ é\ud83d', "Bearer ", "://", "ccess_key=", BODY]), max_size=6))
def test_redaction_leaves_json_readable(words):
    text = "".join(words)
    assert list(
        json.loads(Redactor(StorageOptions()).keys(json.dumps({"a": text, "b": json.dumps(text)}).encode()))
    ) == [
        "a",
        "b",
    ]


def test_keys_reach_no_table(serve, store, everything):
    cut_by_the_index = "x " * 240 + SECRETS[0]
    serve([saying(text, f"e{n}") for n, text in enumerate([*SECRETS, cut_by_the_index])])
    serve([record("body", [user("hi")], assistant("hi"), {"api_key": BODY})])
    store.feedback(Feedback("e0", 1, task=SECRETS[0], outcome=SECRETS[1]))
    assert b"zq7" not in everything().lower()
    assert store.episode("e0").messages[0].text == "[redacted]"


def test_patterns_redact_more_and_leave_the_structure(serve, store, everything):
    serve([saying("Card 4111 1111 1111 1111, ok")], patterns=(r"(\d{4} ){3}\d{4}", "user|call|mended"))
    assert b"4111 " not in everything()
    (turn,) = store.episode("e").turns
    assert (turn.history[0].role, turn.history[0].text) == ("user", "Card [redacted], ok")
    assert turn.attempts[0].decision.action == "call"


@pytest.mark.parametrize("pattern", ["(", "a*", "(?<=x)y"])
def test_a_bad_pattern_is_refused(pattern):
    with pytest.raises(UserError, match="--redact"):
        Redactor(StorageOptions(patterns=(pattern,)))


def test_verbatim_keeps_keys(serve, store):
    serve([saying(SECRETS[0])], content="verbatim")
    assert store.episode("e").messages[0].text == SECRETS[0]


def test_with_no_content_the_decisions_stay(serve, store, everything):
    sent = saying("my private words")
    serve([sent], content="none")
    assert b"private" not in everything()
    (turn,) = store.episode("e").turns
    assert (turn.attempts[0].decision, turn.released.calls[0].name) == (sent.attempts[0].decision, "send")
    assert sum(tally.acted for tally in store.interventions(["layer"])) == 3


def test_files_are_their_owners_alone_and_a_deleted_episode_leaves_them(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    folder = tmp_path / "terret"
    with open_store(None, create=True) as store:
        store.save([StoredEpisode("e", turns=(StoredTurn(released=draft_from(assistant("xylophone"))),))])
        assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}
        assert any(b"xylophone" in path.read_bytes() for path in folder.iterdir())
        assert store.delete("e")
        assert not any(b"xylophone" in path.read_bytes() for path in folder.iterdir())
    assert stat.S_IMODE(folder.stat().st_mode) == 0o700


def test_deletion_takes_subagents_and_spares_what_others_share(serve, store, everything):
    helper = Episode("helper", parent="gone", segment_kind="subagent")
    serve([saying("xylophone", "gone"), saying("zither", helper), saying("shared", "gone"), saying("shared", "kept")])
    assert store.delete("gone") and not store.delete("gone")
    assert b"xylophone" not in everything() and b"zither" not in everything()
    assert store.listing(Filter(text="xylophone")).episodes == ()
    assert store.episode("kept").messages[0].text == "shared"


def test_a_conversation_that_goes_on_after_its_deletion_is_whole(replica, store):
    first, second = records("e", [user("One."), assistant("1"), user("Two."), assistant("2")])
    recorder = replica()
    recorder.add(first)
    assert recorder.flush() and store.delete("e")
    recorder.add(second)
    assert recorder.flush()
    assert [message.text for message in store.episode("e").messages] == ["One.", "1", "Two.", "2"]


def test_only_old_episodes_with_no_reward_expire(replica, serve, store, database):
    old = time.time() - 15 * DAY
    helpers = [Episode(f"{name} helper", parent=name, segment_kind="subagent") for name in ("rewarded", "old")]
    serve([saying("a", name, time=old) for name in ("old", "rewarded", *helpers)] + [saying("b", "new")])
    store.feedback(Feedback("rewarded", 0))
    store.save([StoredEpisode("imported", imported=True, turns=(StoredTurn(time=old),))])
    recorder = replica()
    recorder.put_pin("k", Episode("old"), Pin("s"), lambda: b"{}")
    assert recorder.flush()
    list(sweep(database, StorageOptions(days=14), time.time()))
    kept = {summary.name for summary in store.listing(Filter()).episodes}
    assert kept == {"new", "rewarded", "rewarded helper", "imported"}
    assert recorder.find_pin(["k"]) and recorder.snapshot("s")


def test_the_oldest_go_first_when_the_size_is_passed(serve, store, database):
    now = time.time()
    serve([record(f"e{n}", [user(f"{n} " + "word " * 20_000)], assistant("ok"), time=now - 99 + n) for n in range(6)])
    list(sweep(database, StorageOptions(size=350_000), now))
    assert [episode.name for episode in store.episodes()] == ["e3", "e4", "e5"]


def test_the_options_and_the_banner_agree():
    @click.command()
    @storage_options
    def show(storage):
        click.echo(f"{storage.patterns} {store_banner(address_of('sqlite:////data/t.db'), storage)}")

    plain = CliRunner().invoke(show, env={"TERRET_REDACT": r"a b\d"}).output
    assert all(part in plain for part in (r"('a b\\d',)", "/data/t.db", "14 days or up to 1 GB", "--store none"))
    assert "kept up to 500 MB" in CliRunner().invoke(show, ["--keep-days", "0", "--keep-size", "500mb"]).output
    assert "is not a size" in CliRunner().invoke(show, ["--keep-size", "lots"]).output
