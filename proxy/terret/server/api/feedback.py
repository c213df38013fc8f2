"""Rewards for episodes."""

import asyncio

from aiohttp import web

from terret.server.api.auth import owner_to_reward
from terret.server.api.json_io import json_body, json_response
from terret.server.api.storage import recorder_of
from terret.server.api.thread_pools import THREAD_POOLS
from terret.server.proxy import PROXY
from terret.store.feedback import read_feedback
from terret.store.recorder import Recorder

_OPENING_SECONDS, _LOOK_SECONDS = 60, 0.05


async def post_feedback(request: web.Request) -> web.Response:
    owner = owner_to_reward(request)
    feedback = read_feedback(await json_body(request), owner)
    recorder = recorder_of(request.app[PROXY])
    await _opened(recorder)
    await request.app[THREAD_POOLS].writing.run(lambda: recorder.feedback(feedback))
    return json_response()


async def _opened(recorder: Recorder) -> None:
    """The server listens before its store is open. That is no outage, and few clients send feedback twice."""
    for _ in range(round(_OPENING_SECONDS / _LOOK_SECONDS)):
        if recorder.opened:
            return
        await asyncio.sleep(_LOOK_SECONDS)
