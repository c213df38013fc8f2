"""Putting probes to models through a harness. A sample is a whole turn of the engine, with its repairs and retries."""

import asyncio
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from hashlib import sha256

from msgspec import Struct

from terret.core.jsontext import dumps
from terret.core.messages import Draft
from terret.core.record import Episode
from terret.dialects.parsing import read
from terret.dialects.registry import DIALECTS
from terret.engine.commands import Ask, Command, Consult, TurnConfig
from terret.engine.turn import Turn
from terret.offline.compare.cache import Cache
from terret.offline.compare.probes import Harness, Plan, Probe
from terret.offline.models import Models, connected, refusal
from terret.policy.plugins.asking import ask_plugin
from terret.upstreams.http import Http

TARGET, TEACHER = "target", "teacher"

_REFUSED_PROMPT = (400, 413, 422)


class Job(Struct, frozen=True):
    harness: Harness
    role: str
    dialect: str
    body: bytes
    time: float
    client: str


class CallCount(Struct, frozen=True):
    calls: int
    cached: int
    """Samples that need no call, being in the cache or the same request as another's."""
    extra: int
    """The most that retries and checks could add."""


class Sampler:
    def __init__(
        self, models: Models, cache: Cache, names: Mapping[str, str], samples: int, max_tokens: int | None
    ) -> None:
        """`names` gives the model for each role."""
        self._models, self._cache, self._names = models, cache, names
        self._samples, self._max_tokens = samples, max_tokens
        self._drafts = defaultdict[Job, dict[int, Draft | None]](dict)
        self._answered: set[str] = set()

    def jobs(self, harnesses: Sequence[Harness], plan: Plan) -> list[Job]:
        probes = (
            (harness, probe)
            for harness, tasks in zip(harnesses, plan.tasks, strict=True)
            for task in tasks
            for probe in (*task.teachers, *task.targets)
        )
        return list(dict.fromkeys(self._job(harness, probe, role) for harness, probe in probes for role in self._names))

    def call_count(self, jobs: Sequence[Job]) -> CallCount:
        wanted, extra = set[bytes](), 0
        for job in jobs:
            turn = _turn(job)
            body = turn.begin().body
            keys = [key for at in range(self._samples) if not self._cache.get(key := self._key(job, at, body))]
            wanted.update(keys)
            extra += len(keys) * turn.layers.context.live.extra_calls
        return CallCount(len(wanted), len(jobs) * self._samples - len(wanted), extra)

    async def draw(self, jobs: Sequence[Job], parallel: int, advance: Callable[[int], None]) -> None:
        """Harness by harness, so that a request which two of them share is paid for once."""

        async def work(http: Http, queue: Iterator[tuple[Job, int]]) -> None:
            for job, at in queue:
                self._drafts[job][at] = await self._sample(http, job, at)
                advance(1)

        async with connected() as http:
            for harness in dict.fromkeys(job.harness for job in jobs):
                queue = iter([(job, at) for job in jobs if job.harness == harness for at in range(self._samples)])
                workers = [asyncio.create_task(work(http, queue)) for _ in range(parallel)]
                try:
                    await asyncio.wait(workers, return_when=asyncio.FIRST_EXCEPTION)
                    list(queue)  # after a fault nothing new is begun, and calls under way are waited for and kept
                    await asyncio.wait(workers)
                finally:
                    for worker in workers:
                        worker.cancel()
                if faults := [fault for worker in workers if (fault := worker.exception())]:
                    raise faults[0]

    def drafts(self, harness: Harness, probe: Probe, role: str) -> list[Draft | None]:
        """What the agent would have got each time. None is an error."""
        return [draft for _, draft in sorted(self._drafts[self._job(harness, probe, role)].items())]

    def _job(self, harness: Harness, probe: Probe, role: str) -> Job:
        body = probe.body(self._names[role], self._max_tokens)
        return Job(harness, role, probe.turn.dialect, body, probe.turn.time, probe.client)

    def _key(self, job: Job, at: int, body: bytes) -> bytes:
        route = self._models.route(self._names[job.role])
        return sha256(dumps([job.role, route.upstream.shown, route.alias, job.dialect, at]) + body).digest()

    async def _sample(self, http: Http, job: Job, at: int) -> Draft | None:
        turn, model = _turn(job), self._names[job.role]
        step: Command = turn.begin()
        while isinstance(step, Ask):
            status, body = 200, self._cache.get(key := self._key(job, at, step.body))
            fresh, drafts = body is None, len(turn.record().attempts)
            if body is None:
                status, body = await self._models.post(http, model, DIALECTS[job.dialect], step.body)
            step = turn.answered(status, body)
            while isinstance(step, Consult):
                step = turn.consulted(await ask_plugin(step.question))
            if len(turn.record().attempts) > drafts:
                self._answered.add(job.role)
                if fresh:
                    self._cache.put(key, body)
            # From a model that does answer, a refused prompt is the harness's doing, such as by making it too long.
            elif status not in _REFUSED_PROMPT or job.role not in self._answered:
                raise refusal(model, status, body)
        return turn.record().released


def _turn(job: Job) -> Turn:
    snapshot = job.harness.snapshot
    config = TurnConfig(Episode("compare", job.client), snapshot, snapshot, now=job.time)
    return Turn(read(DIALECTS[job.dialect], job.body), config)
