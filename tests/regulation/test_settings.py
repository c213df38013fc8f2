import pytest

from terret.core.request import Request
from terret.layers.regulation import regulation_notes, signs
from terret.policy.problems import PolicyError
from terret.policy.snapshot import Snapshot
from tests.regulation.histories import each, history, new_notes, notes_on
from tests.regulation.loops import READ, REFUNDS
from tests.support.chat import context_of

TOTAL = """
  notes:
    - name: total
      tool: cart
      when: size(result.items) > 1
      say: The total is {{ sum(result.items.map(i, i.price)) }}.
"""


def rules_of(section):
    return Snapshot.of({"own": f"version: 1\nregulation:{section}"}).select(Request(), {})


def steps(count):
    return history("Go.", *(("read", {"n": n}, f"{n:0>400}") for n in range(count)))


def test_thresholds_and_wording_can_be_set():
    rules = rules_of(
        " {thresholds: {repeat: 2, hints: 0}}\nwording: {loop.directive: '{seen}', loop.repeat: 'Enough {tools}!'}"
    )
    assert [note.text for note in notes_on(history("Go.", READ, READ), rules)] == ["Enough read_file!"]


def test_a_tool_that_may_be_polled_is_never_a_loop_unless_it_fails():
    rules = rules_of(" {polling: 'read_*'}")
    assert notes_on(history("Go.", *[READ] * 40), rules) == ()
    assert new_notes(history("Go.", *[("read_file", {}, "Error: no")] * 4), rules)


def test_a_policy_says_what_is_an_error():
    messages = each("Go.", "sql", "q", "abcd", "ORA-00942")
    assert not new_notes(messages)
    assert new_notes(messages, rules_of(" {outcomes: [{pattern: '^ORA-', counts_as: error}]}"))


def test_a_policy_says_what_is_empty():
    messages = each("Go.", "kb", "about", REFUNDS, {"n": 0})
    assert not new_notes(messages)
    assert new_notes(messages, rules_of(" {outcomes: [{when: result.n == 0, counts_as: empty}]}"))


def test_a_policy_overrules_what_looks_like_an_error():
    messages = each("Go.", "last_log_line", "of", "abcde", "Error: disk full")
    assert new_notes(messages)
    assert not new_notes(messages, rules_of(" {outcomes: [{tool: last_log_line, counts_as: good}]}"))


def test_a_known_error_gets_the_first_remedy_that_fits():
    rules = rules_of("""
  remedies:
    - {name: locked, pattern: is locked, say: 'Unlock {{ args.id }} first.'}
    - {name: other, tool: save, say: Ask the user.}
""")
    outcomes = ["Error: 7 is locked", "Error: full", "Saved."]
    notes = notes_on(history("Go.", *(("save", {"id": 7}, outcome) for outcome in outcomes)), rules)
    assert [(note.at, note.kind, note.text) for note in notes] == [
        (2, "remedy", "[Note] Unlock 7 first."),
        (4, "remedy", "[Note] Ask the user."),
    ]


def test_a_note_is_computed_from_a_good_result():
    (note,) = notes_on(history("Go.", ("cart", {}, {"items": [{"price": 30}, {"price": 12}]})), rules_of(TOTAL))
    assert (note.kind, note.rule, note.result, note.text) == ("computed", "total", 0, "[Note] The total is 42.")


@pytest.mark.parametrize(
    "outcome", ["not JSON", {"items": [{"price": 1}, {}]}, {"items": [{"price": 1}] * 2, "error": "stale"}]
)
def test_a_note_that_may_be_wrong_is_left_out(outcome):
    assert notes_on(history("Go.", ("cart", {}, outcome)), rules_of(TOTAL)) == ()


def test_a_step_budget_warns_once_and_then_says_that_it_is_spent():
    notes = notes_on(steps(11), rules_of(" {budget: {steps: 10}}"))
    assert [(note.at // 2, note.text[:6]) for note in notes] == [(8, "[Note]"), (10, "[Stop]"), (11, "[Stop]")]
    assert "8 of your 10 steps" in notes[0].text


def test_even_a_small_budget_warns_before_its_end():
    assert "2 of your 3" in notes_on(steps(2), rules_of(" {budget: {steps: 3}}"))[0].text


def test_a_token_budget_follows_the_length_of_the_history():
    context = context_of({"messages": steps(8)}, rules_of(" {budget: {tokens: 1000}}"))
    assert [(note.at, note.rule) for note in regulation_notes(context)] == [(16, "tokens")]
    assert signs(context).token_budget == pytest.approx(0.82, abs=0.01)


@pytest.mark.parametrize(
    "section", [" {thresholds: {repeat: 1}}", " {poling: [a]}", " {notes: [{name: a, say: '{{ reslt }}'}]}"]
)
def test_a_mistake_is_refused_with_its_line(section):
    with pytest.raises(PolicyError) as caught:
        rules_of(section)
    assert caught.value.problems[0].line == 2
