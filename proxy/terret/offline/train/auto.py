"""One round of `--controller auto`: step back if rewards fell, or else judge the trial, or else train a challenger."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from terret.control.auto import NO_REWARDS, AutoState, Contender, Side, Trial
from terret.control.learned import Learned
from terret.offline.train import recipes
from terret.offline.train.baseline import expected_reward
from terret.offline.train.experience import Experience, experience_of
from terret.offline.train.explain import regions_of
from terret.offline.train.off_policy import estimate_gain
from terret.offline.train.report import habit_lines
from terret.offline.train.rollouts import Rollout
from terret.offline.train.sequential import e_value, fall_in
from terret.offline.train.verdict import TooLittleDataError, explored_runs

WINDOW = 4000
"""The newest rewarded episodes that it learns from."""

_RISK = 0.05
"""The chance of ever promoting a challenger that is no better. Trial k since a fall gets 1 / (k(k + 1)) of it."""
_EVIDENCE_TO_DROP = 10
_HOPELESS_AFTER, _LONGEST_TRIAL = 400, 2000
_LEAST_NEW, _GROWTH = 100, 0.25
_LEAST_DIFFERENCE = 0.01


def advance(state: AutoState, rewarded: Sequence[Rollout], *, price: float, now: float) -> AutoState:
    """`price` is the reward that it costs to spend one unit."""
    if state.frozen:
        return state
    runs = sorted((run for run in rewarded if run.time >= state.since), key=lambda run: run.time)[-WINDOW:]
    if not runs:
        return replace(state, episodes=0, status=NO_REWARDS) if state.champion.file is None else state
    state = replace(state, episodes=len(runs), rewarded_at=runs[-1].time)
    served = [run for run in runs if run.controller == state.champion.name]
    tasks = np.unique([run.task for run in served], return_inverse=True)[1]
    if (at := fall_in(np.array([run.reward for run in served]), tasks)) is not None:
        return _stepped_back(state, served[:at], served[at:], price, now)
    if state.trial:
        return _judged(state, state.trial, runs, price, now)
    new = sum(run.time > state.trained_to for run in runs)
    if new >= max(_LEAST_NEW, _GROWTH * (len(runs) - new)):
        return _retrained(replace(state, trained_to=runs[-1].time), runs, price, now)
    return state if state.trained_to else replace(state, status=f"It trains once {_LEAST_NEW} episodes have rewards.")


def _stepped_back(state: AutoState, before: list[Rollout], after: list[Rollout], price: float, now: float) -> AutoState:
    """The world has changed, so what came before is forgotten. The champion must win its place from the rules again."""
    was, reason = state.champion, f"Its mean reward fell from {_mean(before):.3g} to {_mean(after):.3g}."
    state = replace(state, champion=Contender(), trial=None, since=after[0].time, trials_forgotten=state.trials)
    state = replace(state, status="Rewards fell, so it learns from the episodes since then.")
    if was.file is None:
        return state.noting(now, "forgot", was.name, reason)
    return with_trial(state.noting(now, "stepped-back", was.name, reason), was, before + after, price, now)


def with_trial(state: AutoState, challenger: Contender, runs: Sequence[Rollout], price: float, now: float) -> AutoState:
    scores, k = [_score(run, price) for run in runs], state.trials - state.trials_forgotten + 1
    trial = Trial(state.trials + 1, challenger, (min(scores), max(scores)), k * (k + 1) / _RISK)
    status = f"{challenger.name} is on trial against {state.champion.name}, on half of the episodes."
    return replace(state, trial=trial, trials=trial.number, status=status).noting(now, "trial", challenger.name)


def _judged(state: AutoState, trial: Trial, runs: Sequence[Rollout], price: float, now: float) -> AutoState:
    names, (worst, best) = (state.champion.name, trial.challenger.name), trial.bounds
    entered = [run for run in runs if run.trial == trial.number and run.controller in names]
    scores = np.clip((np.array([_score(run, price) for run in entered]) - worst) / (best - worst or 1), 0, 1)
    challenged = np.array([run.controller == names[1] for run in entered], dtype=bool)
    held, tried = ([run for run in entered if run.controller == name] for name in names)
    if not (held and tried):
        return state
    evidence = e_value(scores, challenged)
    record = f"Its mean reward was {_mean(tried):.3g} against {_mean(held):.3g}, in {len(entered):,} episodes."
    over = replace(state, trial=None, status="It trains again when enough new episodes have rewards.")
    if evidence >= trial.needed:
        reason = f"{record} The evidence reached {evidence:,.0f} to 1, and {trial.needed:,.0f} was needed."
        return replace(over, champion=trial.challenger).noting(now, "promoted", names[1], reason)
    hopeless = len(entered) >= _HOPELESS_AFTER and scores[challenged].mean() <= scores[~challenged].mean()
    if hopeless or len(entered) >= _LONGEST_TRIAL or e_value(scores, ~challenged) >= _EVIDENCE_TO_DROP:
        return over.noting(now, "dropped", names[1], record)
    sides = Side(len(held), _mean(held)), Side(len(tried), _mean(tried))
    return replace(state, trial=replace(trial, evidence=evidence, sides=sides))


def _retrained(state: AutoState, runs: Sequence[Rollout], price: float, now: float) -> AutoState:
    try:
        experience = experience_of(explored_runs(runs))
    except TooLittleDataError as error:
        return replace(state, status=f"Nothing can be learned yet: {error.lack}.")
    file = recipes.learned(experience, price=price)
    if not _is_promising(experience, Contender(file=file), state.champion, price):
        return replace(
            state, status=f"Training on {len(runs):,} episodes found nothing better than {state.champion.name}."
        )
    if not file.departures:
        return with_trial(state, Contender(), runs, price, now)
    file = replace(file, notes=habit_lines(regions_of(experience, Learned(file))))
    return with_trial(state, Contender(Learned(file).name, file), runs, price, now)


def _is_promising(experience: Experience, challenger: Contender, champion: Contender, price: float) -> bool:
    """A trial costs reward if the challenger is worse. The critic has weighed it against the rules, and no more."""
    ours, theirs = (experience.actions_of(each.controller()) for each in (challenger, champion))
    if (ours != theirs).mean() < _LEAST_DIFFERENCE:
        return False
    if champion.file is None:
        return True
    advantage = experience.reward[experience.run] - expected_reward(experience)
    gain = estimate_gain(experience, advantage, ours, theirs=theirs, price=price, z=1)
    return gain is not None and gain.low > 0


def _score(run: Rollout, price: float) -> float:
    return run.reward - price * sum(logged.spent for turn in run.turns for logged in turn) if price else run.reward


def _mean(runs: Sequence[Rollout]) -> float:
    return sum(run.reward for run in runs) / len(runs)
