"""What reading arguments costs: a valid call, a repaired one, and broken text at 100 KB and at 1 MB."""

import time

from terret.core.messages import Call, Draft
from terret.core.request import OutputFormat, Request
from terret.core.tools import Tool, Toolset
from terret.layers.context import LayerContext
from terret.layers.realization.calls import repaired_calls
from terret.layers.realization.realize import realize
from terret.layers.realization.structured_output import structured
from terret.policy.rules import Rules

SCHEMA = {"type": "object", "properties": {"city": {"type": "string"}, "days": {"type": "integer"}}}
TOOLS, RULES = Toolset([Tool("forecast", schema=SCHEMA)]), Rules()
CONTEXT = LayerContext(Request(tools=TOOLS), RULES, RULES, TOOLS)

BROKEN = {
    "open brackets": ("", "["),
    "open list": ('{"a": [', "1, "),
    "open string": ('{"a": "', 'x\\"'),
    "open comment": ('{"a": /*', "* "),
    "unknown escapes": ('{"a": ["', '\\d", "'),
    "objects run together": ("", '{"a": 1}'),
    "open tags": ('{"a": 1}', "<a "),
}


def seconds(work, rounds):
    """CPU time of one round, the best of three runs."""
    runs = []
    for _ in range(3):
        start = time.process_time()
        for _ in range(rounds):
            work()
        runs.append((time.process_time() - start) / rounds)
    return min(runs)


def reading(text):
    """Both readers, past the runaway check, which would stop such text early."""

    def work():
        repaired_calls(Call("1", "forecast", text, origin=0), CONTEXT, None, finished=True, last=True)
        structured(Draft(text), OutputFormat(), RULES.wording)

    return seconds(work, 1)


def main():
    for name, arguments in (("valid", '{"city": "Oslo", "days": 3}'), ("repaired", "{'city': 'Oslo', 'days': '3'}")):
        draft = Draft(calls=(Call("1", "forecast", arguments, origin=0),), finish="calls")
        print(f"{name} call: {seconds(lambda draft=draft: realize(draft, CONTEXT), 2000) * 1e6:.0f} µs")
    for name, (opening, unit) in BROKEN.items():
        small, large = (reading(opening + unit * (size // len(unit))) for size in (100_000, 1_000_000))
        print(f"{name}: {small * 1e3:.1f} ms at 100 KB, {large * 1e3:.1f} ms at 1 MB, {large / small:.1f} times")


if __name__ == "__main__":
    main()
