"""What one departure from the rules gained in each place, with its interval: for a terminal, and as SVG."""

from collections.abc import Callable, Sequence
from html import escape
from math import ceil, log10

from terret.offline.train.estimates import Estimate
from terret.offline.train.habits import Place

TITLE = "Reward gained by one second look, as exploration measured it (95% intervals)"

_COLUMNS = 30
_ROW, _PLOT, _LETTER = 26, 320, 7.5


def decimals(span: float) -> str:
    """A format that shows a difference of this size. Rewards may be on any scale."""
    return f".{max(2, ceil(-log10(span or 1)))}f"


def signed(estimate: Estimate | None, sign: str = "+") -> str:
    if estimate is None:
        return "too few tries"
    form = sign + decimals(estimate.high - estimate.low)
    return f"{estimate.value:{form}} ({estimate.low:{form}} to {estimate.high:{form}})"


def _scale(places: Sequence[Place], width: int) -> Callable[[float], int]:
    ends = [0.0, *(end for place in places if place.gain for end in (place.gain.low, place.gain.high))]
    low, span = min(ends), max(ends) - min(ends) or 1
    return lambda value: round((value - low) / span * width)


def as_text(places: Sequence[Place]) -> list[str]:
    column, width = _scale(places, _COLUMNS), max((len(place.words) for place in places), default=0)
    lines = [TITLE, f"  {'':{width}}  taken  {' ' * column(0)}0"]
    for place in places:
        cells = [" "] * (_COLUMNS + 1)
        if place.gain:
            for at in range(column(place.gain.low), column(place.gain.high) + 1):
                cells[at] = "-"
        cells[column(0)] = "|"
        if place.gain:
            cells[column(place.gain.value)] = "#" if place.is_habit else "o"
        lines.append(f"  {place.words:{width}}  {place.share:5.0%}  {''.join(cells)}  {signed(place.gain)}")
    return lines


def as_svg(places: Sequence[Place]) -> str:
    offset = _scale(places, _PLOT)
    left = round(_LETTER * max((len(place.words) for place in places), default=0)) + 40
    width, height, zero = left + _PLOT + 290, _ROW * (len(places) + 3), left + offset(0)
    shapes = [
        f'<rect width="{width}" height="{height}" fill="white"/>',
        f'<text x="16" y="{_ROW}" font-weight="bold">{TITLE}</text>',
        f'<path d="M{zero} {1.5 * _ROW}V{height - _ROW}" stroke="#999"/>',
        f'<text x="{zero}" y="{height - 10}" text-anchor="middle">0</text>',
    ]
    for row, place in enumerate(places):
        y, colour = _ROW * (row + 2) + 6, "#0a6e4f" if place.is_habit else "#666"
        shapes += [
            f'<text x="16" y="{y + 4}" fill="{colour}">{escape(place.words)}</text>',
            f'<text x="{left + _PLOT + 20}" y="{y + 4}">{signed(place.gain)}, taken {place.share:.0%}</text>',
        ]
        if place.gain:
            low, value, high = (left + offset(x) for x in (place.gain.low, place.gain.value, place.gain.high))
            shapes += [
                f'<path d="M{low} {y}H{high}" stroke="{colour}" stroke-width="2"/>',
                f'<circle cx="{value}" cy="{y}" r="4.5" fill="{colour}"/>',
            ]
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img"'
    return "\n".join([f'{opening} font-family="sans-serif" font-size="13">', *shapes, "</svg>\n"])
