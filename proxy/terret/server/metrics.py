"""What Prometheus scrapes. docs/operating.md lists the series."""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily
from prometheus_client.registry import Collector

from terret.core.edits import Note
from terret.core.record import Attempt, TurnRecord
from terret.server.turn_summary import steering_rules

_MOST_VALUES = 100
_REQUEST_SECONDS = (0.05, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_ADDED_SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 1)
_PROBABILITIES = (0.05, 0.15, 0.3, 0.5, 0.7, 0.9, 0.999)

M = TypeVar("M", Counter, Histogram)


class Labelled(Generic[M]):
    """A metric whose labels keep at most 100 values each, `other` among them, since clients choose some."""

    def __init__(self, metric: M, labels: int) -> None:
        self._metric: M = metric
        self._values: list[set[str]] = [set() for _ in range(labels)]
        self._series: dict[tuple[str, ...], M] = {}

    def __call__(self, *labels: str) -> M:
        if (series := self._series.get(labels)) is None:
            labels = tuple(map(_bounded, labels, self._values))
            series = self._series[labels] = self._metric.labels(*labels)
        return series


def _bounded(value: str, seen: set[str]) -> str:
    value = value[:100].encode(errors="replace").decode()
    if len(seen) < _MOST_VALUES - 1:
        seen.add(value)
    return value if value in seen else "other"


class _Total(Collector):
    def __init__(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        self._name, self._meaning, self._read = name, meaning, read

    def collect(self) -> list[CounterMetricFamily]:
        return [CounterMetricFamily(self._name, self._meaning, self._read())]


class Metrics:
    def __init__(self) -> None:
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(namespace="terret", registry=self.registry)
        count, time = self._counter, self._histogram
        self.requests = count("requests", "Requests answered.", "route", "status")
        self.request_seconds = time("request_seconds", "Time to a reply's end.", _REQUEST_SECONDS, "route")
        self.reloads = count("reloads", "Reloads of changed files.", "what", "result")
        self.prefix_breaks = count("prefix_breaks", "Conversations met midway, whose prompt may have moved.", "reason")
        self.stand_downs = count("stand_downs", "Turns on which a layer could not see enough to act.", "layer")
        self.withdrawals = count("withdrawn_turns", "Turns of conversations that a withdrawal applies to.", "client")
        self.routed = count("routed_turns", "Turns that were put to a stronger model.", "result")
        self._turns = count("turns", "Turns, by how they ended.", "model", "mode", "ending")
        self._added = time("added_seconds", "Time spent in Terret's own code in a turn.", _ADDED_SECONDS, "dialect")
        self._tokens = count("tokens", "Tokens billed.", "model", "kind", "attempt")
        self._extra_calls = count("extra_calls", "Model calls after a turn's first.", "action")
        self._repairs = count("repairs", "Repairs made.", "kind")
        self._healings = count("healings", "Turns whose history was mended for the upstream.", "kind")
        self._findings = count("findings", "Findings on drafts.", "layer", "kind", "effect")
        self._guards = count("guard_hits", "Drafts that a guard matched.", "guard", "effect", "mode")
        self._rewrites = count("rewrites", "Calls that a rewrite changed.", "rule", "mode")
        self._steering = count("steered_turns", "Turns that a steering rule applied to.", "rule", "mode")
        self._decisions = count("decisions", "The controller's decisions.", "controller", "action")
        self._chances = time("decision_probability", "The chance that a decision had.", _PROBABILITIES, "action")
        self._advice = count("advice", "What a controller in shadow would have done.", "action", "advice")
        self._skills = count("skills", "Skills given to the model.", "skill")
        self._loops = count("loops", "Loops and stalls pointed out to the model.", "detector", "kind")
        self._notes = count("notes", "Notes added to the conversation.", "layer", "kind")
        self._shadow = count("shadow", "Notes, repairs and findings that were only watched.", "layer", "kind")
        self._faults = count("layer_faults", "Errors in a layer, which was passed over.", "layer")

    def gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(name, meaning, namespace="terret", registry=self.registry)

    def total(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        """Export a counter whose value is read from elsewhere at each scrape."""
        self.registry.register(_Total(f"terret_{name}", meaning, read))

    def count_turn(self, record: TurnRecord) -> None:
        self._turns(record.model, record.mode, record.ending).inc()
        self._added(record.dialect).observe(record.own_seconds)
        for note in record.edits:
            if isinstance(note, Note):
                self._count_note(note, record)
        for rule in steering_rules(record):
            self._steering(rule, "shadow" if "steering" in record.shadowed else "on").inc()
        for number, attempt in enumerate(record.attempts):
            self._count_tokens(attempt, record.model, "extra" if number else "first")
            self._count_draft(attempt, record)
            if record.mode == "on":
                self._count_decision(attempt)
        for kind in record.healed:
            self._healings(kind).inc()
        for layer in record.faults:
            self._faults(layer).inc()

    def _count_note(self, note: Note, record: TurnRecord) -> None:
        if note.layer in record.shadowed:
            self._shadow(note.layer, note.kind).inc()
            return
        self._notes(note.layer, note.kind).inc()
        if note.layer == "skills":
            self._skills(note.rule).inc()
        elif note.kind.startswith("loop"):
            self._loops(note.rule, note.kind).inc()

    def _count_tokens(self, attempt: Attempt, model: str, which: str) -> None:
        usage = attempt.usage
        for kind, tokens in (("prompt", usage.prompt), ("completion", usage.completion), ("cached", usage.cached)):
            if tokens:
                self._tokens(attempt.upstream or model, kind, which).inc(tokens)

    def _count_draft(self, attempt: Attempt, record: TurnRecord) -> None:
        for repair in attempt.repairs:
            watched = repair.layer in record.shadowed
            if repair.rule:
                self._rewrites(repair.rule, "shadow" if watched else "on").inc()
            else:
                (self._shadow(repair.layer, repair.kind) if watched else self._repairs(repair.kind)).inc()
        for finding in attempt.findings:
            layer, kind, effect = finding.layer, finding.kind, finding.effect
            (self._shadow(layer, kind) if finding.shadow else self._findings(layer, kind, effect)).inc()
            if layer == "guards":
                self._guards(finding.rule, effect, "shadow" if finding.shadow else "on").inc()

    def _count_decision(self, attempt: Attempt) -> None:
        decision = attempt.decision
        self._decisions(decision.controller, decision.action).inc()
        if len(decision.allowed) > 1:
            self._chances(decision.action).observe(decision.probability)
        if decision.advice:
            self._advice(decision.action, decision.advice).inc()
        if decision.action != "call":
            self._extra_calls(decision.action).inc()

    def _counter(self, name: str, meaning: str, *labels: str) -> Labelled[Counter]:
        return Labelled(Counter(name, meaning, labels, namespace="terret", registry=self.registry), len(labels))

    def _histogram(self, name: str, meaning: str, buckets: Sequence[float], *labels: str) -> Labelled[Histogram]:
        metric = Histogram(name, meaning, labels, namespace="terret", registry=self.registry, buckets=buckets)
        return Labelled(metric, len(labels))
