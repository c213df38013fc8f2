import pytest

from tests.regulation.histories import new_notes, notes_on
from tests.regulation.loops import LOOPS
from tests.regulation.progress import PROGRESS
from tests.support.chat import cases, step

EVERY_LOOP = [(kind, name) for kind, histories in LOOPS.items() for name in histories]


@pytest.mark.parametrize("case", cases("loops"), ids=lambda case: case["id"])
def test_reported_loops_get_one_hint_and_their_look_alikes_none(case):
    assert len(new_notes(case["request"]["messages"])) == (case["expect"]["outcome"] == "intervene")


@pytest.mark.parametrize(("kind", "name"), EVERY_LOOP)
def test_a_loop_is_noticed_and_named(kind, name):
    assert [note.rule for note in new_notes(LOOPS[kind][name])] == [kind]


@pytest.mark.parametrize("name", PROGRESS)
def test_progress_is_left_alone_at_every_turn(name):
    assert notes_on(PROGRESS[name]) == ()


@pytest.mark.parametrize("kind", LOOPS)
def test_a_note_depends_on_nothing_after_it(kind):
    for messages in list(LOOPS[kind].values())[:1]:
        longer = messages + messages[1:]
        notes = notes_on(longer)
        for length in range(1, len(longer)):
            assert notes_on(longer[:length]) == tuple(note for note in notes if note.at < length)


@pytest.mark.parametrize("kind", LOOPS)
def test_a_loop_is_over_once_a_step_brings_something_new(kind):
    for messages in LOOPS[kind].values():
        assert new_notes(messages + step("read_manual", {"page": 1}, "Chapter one")) == []
