import subprocess
import sys
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from terret.control.controllers import ALWAYS_CHECK, RULES
from terret.control.decide import decide
from terret.control.features import features_of
from terret.control.masks import allowed_actions
from terret.control.situation import Situation
from terret.core.decisions import Decision
from terret.core.findings import CUT_OFF, Finding, Signs
from terret.core.messages import Call, Draft, Usage
from terret.core.record import Attempt
from terret.core.request import Request
from tests.support.chat import assistant, request_of, step, user

CALL, PROSE = Draft(calls=(Call("1", "refund", '{"amount": 5}'),)), Draft("Done.")
INVALID = Finding("realization", "schema", "retry", "")
TRUNCATED = Finding("realization", CUT_OFF, "retry", "")
DENIED = Finding("guards", "guard", "deny", "", rule="limit")
FLAGGED = Finding("guards", "guard", "retry", "")
DOUBTED = Finding("guards", "guard", "check", "")
ONCE = Finding("regulation", "repeat", "retry", "", once=True)


def attempt(action, draft=CALL, findings=()):
    return Attempt(draft, draft, (), findings, Decision(action, ()), Usage())


class Last:
    name = "last"

    def choose(self, features, allowed):
        return allowed[-1]


@settings(derandomize=True, max_examples=120, deadline=None)
@given(
    drafts=st.lists(
        st.tuples(
            st.sampled_from([CALL, PROSE]),
            st.lists(st.sampled_from([INVALID, TRUNCATED, DENIED, FLAGGED, DOUBTED]), max_size=3).map(tuple),
            st.floats(0, 1, exclude_max=True),
        ),
        min_size=4,
        max_size=4,
    ),
    budget=st.integers(0, 3),
    holds=st.booleans(),
    controller=st.sampled_from([RULES, ALWAYS_CHECK, Last()]),
    explore=st.sampled_from([0, 0.25, 1]),
)
def test_no_controller_or_draw_skips_a_guard_or_passes_the_budget(drafts, budget, holds, controller, explore):
    earlier = ()
    for draft, findings, draw in drafts:
        situation = Situation(Request(), draft, findings, earlier, budget, holds_prose=holds)
        decision = decide(situation, controller, explore=explore, draw=draw)
        if decision.action == "call":
            break
        assert decision.action in decision.allowed
        assert findings if decision.action == "retry" else draft.calls or holds
        earlier += (attempt(decision.action, draft, findings),)
    assert decision.action == "call"
    assert len(earlier) <= budget
    assert (not decision.allowed) == (DENIED in findings or TRUNCATED in findings)
    if len(earlier) < budget:
        checked = any(before.decision.action == "check" for before in earlier)
        assert set(findings) <= ({DOUBTED} if checked else set())


@pytest.mark.parametrize(
    ("draft", "findings", "earlier", "holds", "allowed", "by_rule", "by_always_check"),
    [
        (CALL, (), (), False, ("call", "check"), "call", "check"),
        (CALL, (), (attempt("check"),), False, ("call", "check"), "call", "call"),
        (CALL, (), (attempt("retry"),), False, ("call", "check"), "call", "check"),
        (CALL, (INVALID,), (), False, ("retry",), "retry", "retry"),
        (CALL, (DENIED, DOUBTED), (), False, ("retry", "check"), "retry", "retry"),
        (CALL, (DOUBTED,), (), False, ("retry", "check"), "check", "check"),
        (CALL, (DOUBTED,), (attempt("retry"),), False, ("retry", "check"), "check", "check"),
        (CALL, (DOUBTED,), (attempt("check"),), False, ("call", "check"), "call", "call"),
        (CALL, (ONCE,), (attempt("retry", findings=(ONCE,)),), False, ("call", "check"), "call", "check"),
        (PROSE, (), (), False, ("call",), "call", "call"),
        (PROSE, (), (), True, ("call", "check"), "call", "check"),
        (PROSE, (DOUBTED,), (), False, ("retry",), "retry", "retry"),
    ],
)
def test_masks_and_fixed_controllers(draft, findings, earlier, holds, allowed, by_rule, by_always_check):
    situation = Situation(Request(), draft, findings, earlier, holds_prose=holds)
    assert allowed_actions(situation) == allowed
    assert decide(situation, RULES, explore=0, draw=0).action == by_rule
    assert decide(situation, ALWAYS_CHECK, explore=0, draw=0).action == by_always_check


@pytest.mark.parametrize("explore", [0, 0.25, 1])
def test_the_logged_probability_is_how_often_the_action_is_taken(explore):
    decisions = [decide(Situation(Request(), CALL), RULES, explore=explore, draw=(n + 0.5) / 400) for n in range(400)]
    counts = Counter(decision.action for decision in decisions)
    assert counts["check"] == 200 * explore
    assert all(decision.probability == counts[decision.action] / 400 for decision in decisions)


def test_an_advisor_is_recorded_and_not_obeyed():
    decision = decide(Situation(Request(), CALL), RULES, explore=0, draw=0, advisor=ALWAYS_CHECK)
    assert (decision.action, decision.advice, decision.controller) == ("call", "check", "rules")


def test_features_name_the_state_and_leave_out_zeros():
    request = request_of({"messages": [user("Hi"), *step("refund", '{"amount": 5}', "Error")]})
    before = attempt("check", Draft(calls=(Call("0", "refund", '{"amount": 6}'),)))
    assert features_of(Situation(request, CALL, (DENIED,), (before,), 2, Signs(1, 1, 1), "compacted")) == {
        **dict.fromkeys(["turn", "errors", "error_streak", "segment:compacted", "model:m", "user_turns"], 1),
        **dict.fromkeys(["after:refund", "tool_uses", "same_call", "tool:refund"], 1),
        **dict.fromkeys(["objections", "finding:guard", "rule:limit", "checks", "changed", "last:check"], 1),
        "attempt_budget": 0.5,
    }


@pytest.mark.parametrize("sent", ["Observation: 3 rows", "<system-reminder>Go on.</system-reminder>"])
def test_a_clients_message_is_a_user_turn_as_controller_files_expect_and_has_features_of_its_own(sent):
    request = request_of({"messages": [user("Hi"), assistant("Action: count"), user(sent)]})
    features = features_of(Situation(request, PROSE))
    assert [features[name] for name in ("user_turns", "after_user", "client_turns", "after_client")] == [2, 1, 1, 1]


def test_a_call_that_is_only_respelled_has_not_changed():
    before = attempt("check", Draft(calls=(Call("0", "refund", '{"amount":5}'),)))
    assert "changed" not in features_of(Situation(Request(), CALL, earlier=(before,)))


def test_features_stay_small_whatever_the_model_writes():
    draft = Draft(calls=tuple(Call("", f"{n}{'x' * 5000}", "{}") for n in range(500)))
    assert len(str(features_of(Situation(Request(), draft)))) < 1000


def test_fixed_controllers_do_not_import_numpy():
    code = "import sys, terret.control.decide, terret.control.learned; sys.exit('numpy' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
