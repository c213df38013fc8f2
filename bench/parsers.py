"""Shows that every parser takes linear time: 1 MB of unclosed markers or brackets costs about ten times 100 KB.

python -m bench.parsers
"""

import json
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from terret.core.messages import Draft
from terret.dialects.chat import CHAT
from terret.dialects.parsing import read
from terret.layers.context import LayerContext
from terret.layers.realization.lenient_json import UnreadableError, read_value
from terret.layers.realization.rescue import rescue
from terret.layers.realization.runaway import Runaway
from terret.layers.realization.scanner import Scanner
from terret.layers.realization.server_errors import complaint_in, refuses_tools
from terret.policy.rules import Rules

SMALL, LARGE = 100_000, 1_000_000
PIECE = 5
WORST_RATIO = 25
"""Quadratic work would give 100."""
MEASURABLE = 0.005
"""Seconds. A ratio of shorter times is noise."""

CALL = '{"name": "save", "arguments": '
PROSE = "The quick brown fox, or `fox`, jumps over [one](dog) of them.\n"

# Each input is a start, and a unit that is repeated to the size.
UNITS = (
    *("<tool_call>", "<tool_call>\n", "<tool_call>{", "<tool_ca", "<function=save>", '<invoke name="save">'),
    *("[TOOL_CALLS]", "<｜tool▁call▁begin｜>", "<｜DSML｜", "<|channel|>analysis<|message|>", "<|tool_call>call:save{"),
    *("functools[", "Action: save\n", "Action: x\nAction Input: {\n", "<think>", "</think>", "<", "[", "{", "(", "`"),
    *("```\n", '"', " ", "\n", "> ", CALL, "[save(text=", "<tool_call>[]", "`a` <tool_call>{x} b", PROSE),
)
REPLIES = (
    *(("", unit) for unit in UNITS),
    (f'{CALL}{{"text": "', "a\\n"),
    (f"```json\n{CALL}[", "1, "),
    (f"{CALL}{{", "/* "),
    ("[", "save(), "),
    ("<tool_call>save", "<arg_key>text</arg_key><arg_value>"),
    ("<function=save><parameter=text>", "<parameter=text>"),
    ("<function=save><parameter=text>", "</parameter>a"),
    ("<function=save>", "<parameter=text>a</parameter>"),
    (']<]minimax[>[<tool_call>]<]minimax[>[<invoke name="save">', "]<]minimax[>[<a>"),
    ("<start_function_call>call:save{", "<escape>"),
)
VALUES = (("", "["), ("", '{"a":'), ('"', "\\"), ("[", "1,"), ("[", "[],"), ("{", "a:1,"), ("[", "/*"), ("'''", "''a"))
ERRORS = (("", "error parsing tool call: raw='"), ("", "Exception - {"), ("", "does not support parameters: ["))


def _context() -> LayerContext:
    schema = {"type": "object", "properties": {"text": {"type": "string"}}}
    tools = [{"type": "function", "function": {"name": "save", "parameters": schema}}]
    request = read(
        CHAT, json.dumps({"messages": [{"role": "user", "content": "Go."}], "tools": tools}).encode()
    ).request
    return LayerContext(request, Rules(), Rules(), request.tools)


CONTEXT = _context()


def _streamed(feed: Callable[[str], object], text: str) -> None:
    for at in range(0, len(text), PIECE):
        feed(text[at : at + PIECE])


def _lenient(text: str) -> None:
    with suppress(UnreadableError):
        read_value(text)


def _complaints(text: str) -> None:
    complaint_in({"error": text})
    refuses_tools({"error": text})


PARSERS: dict[str, tuple[Callable[[str], object], tuple[tuple[str, str], ...]]] = {
    "scanner": (lambda text: _streamed(Scanner(CONTEXT).feed, text), REPLIES),
    "rescue": (lambda text: rescue(Draft(text), CONTEXT), REPLIES),
    "lenient": (_lenient, VALUES),
    "complaints": (_complaints, ERRORS),
    "runaway": (lambda text: _streamed(Runaway().feed, text), (("", "a" * 5000 + "b"), ("", "ab" * 900 + "c"))),
}


def _seconds(parse: Callable[[str], object], start: str, unit: str, size: int) -> float:
    text = start + unit * (size // len(unit))
    before = time.process_time()
    parse(text)
    return time.process_time() - before


def main() -> int:
    print(f"{'parser':<11}{'inputs':>7}{'100 KB, ms':>12}{'1 MB, ms':>10}{'ratio':>7}{'worst':>7}  slowest 1 MB input")
    linear = True
    for name, (parse, inputs) in PARSERS.items():
        for start, unit in inputs:
            parse(start + unit * 20)  # Patterns are compiled at first use.
        times = {pair: (_seconds(parse, *pair, SMALL), _seconds(parse, *pair, LARGE)) for pair in inputs}
        small, large = (sum(column) for column in zip(*times.values(), strict=True))
        worst = max((b / a for a, b in times.values() if b > MEASURABLE), default=large / small)
        slowest = max(times, key=lambda pair: times[pair][1])
        print(
            f"{name:<11}{len(inputs):>7}{small * 1e3:>12.1f}{large * 1e3:>10.0f}{large / small:>7.1f}{worst:>7.1f}"
            f"  {times[slowest][1] * 1e3:.0f} ms, {slowest[1][:30]!r}"
        )
        linear = linear and worst < WORST_RATIO
    per_piece = _seconds(PARSERS["scanner"][0], "", PROSE, LARGE) / (LARGE / PIECE)
    print(f"scanner on prose: {per_piece * 1e6:.1f} µs for each piece of {PIECE} characters")
    return int(not linear)


if __name__ == "__main__":
    sys.exit(main())
