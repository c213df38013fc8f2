from random import Random
from xml.etree import ElementTree

import numpy as np
import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from terret.cli.main import main
from terret.control.controllers import ALWAYS_CHECK, RULES
from terret.control.learned import Learned, load_controller
from terret.core.decisions import Decision
from terret.core.errors import UserError
from terret.core.messages import Draft, Message, Usage
from terret.core.record import Attempt
from terret.offline.opening import open_store
from terret.offline.train import recipes
from terret.offline.train.awr import loss_and_gradients
from terret.offline.train.baseline import task_effects
from terret.offline.train.experience import experience_of
from terret.offline.train.explain import regions_of
from terret.offline.train.off_policy import estimate_extra_calls, estimate_reward
from terret.offline.train.pipeline import train
from terret.offline.train.plot import as_svg, as_text
from terret.offline.train.rollouts import LoggedDecision, Rollout, rollout_of
from terret.offline.train.verdict import LEARNED, judge
from terret.store.episodes import StoredEpisode, StoredTurn

EITHER = ("call", "check")
STATES = [{f"tool:{tool}": 1.0, **error} for tool in ("refund", "lookup") for error in ({}, {"error_streak": 1.0})]


def refunds_after_errors(state, checked):
    return (0.2, 0.9)[checked] if state == STATES[1] else (0.9, 0.6)[checked]


def logged(chance=refunds_after_errors, count=800, explore=0.5, states=STATES, seed=0):
    """Episodes of one turn, each a task of its own."""
    dice, runs = Random(seed), []
    for number in range(count):
        state, checked = dice.choice(states), dice.random() < explore / 2
        first = Decision(EITHER[checked], EITHER, explore / 2 if checked else 1 - explore / 2, features=state)
        turn = (LoggedDecision(first, 100), *[LoggedDecision(Decision("call", ("call",)), 100)] * checked)
        runs.append(Rollout(f"task {number}", float(dice.random() < chance(state, checked)), (turn,)))
    return runs


def checks(controller):
    return [state for state in STATES if controller.choose(state, EITHER) == "check"]


def stored(run):
    attempts = tuple(Attempt(Draft(), Draft(), (), (), move.decision, Usage(move.spent)) for move in run.turns[0])
    return StoredEpisode(run.task, task=run.task, reward=run.reward, turns=(StoredTurn(attempts=attempts),))


def test_gradients_agree_with_finite_differences():
    rng = np.random.default_rng(0)
    parameters = [rng.normal(size=shape) for shape in [(2, 4, 5), (2, 1, 5), (2, 5, 3), (2, 1, 3)]]
    allowed = np.array([[True, False, True], [False, True, True], [True, True, True]] * 4).reshape(2, 6, 3)
    batch = rng.normal(size=(2, 6, 4)), allowed, rng.uniform(0.1, 10, allowed.shape) * allowed
    for parameter, gradient in zip(parameters, loss_and_gradients(parameters, *batch)[1], strict=True):
        for at in np.ndindex(parameter.shape):
            losses = []
            for nudge in (1e-6, -2e-6, 1e-6):
                parameter[at] += nudge
                losses.append(loss_and_gradients(parameters, *batch)[0])
            assert gradient[at] == pytest.approx((losses[0] - losses[1]) / 2e-6, abs=1e-6)


def test_the_command_learns_where_to_check_and_says_so(tmp_path):
    url, out = f"sqlite:///{tmp_path}/store.db", tmp_path / "controller.json"
    with open_store(url, create=True) as store:
        store.save(map(stored, logged(count=500)))
    ran = CliRunner().invoke(main, ["train", "--store", url, "--out", str(out)])
    assert ran.exit_code == 0, ran.output
    assert checks(load_controller(out)) == [STATES[1]]
    assert "It checks `refund` after an error." in ran.output
    assert "Verdict: better than the rules." in ran.output
    assert "checks `refund` after an error" in "".join(
        ElementTree.parse(tmp_path / "controller.svg").getroot().itertext()
    )


