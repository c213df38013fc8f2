"""One run of `terret train`, from rollouts to a controller and its report."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

from msgspec.structs import replace

from terret.control.learned import ControllerFile, Learned
from terret.core.errors import UserError
from terret.offline.train import plot, recipes
from terret.offline.train.experience import Experience, experience_of
from terret.offline.train.explain import regions_of
from terret.offline.train.report import data_lines, habit_lines, table_lines, verdict_line
from terret.offline.train.rollouts import Rollout
from terret.offline.train.verdict import FOLDS, LEARNED, Recipe, Verdict, explored_runs, judge

FITS = 3 * FOLDS + 1


@dataclass(frozen=True)
class Trained:
    file: ControllerFile
    verdict: Verdict
    report: str
    svg: str


def train(
    rewarded: Sequence[Rollout], *, price: float = 0, seed: int = 0, on_fit: Callable[[], None] = lambda: None
) -> Trained:
    """Judge the recipe on held-out tasks, then fit it to every episode. `price` is as for the recipe."""
    runs = explored_runs(rewarded)
    if price and not any(logged.spent for run in runs for turn in run.turns for logged in turn):
        raise UserError("These episodes report no usage or cost to charge. Leave out --token-price and --reward-value.")

    def counted(recipe: Recipe, experience: Experience) -> ControllerFile:
        file = recipe(experience)
        on_fit()
        return file

    contenders = {
        LEARNED: partial(counted, partial(recipes.learned, price=price, seed=seed)),
        "behaviour cloning": partial(counted, partial(recipes.cloned, seed=seed)),
        "uncorrected AWR": partial(counted, partial(recipes.published, seed=seed)),
    }
    experience = experience_of(runs)
    verdict = judge(experience, contenders, price=price, seed=seed)
    file = contenders[LEARNED](experience)
    regions = regions_of(experience, Learned(file))
    data, habits = data_lines(experience, len(rewarded)), habit_lines(regions)
    ruling = [verdict_line(verdict, experience, departs=bool(file.departures))]
    learned = ["What the controller learned", *(f"  {line}" for line in habits)]
    sections = [data, learned, plot.as_text(regions), table_lines(verdict), ruling]
    report = "\n\n".join("\n".join(section) for section in sections)
    return Trained(replace(file, notes=[*data, *habits, *ruling]), verdict, report, plot.as_svg(regions))
