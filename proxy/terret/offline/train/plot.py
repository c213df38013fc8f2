"""A forest plot of what a departure from the rules gained in each region, as text and as SVG."""

from collections.abc import Callable, Sequence
from html import escape
from math import ceil, log10

from terret.offline.stats import Estimate
from terret.offline.tables import table
from terret.offline.train.explain import Region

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


def _scale(regions: Sequence[Region], width: int) -> Callable[[float], int]:
    ends = [0.0, *(end for region in regions if region.gain for end in (region.gain.low, region.gain.high))]
    low, span = min(ends), max(ends) - min(ends) or 1
    return lambda value: round((value - low) / span * width)


def as_text(regions: Sequence[Region]) -> list[str]:
    column, rows = _scale(regions, _COLUMNS), []
    for region in regions:
        cells = [" "] * (_COLUMNS + 1)
        if region.gain:
            for at in range(column(region.gain.low), column(region.gain.high) + 1):
                cells[at] = "-"
        cells[column(0)] = "|"
        if region.gain:
            cells[column(region.gain.value)] = "#" if region.is_habit else "o"
        rows.append((region.words, f"{region.share:.0%}", "".join(cells), signed(region.gain)))
    return [TITLE, *table(("", "taken", " " * column(0) + "0", ""), rows, "<><<")]


def as_svg(regions: Sequence[Region]) -> str:
    offset = _scale(regions, _PLOT)
    left = round(_LETTER * max((len(region.words) for region in regions), default=0)) + 40
    width, height, zero = left + _PLOT + 290, _ROW * (len(regions) + 3), left + offset(0)
    shapes = [
        f'<rect width="{width}" height="{height}" fill="white"/>',
        f'<text x="16" y="{_ROW}" font-weight="bold">{TITLE}</text>',
        f'<path d="M{zero} {1.5 * _ROW}V{height - _ROW}" stroke="#999"/>',
        f'<text x="{zero}" y="{height - 10}" text-anchor="middle">0</text>',
    ]
    for row, region in enumerate(regions):
        y, colour = _ROW * (row + 2) + 6, "#0a6e4f" if region.is_habit else "#666"
        shapes += [
            f'<text x="16" y="{y + 4}" fill="{colour}">{escape(region.words)}</text>',
            f'<text x="{left + _PLOT + 20}" y="{y + 4}">{signed(region.gain)}, taken {region.share:.0%}</text>',
        ]
        if region.gain:
            low, value, high = (left + offset(x) for x in (region.gain.low, region.gain.value, region.gain.high))
            shapes += [
                f'<path d="M{low} {y}H{high}" stroke="{colour}" stroke-width="2"/>',
                f'<circle cx="{value}" cy="{y}" r="4.5" fill="{colour}"/>',
            ]
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" role="img"'
    return "\n".join([f'{opening} font-family="sans-serif" font-size="13">', *shapes, "</svg>\n"])
