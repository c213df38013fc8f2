"""Two runs of a task, side by side."""

import textwrap
from collections import Counter
from collections.abc import Iterator, Sequence

from rich import box
from rich.table import Table
from rich.text import Text

from terret.cli.demonstration.agent import AgentRun, Event, Kind

MARKS: dict[Kind, tuple[str, str]] = {
    "terret": ("◆", "cyan"),
    "call": ("→", ""),
    "result": ("←", "dim"),
    "reply": ("»", "italic"),
    "stop": ("!", "red"),
}
ACTIONS = {
    "contract": "added the policy's note on refund_order",
    "emulation": "wrote the tools into the prompt",
    "constrain": "held the reply to the tools' schemas",
    "constraint-refused": "went on without the constraint, which the server refused",
    "repair": "repaired the call",
    "retry": "held the call back, and told the model why",
    "check": "had the model check its call",
    "deny": "denied the call",
    "skill": "added a skill to the prompt",
    "loop-hint": "pointed out the loop",
    "loop-directive": "told the model to stop looping",
}
LONGEST_LINE = 200


def side_by_side(title: str, request: str, without: AgentRun, through: AgentRun) -> Table:
    heading = Text.assemble((f"{title}  " if title else "", "bold"), f"“{request}”")
    table = Table(title=heading, title_justify="left", box=box.ROUNDED, border_style="dim", expand=True)
    for label, run in (("Without Terret", without), ("With Terret", through)):
        verdict = ("✓ done", "green") if run.succeeded else ("✗ failed", "red")
        table.add_column(Text.assemble(f"{label}  ", verdict), ratio=1)
    table.add_row(_column(without), _column(through))
    return table


def score(without: Sequence[AgentRun], through: Sequence[AgentRun]) -> Text:
    before, after = (f"{sum(run.succeeded for run in runs)} of {len(runs)}" for runs in (without, through))
    return Text.assemble("Tasks done: ", (before, "bold"), " without Terret, ", (after, "bold"), " with it.")


def _column(run: AgentRun) -> Table:
    lines = Table.grid(padding=(0, 1))
    lines.add_column()
    lines.add_column(overflow="fold")
    for kind, text in _condensed(run.events):
        mark, style = MARKS[kind]
        lines.add_row(mark, Text(text), style=style)
    return lines


def _condensed(events: Sequence[Event]) -> Iterator[Event]:
    """An event that recurs is shown once. A note stays in the prompt, so Terret reports it on each later turn."""
    refunds = any(kind == "call" and text.startswith("refund_order") for kind, text in events)
    for (kind, text), count in Counter(events).items():
        if kind != "terret":
            yield kind, _printable(text) + (f"  ×{count}" if count > 1 else "")
        elif text != "contract" or refunds:
            yield kind, f"Terret {ACTIONS[text]}" if text in ACTIONS else f"Terret: {_printable(text)}"


def _printable(text: str) -> str:
    """A model's words must not be able to steer the terminal."""
    plain = "".join(character if character.isprintable() else " " for character in text)
    return textwrap.shorten(plain, LONGEST_LINE, placeholder=" …")
