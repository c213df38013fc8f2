import pytest

from terret.core.messages import Call, Draft, Message, Result
from terret.core.request import Request
from terret.core.tools import Toolset
from terret.core.transcript import Transcript
from terret.layers.context import LayerContext
from terret.layers.regulation import regulation_findings, regulation_notes, signs
from terret.policy.rules import Rules
from terret.policy.sections.regulation import Regulation
from tests.regulation.histories import each, history, new_notes, notes_on, talk
from tests.regulation.loops import LIST, PROMISE, READ, REFUNDS
from tests.support.chat import assistant, context_of, user

AGAIN = Call("c", "read_file", '{ "path": "a.py" }')
OTHER = Call("d", "read_file", '{"path": "b.py"}')


def findings(messages, *calls, text="", rules=None):
    return regulation_findings(Draft(text, calls), context_of({"messages": messages}, rules))


def context_with(*messages):
    rules = Rules()
    return LayerContext(Request(transcript=Transcript(messages)), rules, rules, Toolset())


def test_soft_hints_come_before_the_directive():
    notes = notes_on(history("Go.", *[READ] * 7))
    assert [(note.at, note.kind) for note in notes] == [
        (8, "loop-hint"),
        (10, "loop-hint"),
        (12, "loop-directive"),
        (14, "loop-directive"),
    ]
    assert "read_file 4 times" in notes[0].text
    assert not any("{" in note.text for note in notes)


def test_a_batch_gets_one_hint_inside_its_last_result():
    messages = history("Go.", *[[READ, LIST]] * 4)
    assert [(note.at, note.result) for note in notes_on(messages)] == [(len(messages) - 1, 0)]


def test_results_that_share_an_entry_get_the_hint_in_the_last():
    asking = Message("assistant", calls=(AGAIN, OTHER))
    answer = Message("tool", results=(Result("c", "1"), Result("d", "2")))
    assert [note.result for note in regulation_notes(context_with(*[asking, answer] * 4))] == [1]


def test_repeated_prose_gets_the_hint_on_the_user_message():
    assert [(note.at, note.result) for note in notes_on(talk("Go.", *[PROMISE, "Continue."] * 3))] == [(6, None)]


def test_progress_starts_the_escalation_again():
    messages = history("Go.", *[READ] * 7, *[LIST] * 4)
    assert [note.kind for note in new_notes(messages)] == ["loop-hint"]


def test_a_draft_is_held_only_after_the_directive():
    assert findings(history("Go.", *[READ] * 5), AGAIN) == []
    (finding,) = findings(history("Go.", *[READ] * 6), AGAIN)
    assert (finding.effect, finding.once, finding.call, finding.rule) == ("retry", True, 0, "repeat")


@pytest.mark.parametrize("calls", [(), (OTHER,), (AGAIN, OTHER)])
def test_a_draft_that_does_something_new_goes_free(calls):
    assert findings(history("Go.", *[READ] * 6), *calls) == []


def test_the_user_may_ask_for_the_looping_call_again():
    assert findings(history("Go.", *[READ] * 6, assistant("Stuck."), user("I changed it, look now.")), AGAIN) == []


def test_one_more_rewording_is_held_and_a_new_question_is_not():
    messages = each("Hm?", "search", "query", [*REFUNDS, "refund terms"], "[]")
    assert findings(messages, Call("c", "search", '{"query": "refund conditions"}'))
    assert not findings(messages, Call("c", "search", '{"query": "support phone number"}'))


def test_the_same_prose_is_held_after_the_directive():
    messages = talk("Go.", *[PROMISE, "Continue."] * 5)
    assert [finding.call for finding in findings(messages, text=PROMISE)] == [None]
    assert not findings(messages, AGAIN, text=PROMISE)


def test_the_hard_stop_denies_with_a_reply_for_the_person():
    (finding,) = findings(history("Go.", *[READ] * 6), AGAIN, rules=Rules(regulation=Regulation(hard_stop=True)))
    assert (finding.effect, finding.once) == ("deny", False)
    assert finding.reply.startswith("I have stopped")


def test_signs_count_what_has_happened():
    seen = signs(context_of({"messages": history("Go.", LIST, *[("run", {}, "Error: no")] * 4)}))
    assert (seen.steps, seen.errors, seen.error_streak, seen.empty_streak) == (5, 4, 4, 0)
    assert (seen.repeats, seen.loop) == (3, 1)


@pytest.mark.parametrize(("pictures", "hints"), [("aaaa", 1), ("abcd", 0)])
def test_screenshots_count_as_results(pictures, hints):
    turns = [
        (Message("assistant", calls=(AGAIN,)), Message("tool", results=(Result("c", "", media=p),))) for p in pictures
    ]
    assert len(regulation_notes(context_with(*(message for turn in turns for message in turn)))) == hints


def test_results_whose_calls_are_on_the_server_are_no_loop():
    turn = [Message("assistant", "ok"), Message("tool", results=(Result("gone", "ok"),))]
    assert regulation_notes(context_with(*turn * 8)) == ()


def test_lone_surrogates_and_deep_values_are_read_like_any_others():
    deep = '{"a":' * 300 + "1" + "}" * 300
    assert new_notes(history("\ud800 twice", *[("read", {"p": "\ud800"}, deep)] * 4))
    assert new_notes(history("Go.", *[("read", deep, "\udc00")] * 4))
