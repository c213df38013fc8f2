"""What Prometheus scrapes. docs/operating.md lists the series."""

from collections.abc import Callable, Collection, Sequence
from itertools import pairwise, product
from typing import get_args

import prometheus_client
from prometheus_client import CollectorRegistry, Counter, Gauge, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, InfoMetricFamily, Metric
from prometheus_client.registry import Collector

from terret.core.decisions import Action
from terret.core.edits import WITHHELD, Note
from terret.core.findings import GUARD_ERROR
from terret.core.messages import Usage
from terret.core.record import Attempt, Ending, TurnRecord, across_attempts, model_calls
from terret.layers.regulation.detectors import AFTER_REPLIES, AFTER_RESULTS
from terret.layers.stack import STACK
from terret.policy.snapshot import Snapshot
from terret.server.guard_health import guard_errors
from terret.server.metric_labels import Labelled
from terret.server.turn_summary import steering_rules

_REQUEST_SECONDS = (0.05, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)
_ADDED_SECONDS = (0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 1)
_PROBABILITIES = (0.05, 0.15, 0.3, 0.5, 0.7, 0.9, 0.999)

_LAYERS = [layer.name for layer in STACK]
_LOOP_NOTES = ("loop-hint", "loop-directive")
_MOST_SKILLS_STARTED = 100


class _Read(Collector):
    """A metric that is made anew at each scrape."""

    def __init__(self, read: Callable[[], Metric]) -> None:
        self._read = read

    def collect(self) -> list[Metric]:
        return [self._read()]


