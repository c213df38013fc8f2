"""Writing an episode's reward, task and outcome, from feedback or from an imported transcript."""

import time
from collections.abc import Sequence

from sqlalchemy import Connection, select, update

from terret.core.jsontext import JsonObject, dumps
from terret.store import bulk
from terret.store.column_text import label
from terret.store.episodes import StoredEpisode
from terret.store.feedback import Feedback
from terret.store.packing import Packer
from terret.store.tables import episodes
from terret.store.writing import key_of

_LAST_WINS = """ON CONFLICT (name, owner) DO UPDATE SET reward = excluded.reward, verdict = excluded.verdict,
    task = CASE WHEN excluded.task = '' THEN episodes.task ELSE excluded.task END"""


def write_feedback(connection: Connection, feedback: Feedback, packer: Packer) -> None:
    """An episode whose turns have not come yet is begun here."""
    now, task = time.time(), label(packer.redactor.text(feedback.task))
    verdict = _verdict(feedback.outcome, feedback.progress, packer)
    row = (*key_of(feedback.episode, feedback.owner), task, float(feedback.reward), verdict, now, now)
    names = ("name", "owner", "task", "reward", "verdict", "started", "updated")
    bulk.insert(connection, episodes, [row], _LAST_WINS, names)


def replace_reward(connection: Connection, name: str, owner: str, reward: float | None) -> list[float | None]:
    """Change a stored episode's reward, and nothing else. Gives the reward that it had: none if it does not exist."""
    named = (episodes.c.name == label(name)) & (episodes.c.owner == label(owner))
    earlier = list(connection.scalars(select(episodes.c.reward).where(named).with_for_update()))
    connection.execute(update(episodes).where(named).values(reward=reward))
    return earlier


def annotate(connection: Connection, row: int, episode: StoredEpisode, packer: Packer, **columns: object) -> None:
    """Give a stored episode what `episode` knows besides its turns. What it does not know stays as it is."""
    if episode.task:
        columns["task"] = label(packer.redactor.text(episode.task))
    if episode.reward is not None:
        columns["reward"] = episode.reward
    if episode.outcome or episode.progress:
        columns["verdict"] = _verdict(episode.outcome, episode.progress, packer)
    if packer.content and (episode.tail or episode.closing or episode.answer_key is not None):
        appendix: JsonObject = {"answer_key": episode.answer_key, "closing": episode.closing, "tail": episode.tail}
        columns["appendix"] = packer.redactor.keys(packer.redactor.matches_in(dumps(appendix)))
    if columns:
        connection.execute(update(episodes).where(episodes.c.id == row).values(columns))


def _verdict(outcome: str, progress: Sequence[float], packer: Packer) -> bytes:
    return dumps({"outcome": packer.redactor.text(outcome), "progress": progress})
