"""Aligned tables, as lines of plain text."""

from collections.abc import Iterable, Sequence

from rich.console import Console
from rich.table import Column, Table
from rich.text import Text

from terret.core.printable import printable

_NEVER_WRAPPED = 100_000


def table(headers: Sequence[str], rows: Iterable[Sequence[str]], align: str) -> list[str]:
    """`align` has `<` or `>` for each column. Cells hold users' text, so each is a `Text`, and never read as markup."""
    sides = zip(headers, align, strict=True)
    columns = (Column(Text(header), justify="right" if side == ">" else "left") for header, side in sides)
    grid = Table(*columns, box=None, padding=(0, 0, 0, 2))
    for row in rows:
        grid.add_row(*(Text(printable(cell)) for cell in row))
    lines = Console(width=_NEVER_WRAPPED).render_lines(grid, pad=False)
    return ["".join(segment.text for segment in line).rstrip() for line in lines]
