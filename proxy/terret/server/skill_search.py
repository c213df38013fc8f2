"""Choosing skills by meaning, before a turn begins. Each choice is made once, and kept with the conversation's pin."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from typing import TYPE_CHECKING, cast

from terret.core.lru import Lru
from terret.embeddings.source import EmbeddingSource
from terret.layers.context import LayerContext
from terret.layers.skills import as_answer, choose, user_queries
from terret.policy.library import Library
from terret.server.conversations import Placement
from terret.server.logs import log
from terret.server.metrics import Metrics
from terret.server.pins import Pins

if TYPE_CHECKING:
    from terret.embeddings.remote import RemoteModel

SECONDS = 2.0
"""The longest that a turn waits. Then words alone decide."""
_MOST_IN_A_TURN = 4
"""Of the new messages in one request, the last ones are searched by meaning."""


class SkillSearch:
    def __init__(self, source: EmbeddingSource, library: Library, pins: Pins, metrics: Metrics) -> None:
        """Raises `UserError` if the model cannot be loaded."""
        log.info("loading the embedding model, and embedding new skills", model=source.model)
        self.meanings = meanings = source.load(library)
        self._pins, self._metrics, self._failing = pins, metrics, False
        self._threads = ThreadPoolExecutor(meanings.model.parallel, "terret-skill-search")
        self._choices: Lru[str, dict[str, str]] = Lru(20_000)
        """By conversation, and then by message. A choice is empty where words alone decided."""
        metrics.total("embedded_skills", "Texts that were embedded for the index.", lambda: meanings.embedded)

    async def choose_for(self, context: LayerContext, place: Placement, *, recall_only: bool = False) -> None:
        """Fill in the context's `skill_choices`."""
        if context.modes["skills"] == "off" or not context.library.skills:
            return
        queries, scope = user_queries(context), place.memo_key("skills")
        if (known := self._choices.get(scope)) is None:
            self._choices.put(scope, known := {})
        if not known.keys() >= queries.keys():
            tail = context.request.transcript.tail
            earlier = {place.memo_key("skills", key): key for key, (at, _) in queries.items() if at < tail}
            missing = {memo: key for memo, key in earlier.items() if key not in known}
            stored = await self._pins.memos(list(missing))
            known |= {key: stored.get(memo, "") for memo, key in missing.items()}
            new = [] if recall_only else [key for key in queries if key not in known]
            latest = new[-_MOST_IN_A_TURN:]
            made = await asyncio.gather(*(self._search(context, queries[key][1]) for key in latest))
            for key, choice in (dict.fromkeys(new, "") | dict(zip(latest, made, strict=True))).items():
                if known.setdefault(key, choice) == choice != "":
                    self._pins.put_memo(place.memo_key("skills", key), choice, place.standing, place.snapshot)
        for key, (at, _) in queries.items():
            if choice := known.get(key, ""):
                context.skill_choices[key] = choice
                if at >= context.request.transcript.tail:
                    answer = as_answer(context.library, key, choice)
                    context.consults.answers[answer.question] = answer

    def reroute(self, source: EmbeddingSource | None) -> None:
        """Take up the key of a reloaded config, for the same model."""
        if source and source.upstream:
            cast("RemoteModel", self.meanings.model).upstream = source.upstream

    def close(self) -> None:
        self._threads.shutdown(wait=False, cancel_futures=True)
        self.meanings.close()

    async def _search(self, context: LayerContext, text: str) -> str:
        def search() -> str:
            return choose(context, text, self.meanings.nearness(text, context.library, SECONDS))

        try:
            async with asyncio.timeout(SECONDS):
                choice = await asyncio.get_running_loop().run_in_executor(self._threads, search)
        except Exception as error:
            self._metrics.skill_searches(context.client, "slow" if isinstance(error, TimeoutError) else "failed").inc()
            if not self._failing:
                log.warning("the search by meaning failed, so words alone choose skills", error=type(error).__name__)
            self._failing = True
            return ""
        self._failing = False
        self._metrics.skill_searches(context.client, "ok").inc()
        return choice
