"""Streamed arguments that are not deltas: some gateways send all of them so far each time, or all again at the end."""

from collections.abc import Sequence
from itertools import pairwise

from terret.core.jsontext import loads_object


def restated_arguments(pieces: Sequence[str]) -> str | None:
    """The last piece, if it is the whole of the arguments and the others only lead up to it.

    Ask this only of a reply that ended well. In one that was cut off, the last piece may be an inner object.
    """
    pieces = [piece for piece in pieces if piece]
    if len(pieces) < 2 or (whole := loads_object(pieces[-1])) is None:
        return None
    last, before = pieces[-1], "".join(pieces[:-1])
    if loads_object(before) == whole:
        return last
    if loads_object(before + last) is not None:
        return None
    growing = all(later.startswith(earlier) for earlier, later in pairwise(pieces))
    could_nest = before.rstrip().endswith((":", "[")) and not (growing and len(pieces) > 2)
    return last if (growing or last.startswith(before)) and not could_nest else None
