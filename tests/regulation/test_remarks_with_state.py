import pytest
from msgspec.structs import replace

from terret.core.messages import Call, Message, Result
from terret.core.transcript import Transcript
from terret.layers.regulation import regulation_notes
from terret.policy.problems import PolicyError
from tests.support.chat import step, user
from tests.support.policies import context_under, snapshot_of

SPENDING = r"""
facts:
  budget: {said_by: user, value: "int(text.capture(r'budget is (\\d+)'))"}
  spent: {from: pay, value: previous.orValue(0) + args.amount}
let: {left: facts.budget - facts.spent}
regulation:
  notes: [{name: left, tool: pay, say: "{{ left }} left after {{ size(history) }}."}]
  remedies: [{name: again, when: "text.startsWith('Error') && called('pay')", say: "{{ facts.spent }} is paid."}]
"""
HISTORY = [
    user("My budget is 100."),
    *step("pay", {"amount": 30}, "ok"),
    *step("pay", {"amount": 99}, "Error: declined"),
    user("My budget is 200."),
    *step("pay", {"amount": 5}, "ok"),
]


def test_a_remark_sees_the_history_up_to_its_own_step_however_much_follows():
    whole = regulation_notes(context_under(SPENDING, HISTORY))
    expected = ["70 left after 1.", "30 is paid.", "165 left after 3."]
    assert all(text in note.text for text, note in zip(expected, whole, strict=True))
    for length in range(1, len(HISTORY)):
        early = regulation_notes(context_under(SPENDING, HISTORY[:length]))
        assert list(early) == [note for note in whole if note.at < length]


def test_parallel_results_in_one_entry_are_read_one_by_one():
    calls = tuple(Call(name, "pay", '{"amount": 10}') for name in "ab")
    results = tuple(Result(name, "ok") for name in "ab")
    messages = Message("user", "My budget is 50."), Message("assistant", calls=calls), Message("user", results=results)
    context = context_under(SPENDING)
    first, second = regulation_notes(
        replace(context, request=replace(context.request, transcript=Transcript(messages)))
    )
    assert "40 left after 1." in first.text
    assert "30 left after 2." in second.text


def test_a_remark_reads_the_facts_of_its_own_file():
    other = "facts: {spent: {from: pay, value: '0'}}\nregulation: {notes: [{name: n, say: 'Mine: {{ facts.spent }}'}]}"
    first, second = regulation_notes(context_under(snapshot_of(a=other, b=SPENDING), HISTORY[:3]))
    assert "Mine: 0" in first.text
    assert "70 left" in second.text


@pytest.mark.parametrize("value", ["now", "calls", "headers['x-role']", "hour"])
def test_a_remark_cannot_read_what_changes_from_turn_to_turn(value):
    notes = f'regulation: {{notes: [{{name: n, say: "{{{{ {value} }}}}"}}]}}'
    with pytest.raises(PolicyError, match="A note or a remedy cannot use"):
        snapshot_of(shop=f"headers: x-role\nlet: {{hour: now.getHours()}}\n{notes}")
