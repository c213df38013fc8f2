"""Promise 3 across turns: when the client's history grows, what the model was sent before stays as it was."""

from collections import defaultdict

from terret.core.jsontext import dumps, loads
from terret.dialects.registry import DIALECTS

_PROMPT_FIELDS = ("system", "instructions")


class Prefixes:
    """Compares each turn's first ask with that of the conversation's turn before."""

    def __init__(self):
        self.breaks = []
        self._latest = defaultdict(dict)

    def note(self, reading, conditions, asked):
        # Where the model server keeps the history, only its end is sent.
        if reading.request.remote_history or reading.dialect not in DIALECTS.values():
            return
        episode, transcript = conditions.episode, reading.request.transcript
        pin = conditions.pinned.digest, conditions.joined, conditions.mode, conditions.emulate_tools
        turns = self._latest[episode.owner, episode.name, reading.dialect.name, reading.request.model, *pin]
        key = reading.dialect.history_key
        given, sent = _prompt(reading.document.body, key), _prompt(asked, key)
        before = turns.get(transcript.request_chains[-1]) if transcript.request_chains else None
        if before and _extends(given, before[0]) and not _extends(sent, before[1]):
            self.breaks.append((before[1], sent))
        turns[transcript.chain] = given, sent


def _prompt(body, history_key):
    request = loads(body)
    history = request.get(history_key)
    entries = history if isinstance(history, list) else [history]
    return [dumps(part) for part in (*map(request.get, _PROMPT_FIELDS), *entries)]


def _extends(later, earlier):
    return later[: len(earlier)] == earlier