def test_a_store_with_nothing_to_learn_from_leaves_the_old_file(tmp_path):
    url, out = f"sqlite:///{tmp_path}/store.db", tmp_path / "controller.json"
    out.write_text(old := '{"format": "terret-controller"}')
    with open_store(url, create=True) as store:
        store.save([StoredEpisode("unrewarded")])
    ran = CliRunner().invoke(main, ["train", "--store", url, "--out", str(out)])
    assert (ran.exit_code, out.read_text()) == (1, old)
    assert "no episode with a reward" in ran.output


def test_the_same_seed_gives_the_same_file_on_any_scale_of_reward():
    runs = logged()
    rescaled = [replace(run, reward=200 * run.reward - 50) for run in runs]
    assert recipes.learned(experience_of(runs)).dump() == recipes.learned(experience_of(rescaled)).dump()


def test_the_published_recipe_needs_its_correction():
    experience = experience_of([replace(run, task="one") for run in logged(lambda _, c: (0.6, 0.9)[c], explore=0.25)])
    assert checks(Learned(recipes.published(experience))) == []
    assert checks(Learned(recipes.published(experience, corrected=True))) == STATES


@pytest.mark.parametrize(
    ("tools", "circumstances"), [(24, [{}]), (10, [{}, {"error_streak": 1.0}])], ids=["by tool", "and by state"]
)
def test_each_of_many_tools_may_want_its_own_treatment(tools, circumstances):
    states = [{f"tool:{tool}": 1.0, **more} for tool in range(tools) for more in circumstances]
    helped = Random(0).sample(states, len(states) // 2)
    runs = logged(lambda state, c: ((0.2, 0.9) if state in helped else (0.9, 0.3))[c], 1600, 0.25, states)
    controller = Learned(recipes.learned(experience_of(runs)))
    assert sum((controller.choose(state, EITHER) == "check") != (state in helped) for state in states) <= 1


def test_tools_that_are_called_together_do_not_multiply_their_evidence():
    states = [dict.fromkeys((f"tool:{tool}" for tool in Random(n).sample(range(9), 8)), 1.0) for n in range(30)]
    experience = experience_of(logged(lambda state, checked: (0.5, 0.8)[checked], states=states))
    assert experience.actions_of(Learned(recipes.learned(experience, price=0.001))).all()
    assert not experience.actions_of(Learned(recipes.learned(experience, price=0.005))).any()


def test_a_check_must_be_worth_its_price():
    experience = experience_of(logged())
    assert checks(Learned(recipes.learned(experience, price=0.002))) == [STATES[1]]
    assert checks(Learned(recipes.learned(experience, price=0.009))) == []


def test_where_checking_is_useless_the_rules_stay_and_no_gain_is_claimed():
    experience = experience_of(logged(lambda state, checked: 0.6))
    assert checks(Learned(recipes.learned(experience))) == []
    assert not judge(experience, {LEARNED: recipes.learned}).claims_gain


def test_a_recipe_that_harms_is_not_called_a_gain_and_never_sees_the_tasks_that_judge_it():
    runs = [replace(run, task=f"task {at // 4}") for at, run in enumerate(logged())]
    harmful = recipes.learned(experience_of([replace(run, reward=-run.reward) for run in runs]))
    seen = []
    verdict = judge(
        experience_of(runs), {LEARNED: lambda part: seen.append({run.task for run in part.runs}) or harmful}
    )
    assert not verdict.claims_gain
    assert verdict.scores["rules"].learned_gain.high < 0
    assert all(sum(run.task not in tasks for tasks in seen) == 1 for run in runs)


@pytest.mark.parametrize(("controller", "truth", "calls"), [(RULES, 0.725, 0), (ALWAYS_CHECK, 0.675, 1)])
def test_intervals_cover_the_truth_and_are_not_idle(controller, truth, calls):
    covered = 0
    for seed in range(20):
        experience = experience_of(logged(count=300, seed=seed))
        actions = experience.actions_of(controller)
        estimate, effective = estimate_reward(experience, actions)
        covered += estimate.low <= truth <= estimate.high
        assert estimate.high - estimate.low < 0.3
        assert effective == pytest.approx(75 if calls else 225, abs=25)
        assert estimate_extra_calls(experience, actions) == (calls, 0)
    assert covered >= 18


def test_a_tasks_baseline_leaves_out_the_runs_own_reward():
    effects = task_effects(np.array([0, 0, 0, 1, 1, 1, 2]), np.array([1.0, 1, 1, 0, 0, 0, 0.5]))
    assert all(effects[:3] > 0.4)
    assert all(effects[3:6] < -0.4)
    assert effects[6] == 0


@pytest.mark.parametrize(
    ("runs", "reason"),
    [
        (logged(count=100, explore=0), "no exploration"),
        (logged(lambda state, checked: 1, 100), "no spread in the rewards, which are all 1"),
        (logged(lambda state, checked: 0.04, 100), "too few successes"),
        (logged(lambda state, checked: 0.96, 100), "too few failures"),
        (logged(count=100, explore=0.1), "decisions were explored"),
        ([Rollout("t", 1, ((LoggedDecision(Decision("call", ("call",))),),))], "no turn had a choice"),
    ],
)
def test_it_says_why_the_data_cannot_support_a_controller(runs, reason):
    with pytest.raises(UserError, match=reason):
        train(runs)


@pytest.mark.parametrize(
    ("runs", "price", "reason"),
    [
        (logged(lambda state, checked: 0.6, 200), 0, "matters too little to tell"),
        (logged(lambda state, checked: (0.9, 0.3)[checked], 200), 0, "A check loses 0."),
        (logged(count=200), 0.025, "A check loses 2."),
        ([replace(run, task=str(n % 20), reward=n % 2) for n, run in enumerate(logged(count=200))], 0, "no spread"),
        ([replace(run, reward=run.reward if n else -1000) for n, run in enumerate(logged(count=200))], 0, "extreme"),
    ],
)
def test_a_verdict_of_no_gain_gives_its_reason(runs, price, reason):
    verdict = train(runs, price=price).report.splitlines()[-1]
    assert "no gain" in verdict
    assert reason in verdict


def test_small_rewards_are_not_shown_as_zeros():
    report = train([replace(run, reward=run.reward / 10_000) for run in logged(count=200)]).report
    assert "mean reward of 0.00006" in report
    assert "gained +0.0000" in report
    assert "0.00 (" not in report


def test_a_tools_name_stays_text_in_the_plots():
    states = [{"tool:<script>\x1b[2J\ud83d": 1.0}, {"tool:plain": 1.0}, {"tool:other": 1.0}]
    places = regions_of(experience_of(logged(count=200, states=states)), RULES)
    assert "`<script>?[2J?`" in "".join(ElementTree.fromstring(as_svg(places)).itertext())
    assert "".join(as_text(places)).isprintable()


def test_a_run_takes_in_its_subagents_and_leaves_out_what_was_not_acted_on():
    turn = stored(logged(count=1)[0]).turns[0]
    turns = (turn, replace(turn, time=2, segment=1, segment_kind="compacted"), replace(turn, time=3, mode="shadow"))
    child = StoredEpisode("child", turns=(replace(turn, time=1),))
    run = rollout_of(StoredEpisode("parent", reward=1, turns=turns, subagents=(child,)))
    assert run.segments == ("work", "subagent", "compacted")
    assert [moves[0].segment for moves in run.turns] == [0, 1, 2]
    assert rollout_of(StoredEpisode("shadowed", reward=1, turns=turns[2:])) is None


def test_unnamed_episodes_share_a_task_if_they_open_alike():
    turn = stored(logged(count=1)[0]).turns[0]
    tasks = [
        rollout_of(StoredEpisode(str(at), reward=1, turns=(replace(turn, history=(Message("user", text),)),))).task
        for at, text in enumerate(["Refund 1", "Refund 1", "Refund 2"])
    ]
    assert tasks[0] == tasks[1] != tasks[2]