class Metrics:
    def __init__(self) -> None:
        prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]
        self.registry = CollectorRegistry()
        ProcessCollector(namespace="terret", registry=self.registry)
        self._clients: set[str] = set()
        self.reloads = self._counter("reloads", "Reloads of changed files.", "what", "result")

        self._faults = self._counter("layer_faults", "Errors in a layer, which was passed over.", "layer")
        # Each of the rest takes the client as its first label.
        count, time = self._client_counter, self._client_histogram
        self.requests = count("requests", "Requests answered.", "route", "status")
        self.request_seconds = time("request_seconds", "Time to a reply's end.", _REQUEST_SECONDS, "route")
        self.prefix_breaks = count("prefix_breaks", "Conversations met midway, whose prompt may have moved.", "reason")
        self.stand_downs = count("stand_downs", "Turns on which a layer could not see enough to act.", "layer")
        self.withdrawals = count("withdrawn_turns", "Turns of conversations that a withdrawal applies to.")
        self.approvals = count("approvals", "Calls whose wait for a person has ended.", "result")
        self.webhooks = self._counter("approval_webhooks", "Messages to the approval webhook.", "result")

        self.routed = count("routed_turns", "Turns that were put to a stronger model.", "result")
        self._turns = count("turns", "Turns, by how they ended.", "model", "mode", "ending")
        self._added = time("added_seconds", "Time spent in Terret's own code in a turn.", _ADDED_SECONDS, "dialect")
        self._tokens = count("tokens", "Tokens billed.", "model", "kind", "attempt")
        self._cost = count("cost", "The cost of model calls, at the config file's prices.", "model", "attempt")
        self._unpriced = count("unpriced_calls", "Model calls whose cost is not known.", "model")
        self._looks = count("second_looks", "Extra attempts, by whether they changed the draft.", "model", "result")
        self.rewards = count("rewards", "Rewards posted.", "result")
        self._unknown_usage = count("unknown_usage", "Model calls whose tokens the server did not give.", "model")
        self._extra_calls = count("extra_calls", "Model calls after a turn's first.", "action")
        self._repairs = count("repairs", "Repairs made.", "kind")
        self._healings = count("healings", "Turns whose history was mended for the upstream.", "kind")
        self._findings = count("findings", "Findings on calls and answers.", "layer", "kind", "effect")
        self._guards = count("guard_hits", "Calls and answers that a guard matched.", "guard", "effect", "mode")
        self._guard_errors = count("guard_errors", "Turns on which a guard could not be evaluated.", "guard")
        self._rewrites = count("rewrites", "Calls that a rewrite changed.", "rule", "mode")
        self._steering = count("steered_turns", "Turns that a steering rule applied to.", "rule", "mode")
        self._decisions = count("decisions", "The controller's decisions.", "controller", "action")
        self._chances = time("decision_probability", "The chance that a decision had.", _PROBABILITIES, "action")
        self._advice = count("advice", "What a controller in shadow would have done.", "action", "advice")
        self._skills = count("skills", "Skills given to the model.", "skill")
        self._withheld = count("skills_withheld", "Skills that were called for, and had no room.", "skill")
        self.skill_searches = count("skill_searches", "Messages that were searched by meaning.", "result")
        self._loops = count("loops", "Loops and stalls pointed out to the model.", "detector", "kind")
        self._notes = count("notes", "Notes added to the conversation.", "layer", "kind")
        self._shadow = count("shadow", "Notes, repairs and findings that were only watched.", "layer", "kind")

    def gauge(self, name: str, meaning: str) -> Gauge:
        return Gauge(name, meaning, namespace="terret", registry=self.registry)

    def total(self, name: str, meaning: str, read: Callable[[], float]) -> None:
        """Export a counter whose value is read from elsewhere at each scrape."""
        self.registry.register(_Read(lambda: CounterMetricFamily(f"terret_{name}", meaning, read())))

    def info(self, name: str, meaning: str, read: Callable[[], dict[str, str]]) -> None:
        """Export NAME_info, one series whose labels are read from elsewhere at each scrape."""
        self.registry.register(_Read(lambda: InfoMetricFamily(f"terret_{name}", meaning, read())))

    def start_series(self, snapshot: Snapshot, clients: Collection[str], *, shadow: bool) -> None:
        """Start at zero each series whose labels are known. With `shadow`, the server runs some turns in shadow."""
        self.reloads.start(product(("policies", "config", "controller"), ("ok", "failed")))
        self._faults.start(product([*_LAYERS, "control", "dialect", "healing"]))
        self._loops.start(product(clients, AFTER_RESULTS | AFTER_REPLIES, _LOOP_NOTES))
        self._shadow.start(product(clients, ["regulation"], _LOOP_NOTES))
        self._extra_calls.start(product(clients, [action for action in get_args(Action) if action != "call"]))
        self.prefix_breaks.start(product(clients, ("no-pin", "no-snapshot")))
        self.stand_downs.start(product(clients, _LAYERS))
        self.withdrawals.start(product(clients))
        self.rewards.start(product(clients, ("success", "failure")))
        if snapshot.asks_people:
            self.approvals.start(product(clients, ("approved", "refused", "expired", "withdrawn", "failed")))
            self.webhooks.start(product(("sent", "failed")))
        self._skills.start(product(clients, [skill.name for skill in snapshot.library.skills[:_MOST_SKILLS_STARTED]]))
        for client in clients:
            self._start_rules(snapshot.for_client(client), client, shadow)

    def _start_rules(self, snapshot: Snapshot, client: str, shadow: bool) -> None:
        def modes(layer: str) -> list[str]:
            watched = shadow or any(getattr(each.sections.layers, layer) == "shadow" for each in snapshot.policies)
            return ["on", "shadow"] if watched else ["on"]

        guards, rewrites, steering = modes("guards"), modes("rewrites"), modes("steering")
        for sections in (policy.sections for policy in snapshot.policies):
            for guard in sections.guards:
                effect = "deny" if guard.effect == "block" else guard.effect
                self._guards.start((client, guard.name, effect, m) for m in (["shadow"] if guard.shadow else guards))
            self._guard_errors.start((client, guard.name) for guard in sections.guards)
            self._rewrites.start(product([client], [rule.name for rule in sections.rewrites], rewrites))
            self._steering.start(product([client], [rule.name for rule in sections.steering], steering))

    def count_turn(self, record: TurnRecord) -> None:
        client = record.episode.owner
        self._count_ending(record, client)
        self._added(client, record.dialect).observe(record.own_seconds)
        for note in record.edits:
            if isinstance(note, Note):
                self._count_note(note, record, client)
        for rule in steering_rules(record):
            self._steering(client, rule, "shadow" if "steering" in record.shadowed else "on").inc()
        if any(attempt.repairs or attempt.findings for attempt in record.attempts):
            self._count_drafts(record, client)
        self._count_calls(record, client)
        for attempt in record.attempts[record.resumed :] if record.mode == "on" else ():
            self._count_decision(attempt, client)
        for kind in record.healed:
            self._healings(client, kind).inc()
        for layer in record.faults:
            self._faults(layer).inc()

    def _count_ending(self, record: TurnRecord, client: str) -> None:
        """A model's name is not known at load, so its first turn starts the series of the other endings."""
        if not self._turns.has(client, record.model, record.mode, record.ending):
            for ending in get_args(Ending):
                self._turns(client, record.model, record.mode, ending)
        self._turns(client, record.model, record.mode, record.ending).inc()

    def _count_note(self, note: Note, record: TurnRecord, client: str) -> None:
        if note.layer in record.shadowed:
            self._shadow(client, note.layer, note.kind).inc()
            return
        if note.kind == WITHHELD:
            self._withheld(client, note.rule).inc()
            return
        self._notes(client, note.layer, note.kind).inc()
        if note.layer == "skills":
            self._skills(client, note.rule).inc()
        elif note.kind in _LOOP_NOTES:
            self._loops(client, note.rule, note.kind).inc()

    def _count_calls(self, record: TurnRecord, client: str) -> None:
        for model, usage, which in model_calls(record.model, record.attempts, record.answers)[record.resumed :]:
            self._count_usage(usage, client, model, which)
        for before, after in pairwise(record.attempts):
            result = "unchanged" if after.draft.says_same(before.draft) else "changed"
            self._looks(client, after.upstream or record.model, result).inc()

    def _count_usage(self, usage: Usage, client: str, model: str, which: str) -> None:
        if usage.cost is None:
            self._unpriced(client, model).inc()
        elif usage.cost or usage.known:
            self._cost(client, model, which).inc(usage.cost)
        if not usage.known:
            self._unknown_usage(client, model).inc()
        for kind, tokens in (("prompt", usage.prompt), ("completion", usage.completion), ("cached", usage.cached)):
            if tokens:
                self._tokens(client, model, kind, which).inc(tokens)

    def _count_drafts(self, record: TurnRecord, client: str) -> None:
        repairs = [[(made.layer, made.kind, made.rule) for made in attempt.repairs] for attempt in record.attempts]
        for layer, kind, rule in across_attempts(repairs):
            watched = layer in record.shadowed
            if rule:
                self._rewrites(client, rule, "shadow" if watched else "on").inc()
            else:
                (self._shadow(client, layer, kind) if watched else self._repairs(client, kind)).inc()
        findings = [[(f.layer, f.kind, f.effect, f.rule, f.shadow) for f in each.findings] for each in record.attempts]
        for layer, kind, effect, rule, watched in across_attempts(findings):
            if kind == GUARD_ERROR and watched:  # it is broken, and not in shadow
                continue
            (self._shadow(client, layer, kind) if watched else self._findings(client, layer, kind, effect)).inc()
            if layer == "guards":
                self._guards(client, rule, effect, "shadow" if watched else "on").inc()
        for rule in {finding.rule for attempt in record.attempts for finding in guard_errors(attempt)}:
            self._guard_errors(client, rule).inc()

    def _count_decision(self, attempt: Attempt, client: str) -> None:
        decision = attempt.decision
        self._decisions(client, decision.controller, decision.action).inc()
        if len(decision.allowed) > 1:
            self._chances(client, decision.action).observe(decision.probability)
        if decision.advice:
            self._advice(client, decision.action, decision.advice).inc()
        if decision.action != "call":
            self._extra_calls(client, decision.action).inc()

    def _counter(self, name: str, meaning: str, *labels: str) -> Labelled[Counter]:
        metric = Counter(name, meaning, labels, namespace="terret", registry=self.registry)
        return Labelled(metric, labels, self._clients)

    def _client_counter(self, name: str, meaning: str, *labels: str) -> Labelled[Counter]:
        return self._counter(name, meaning, "client", *labels)

    def _client_histogram(self, name: str, meaning: str, buckets: Sequence[float], *labels: str) -> Labelled[Histogram]:
        labels = ("client", *labels)
        metric = Histogram(name, meaning, labels, namespace="terret", registry=self.registry, buckets=buckets)
        return Labelled(metric, labels, self._clients)
