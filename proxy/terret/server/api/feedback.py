"""Rewards for episodes."""

from aiohttp import web

from terret.server.api.answers import json_answer, posted
from terret.server.api.permission import owner_to_reward
from terret.server.api.storage import recorder_of
from terret.server.api.threads import THREADS
from terret.server.proxy import PROXY
from terret.store.feedback import read_feedback


async def post_feedback(request: web.Request) -> web.Response:
    owner = owner_to_reward(request)
    feedback = read_feedback(await posted(request), owner)
    recorder = recorder_of(request.app[PROXY])
    await request.app[THREADS].writing.run(lambda: recorder.feedback(feedback))
    return json_answer()
