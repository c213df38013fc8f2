"""Small random changes to text, bytes and JSON."""

import json
import re
from collections.abc import Iterator, Sequence
from copy import deepcopy
from random import Random
from typing import Any

_SCRAPS = (
    *"{}[]()<>\"'`\\,:;=|&*!#%?-. \t\n\r\0\x1b\x85\u2028\ufeff\ud83d²٣İ😀",
    *("\r\n", "\n\n", "    ", "```", "---\n", "{{", "}}", "\\u", "\\ud83d", "//", "/*", "<think>", "</think>"),
    *("null", "true", "None", "NaN", "-0", "007", "1e999", "9" * 30, "9" * 5000, "&a ", "*a", "<<: ", "!!binary "),
)
_DAMAGE = (b"\xff", b"\xed\xa0\xbd", b"\\ud83d", b"\ndata: ", b"\r", b'"x": NaN, ', b'"x": 1e999, ', b'"type": "x", ')
_ODDITIES = (None, True, False, 0, -1, 1, 2.5, 1e308, 10**30, "", "x", "\ud83d", [], {}, [None], [[]], [{}], {"": None})


def text(random: Random, seeds: Sequence[str]) -> str:
    """One of the seeds, changed in a few places, in part with pieces of the others."""
    return changed_text(random, random.choice(seeds), seeds)


def changed_text(random: Random, source: str, donors: Sequence[str]) -> str:
    for _ in range(random.choice((1, 1, 2, 4))):
        start = random.randint(0, len(source))
        end = start + random.choice((0, 0, 1, 2, 8, 40))
        donor, scrap = random.choice(donors), random.choice(_SCRAPS)
        piece = donor[random.randint(0, len(donor)) :][: random.choice((4, 16, 200))]
        middle = random.choice(("", scrap, scrap, scrap[:2] * 300, piece, donor[:400], source[start:end] * 2))
        source = source[:start] + middle + (source[end:] if random.random() < 0.9 else "")
    return source


def data(random: Random, seeds: Sequence[str]) -> bytes:
    """As `text`, and now and then not UTF-8."""
    return text(random, seeds).encode(errors="surrogatepass")


def damaged(random: Random, body: bytes) -> bytes:
    """JSON or events with their end lost, or with something that only some readers take put before a quote."""
    if random.random() < 0.3:
        return body[: random.randrange(len(body))]
    # Any quote, or one that ends an id, where damage leaves the rest of the event as it was.
    at = random.choice([found.start() for found in re.finditer(random.choice((b'"', rb'(?<=\d)"')), body)])
    return body[:at] + random.choice(_DAMAGE) + body[at:]


def tree(random: Random, value: Any) -> Any:
    """A copy with a few members dropped, doubled, or replaced by odd values or by other members."""
    root = [json.loads(json.dumps(value))]
    for _ in range(random.choice((1, 1, 2, 3))):
        if not (slots := list(_slots(root[0]))):
            break
        (holder, key), (other, other_key), draw = random.choice(slots), random.choice(slots), random.random()
        if draw < 0.2:
            del holder[key]
        elif draw < 0.3 and isinstance(holder, list):
            holder.insert(random.randint(0, len(holder)), deepcopy(holder[key]))
        elif draw < 0.4 and isinstance(holder, dict):
            holder[str(other_key)] = deepcopy(other[other_key])
        else:
            holder[key] = deepcopy(other[other_key] if draw < 0.55 else random.choice(_ODDITIES))
    return root[0]


def _slots(value: Any) -> Iterator[tuple[Any, Any]]:
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield value, key
            yield from _slots(value[key])


def cuts(random: Random, length: int) -> list[slice]:
    """Slices that cover a sequence of this length, in order."""
    widest, edges = random.choice((1, 3, 20, 300)) + length // 200, [0]
    while edges[-1] < length:
        edges.append(edges[-1] + random.randint(1, widest))
    return list(map(slice, edges, edges[1:]))
