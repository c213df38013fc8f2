import base64
import json
import random

from msgspec.structs import replace

from terret.core.edits import Note, Retool, SystemNote
from terret.core.findings import Finding, Repair
from terret.core.messages import Call, Draft
from terret.core.record import Episode, Pin
from terret.core.tools import Tool, Toolset
from terret.core.transcript import Transcript
from terret.store.episodes import StoredEdit
from terret.store.feedback import Feedback
from tests.support.chat import assistant, step, system, tool, user
from tests.support.records import attempt, record, records

TALK = [system("Be brief."), user("Refund order 7."), *step("refund", {"order": 7}, "done"), assistant("Refunded.")]


def long_talk(steps):
    return [user("go"), *(message for n in range(steps) for message in step("read", {"n": n}, f"{n} " + "text " * 100))]


def test_a_turn_comes_back_with_all_that_was_recorded(serve, store):
    bad, good = Draft("", (Call("1", "refund", "{'a': 1}"),), "calls"), Draft("", (Call("1", "refund", "{}"),), "calls")
    attempts = (
        attempt(good, "retry", [Finding("guards", "guard", "retry", "No.", 0, "limit")], [Repair("json", "", 0)], bad),
        attempt(good),
    )
    edits = (SystemNote("Cents.", "contract", "desk"), Note(1, "Look first.", "skills", "skill", "refunds"))
    edits += (Retool(Toolset([Tool("refund", "In cents.")]), "contract"),)
    settings = {"attempts": attempts, "edits": edits, "released": good, "ending": "mended", "seconds": 1.5}
    sent = record(Episode("e", task="t", held_out=False), TALK[:2], TALK[2], {"tools": [tool("refund")]}, **settings)
    serve([sent])

    episode = store.episode("e")
    (turn,) = episode.turns
    assert (episode.task, episode.held_out, episode.reward) == ("t", False, None)
    assert (turn.attempts, turn.released, turn.ending, turn.seconds) == (attempts, good, "mended", 1.5)
    assert (turn.time, turn.model, turn.snapshot, turn.policies) == (sent.time, "m", "abc", ("desk",))
    assert turn.edits[1] == StoredEdit("skills", "skill", "refunds", "Look first.", 1)
    assert "In cents." in turn.edits[2].text
    assert list(json.loads(turn.body()).items()) == list(json.loads(sent.document.body).items())


def test_odd_text_and_numbers_survive(serve, store):
    odd = "nul \0 surrogate \ud83d emoji 🐎 ' % ? :x"
    sent = record(Episode(odd * 20, odd, odd), [user(odd)], assistant(odd), {"seed": 2**80, "model": odd})
    serve([sent])
    (turn,) = store.episode(odd * 20, odd).turns
    assert json.loads(turn.body()) == json.loads(sent.document.body)
    assert turn.released.text == odd
    assert store.episode(odd * 20 + "x", odd) is None


