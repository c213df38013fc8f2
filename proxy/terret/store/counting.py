"""Adding a batch of turns to the counts: by period, for the overview, and by episode, for the lists that it opens.

Rows are written in the order of their keys, so that replicas cannot deadlock.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import Connection, Table

from terret.store import bulk, tables
from terret.store.column_text import label
from terret.store.packing import PackedTurn
from terret.store.turn_totals import FIGURES, MINUTE, SPANS, Totals, other_figures_of

_Rows = defaultdict[tuple[Any, ...], list[Sequence[float]]]
"""For each key of a table, the figures to add to its row."""

_LISTED = [Totals.__struct_fields__.index(name) for name in FIGURES]


def write_counts(connection: Connection, turns: Iterable[tuple[str, PackedTurn]]) -> None:
    """Each turn comes with its client."""
    minutes, hits, episode_totals, episode_tallies = (_Rows(list) for _ in range(4))
    for client, packed in turns:
        turn, episode = packed.turn, packed.next_base.episode
        if not turn.status:  # an imported turn was never served
            continue
        minute, model = int(turn.time) // MINUTE * MINUTE, label(turn.first_model)
        minutes[minute, model, client].append(packed.figures)
        for other, tokens in other_figures_of(turn):
            minutes[minute, label(other), client].append(tokens)
        episode_totals[minute, episode, model, turn.ending].append([packed.figures[at] for at in _LISTED])
        for found in packed.interventions:
            what, counts = tuple(map(label, found[:4])), (not found.shadow, found.shadow)
            hits[minute, model, *what, client].append(counts)
            episode_tallies[minute, episode, model, *what].append(counts)
    _add(connection, tables.totals, _in_each_span(minutes))
    _add(connection, tables.tallies, _in_each_span(hits))
    _add(connection, tables.episode_totals, episode_totals)
    _add(connection, tables.episode_tallies, episode_tallies)


def _in_each_span(minutes: _Rows) -> _Rows:
    spans = _Rows(list)
    for (minute, *rest), figures in minutes.items():
        sums = _sums(figures)
        for span in SPANS:
            spans[span, minute // span * span, *rest].append(sums)
    return spans


def _add(connection: Connection, table: Table, rows: _Rows) -> None:
    bulk.insert(connection, table, [(*key, *_sums(rows[key])) for key in sorted(rows)], bulk.adding(table))


def _sums(rows: Iterable[Sequence[float]]) -> list[float]:
    return [float(sum(column)) for column in zip(*rows, strict=True)]
