import pytest

from terret.offline.authoring.dead_rules import dead_rules
from tests.support.policies import snapshot_of


def warnings(text):
    return " ".join(problem.message for problem in dead_rules(snapshot_of(shop=text).policies[0]))


def guard(**conditions):
    written = "".join(f', {key}: "{value}"' for key, value in conditions.items())
    return f"let: {{big: args.n > 100}}\nguards: [{{name: g, tool: pay, effect: retry, say: No.{written}}}]"


@pytest.mark.parametrize(
    ("conditions", "verdict"),
    [
        ({"when": "big && args.n < 5"}, "can never fire"),
        ({"when": "args.a == 'x' && args.a in ['y', 'z']"}, "can never fire"),
        ({"when": "tool == 'refund'"}, "can never fire"),
        ({"when": "big", "require": "50 < args.n"}, "can never fire"),
        ({"require": "size(args.items) >= 0"}, "can never fire"),
        ({"require": "args.id.matches('[0-9]*')"}, "can never fire"),
        ({"when": "args.a != 'x' || args.a != 'y'"}, "always fires"),
        ({"require": "confirmed() && !confirmed()"}, "always fires"),
        ({"when": "1 < 2"}, "always fires"),
    ],
)
def test_a_guard_whose_conditions_decide_nothing_is_reported(conditions, verdict):
    assert warnings(guard(**conditions)) == f"The guard `g` {verdict}."


@pytest.mark.parametrize(
    "conditions",
    [
        {},
        {"when": "args.n > 1 && args.n < 2"},
        {"when": "args.a > 'a' && args.a < 'b'"},
        {"when": "args.a != 'x' && args.a != 'y'"},
        {"when": "args.a == 'x' && args.a == 1"},
        {"when": "args.a == null && args.b != null"},
        {"require": "args.id.matches('^[0-9]*$')"},
        {"when": "big", "require": "args.n > 500"},
    ],
)
def test_a_guard_that_may_go_either_way_is_not(conditions):
    assert warnings(guard(**conditions)) == ""


@pytest.mark.parametrize(
    ("first", "hidden"),
    [("say: Go.", True), ("when: size(history) > 1, say: Go.", True), ("when: size(history) > 9, say: Go.", False),
     ("say: '{{ history.last().text }}'", False)],
)  # fmt: skip
def test_a_steering_rule_behind_a_wider_one_is_reported(first, hidden):
    said = warnings(f"steering: [{{name: a, {first}}}, {{name: b, when: size(history) > 5, say: Stop.}}]")
    assert said == hidden * "The steering rule `b` can never fire: `a` always fits before it."


@pytest.mark.parametrize("limit", ["only: []", "narrow: {go: {to: {values: []}}}"])
def test_a_steering_rule_that_allows_nothing_is_reported_and_hides_no_other(limit):
    said = warnings(f"steering: [{{name: a, {limit}}}, {{name: b, say: Stop.}}]")
    assert said == "The steering rule `a` can never fire: it allows no tool, or no value."


def test_check_warns_and_does_not_fail(project):
    project.save("policies/shop.yaml", "version: 1\nregulation: {notes: [{name: n, when: 'false', say: Hm.}]}")
    assert "shop.yaml:2: The note `n` can never fire." in project.run("check")
