"""POST /terret/api/feedback: rewards for episodes."""

import asyncio

from aiohttp import web

from terret.server.api.auth import owner_to_reward
from terret.server.api.json_io import json_body, json_response
from terret.server.api.storage import recorder_of
from terret.server.api.thread_pools import WRITERS
from terret.server.proxy import PROXY
from terret.store.episodes import SUCCESS
from terret.store.feedback import read_feedback
from terret.store.recorder import Recorder

_OPENING_SECONDS, _LOOK_SECONDS = 60, 0.05


async def post_feedback(request: web.Request) -> web.Response:
    owner = owner_to_reward(request)
    feedback = read_feedback(await json_body(request), owner)
    recorder = recorder_of(proxy := request.app[PROXY])
    await _opened(recorder)
    await request.app[WRITERS].run(lambda: recorder.feedback(feedback))
    proxy.metrics.rewards(feedback.owner, "success" if feedback.reward >= SUCCESS else "failure").inc()
    if proxy.auto:
        proxy.auto.rewarded.set()
    return json_response()


async def _opened(recorder: Recorder) -> None:
    """Wait for the store, which opens after the server starts to listen. Few clients would send feedback again."""
    for _ in range(round(_OPENING_SECONDS / _LOOK_SECONDS)):
        if recorder.opened:
            return
        await asyncio.sleep(_LOOK_SECONDS)
