"""Guards that are in force and protect nothing: those that cannot be evaluated, and those whose tool nobody offers.

It is what this process has seen since the policies last changed.
"""

from collections.abc import Callable, Iterator

from prometheus_client.core import GaugeMetricFamily
from prometheus_client.registry import Collector

from terret.core.findings import GUARD_ERROR, Finding
from terret.core.lru import Lru
from terret.core.record import Attempt, TurnRecord
from terret.core.tools import Toolset
from terret.layers.guards.call_parsing import bounded
from terret.layers.guards.evaluation import judges
from terret.policy.patterns import Glob
from terret.policy.problems import Problem
from terret.policy.sections.guards import Guard
from terret.policy.snapshot import Snapshot
from terret.server.logs import log


def guard_errors(attempt: Attempt) -> list[Finding]:
    """A call that the model wrote wrongly cannot be judged either, but that is no fault of the guard's."""
    errors = [finding for finding in attempt.findings if finding.kind == GUARD_ERROR]
    malformed = {finding.call for finding in attempt.findings if errors and finding.layer == "realization"}
    return [finding for finding in errors if finding.call not in malformed]


class GuardHealth(Collector):
    def __init__(self, current: Callable[[], Snapshot]) -> None:
        self._current, self._digest = current, ""
        self._errors: dict[str, str] = {}
        """By guard, what it last said when it could not be evaluated."""
        self._offered: set[tuple[Glob, ...]] = set()
        """The `tool` lists that some request has met. They outlast a reload."""
        self._toolsets: Lru[str, bool] = Lru(256)

    def on_turn(self, record: TurnRecord, tools: Toolset) -> None:
        snapshot = self._current()
        if snapshot.digest != self._digest:
            self._digest, self._errors, self._toolsets = snapshot.digest, {}, Lru(256)
        if snapshot.policies and tools and not self._toolsets.get(tools.digest):
            self._toolsets.put(tools.digest, True)
            for guard in (guard for policy in snapshot.policies for guard in policy.sections.guards):
                if self._lacks_tool(guard) and any(judges(guard, bounded(name)) for name in tools):
                    self._offered.add(guard.tool)
        for finding in (finding for each in record.attempts if each.findings for finding in guard_errors(each)):
            if finding.rule not in self._errors:
                log.warning("A guard could not be evaluated. The console says why.", guard=finding.rule)
            self._errors[finding.rule] = finding.say

    def problems(self) -> list[Problem]:
        return list(self._problems())

    def collect(self) -> list[GaugeMetricFamily]:
        meaning = "1 for a guard whose tool no request has offered, once some request has offered tools."
        family = GaugeMetricFamily("terret_guard_tool_missing", meaning, labels=["guard"])
        missing: dict[str, bool] = {}
        for guard in (guard for policy in self._current().policies for guard in policy.sections.guards if guard.tool):
            missing[guard.name] = missing.get(guard.name, False) or self._lacks_tool(guard)
        for name, lacks in missing.items():
            family.add_metric([name], lacks)
        return [family]

    def _problems(self) -> Iterator[Problem]:
        snapshot = self._current()
        for policy in snapshot.policies if snapshot.digest == self._digest else ():
            for at, guard in enumerate(policy.sections.guards):
                place = policy.file, policy.tree.line_of("guards", at)
                if said := self._errors.get(guard.name):
                    result = "stops such calls" if guard.blocks and not guard.shadow else "lets such calls pass"
                    yield Problem(*place, f"`{guard.name}` could not be evaluated, and {result}.", said)
                elif self._lacks_tool(guard):
                    names = ", ".join(f"`{tool.source}`" for tool in guard.tool[:3])
                    yield Problem(*place, f"No request has offered the tool of `{guard.name}`.", f"Check {names}.")

    def _lacks_tool(self, guard: Guard) -> bool:
        has_seen_tools = bool(self._toolsets) and self._current().digest == self._digest
        return bool(guard.tool) and has_seen_tools and guard.tool not in self._offered