def test_every_turn_has_its_own_history_however_the_client_rewrites_it(replica, store):
    chance, history, sent = random.Random(1), [], []
    recorders = [replica(), replica()]
    for n in range(60):
        history = [*history[: chance.choice([None, None, chance.randint(0, len(history))])], user(f"m{n}")]
        sent.append(record(Episode("e", segment=chance.randint(0, 1)), history, assistant("ok"), {"seed": n // 7}))
        chance.choice(recorders).add(sent[-1])
        if n % 20 == 0:
            assert recorders[0].flush()
    assert all(recorder.flush() for recorder in recorders)
    assert [json.loads(turn.body()) for turn in store.episode("e").turns] == [json.loads(r.document.body) for r in sent]


def test_turns_that_alternate_between_replicas_are_one_conversation(replica, store, rows):
    recorders = [replica(), replica()]
    for n, sent in enumerate(records("e", long_talk(6))):
        recorders[n % 2].add(sent)
    assert all(recorder.flush() for recorder in recorders)
    episode = store.episode("e")
    assert rows("episodes") == len(episode.threads) == 1
    assert [turn.position for turn in episode.turns] == [1, 3, 5, 7, 9, 11]
    assert Transcript(episode.messages).turns == 6


def test_the_store_grows_with_the_new_messages(serve, everything):
    tools = {"tools": [tool("read", description="long " * 1000)]}
    serve(records("short", long_talk(25), tools))
    short = len(everything())
    serve(records("long", long_talk(100), tools))
    assert len(everything()) - short < 4 * short


def test_an_image_is_stored_once_whatever_message_it_is_in(serve, store, everything):
    data = base64.b64encode(random.Random(0).randbytes(30_000)).decode()
    image = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{data}"}}
    sent = [record(name, [user([{"type": "text", "text": name}, image])], assistant("A cat.")) for name in "ab"]
    serve(sent)
    assert everything().count(data.encode()) == 1
    assert json.loads(store.episode("b").turns[0].body()) == json.loads(sent[1].document.body)


def test_an_episode_is_read_with_its_segments_and_subagents(serve, store):
    compacted = Episode("main", segment=1, segment_kind="compacted")
    serve(
        [
            *records("main", TALK),
            record(compacted, [user("Summary so far.")], assistant("Going on.")),
            record(Episode("helper", parent="main", segment_kind="subagent"), [user("Search.")], assistant("Found.")),
            record(Episode("fork", parent="main"), [user("Other.")], assistant("Yes.")),
        ]
    )
    store.feedback(Feedback("main", 1))
    (whole,) = store.episodes(rewarded=True)
    assert [episode.name for episode in whole.family()] == ["main", "helper"]
    assert [len(thread.turns) for thread in whole.threads] == [2, 1]
    assert whole.messages[-1].text == "Refunded."
    assert [episode.name for episode in store.episodes()] == ["main", "fork"]
    (lean,) = store.episodes(rewarded=True, requests=False)
    assert [(t.attempts, t.segment, t.history) for t in lean.turns] == [
        (t.attempts, t.segment, ()) for t in whole.turns
    ]


def test_owners_do_not_share_an_episode_by_its_name(serve, store):
    serve([record(Episode("e", owner), [user(owner)], assistant("Hi.")) for owner in ("ann", "bob")])
    store.feedback(Feedback("e", 1, "bob"))
    assert (store.episode("e", "ann").reward, store.episode("e", "ann").messages[0].text) == (None, "ann")
    assert store.episode("e") is None
    assert [episode.reward for episode in store.episodes(owner="bob")] == [1]


def test_feedback_may_come_first_and_the_last_one_wins(replica, store):
    recorder = replica()
    recorder.feedback(Feedback("e", 0, task="from feedback", outcome="lost", progress=(0.1,)))
    recorder.add(record(Episode("e", task="from header"), TALK[:2], TALK[2]))
    assert recorder.flush()
    for _ in range(2):
        recorder.feedback(Feedback("e", 0.5, outcome="won"))
    episode = store.episode("e")
    assert (episode.reward, episode.task, episode.outcome, episode.progress) == (0.5, "from feedback", "won", ())
    assert len(episode.turns) == 1


def test_the_first_pin_wins_across_replicas_and_a_stored_snapshot_is_not_fetched(replica):
    first, second, episode = replica(), replica(), Episode("e", task="t", held_out=True)
    first.put_pin("k", episode, Pin("one", 3), lambda: b"{}")
    first.put_pin("k", episode, Pin("one", 4), lambda: b"{}")
    assert first.flush()
    second.put_pin("k", replace(episode, held_out=False), Pin("two"), lambda: b"[]")
    second.put_pin("later", episode, Pin("one", 9), lambda: 1 / 0, prompt=False)
    assert second.flush()
    assert second.find_pin(["unknown", "k", "later"]) == ("k", episode, Pin("one", 3))
    assert first.find_pin(["later", "k"]).pin.joined == 9
    assert (second.snapshot("one"), second.snapshot("none"), second.find_pin(["unknown"])) == (b"{}", None, None)


def test_an_edit_that_turns_repeat_comes_back_with_each(serve, store):
    said = ["Cents.", "Cents.", "Euros.", "Cents."]
    serve([record(Episode("e"), TALK[:2], TALK[2], edits=(SystemNote(text, "contract", "desk"),)) for text in said])
    assert [turn.edits[0].text for turn in store.episode("e").turns] == said
