"""A proxy with a store and a small policy, and a client for its API."""

import json
from contextlib import asynccontextmanager

from terret.store.address import address_of
from terret.store.options import StorageOptions
from terret.store.recorder import Recorder
from tests.support.chat import call, reply, tool, user
from tests.support.rig import ADMIN_TOKEN, running

TOOLS = [
    tool("refund", {"order": {"type": "string"}, "amount": {"type": "integer"}}, ["order", "amount"], "Pays back."),
    tool("ask_manager", {"order": {"type": "string"}}),
]
POLICY = """version: 1
contract:
  tools:
    refund:
      note: Amounts are in cents.
guards:
  - name: refund-limit
    tool: refund
    when: args.amount > 10000
    effect: deny
    say: That needs a manager.
"""
TOO_MUCH = reply(None, call("refund", {"order": "A4", "amount": 89900}))
MANAGER = reply(None, call("ask_manager", {"order": "A4"}))
MISTYPED = reply(None, call("refund", {"order": "A3", "amount": "4500"}))


@asynccontextmanager
async def desk(folder, storage=None, **settings):
    recorder = Recorder(
        address_of(f"sqlite:///{folder}/store/terret.db"), storage or StorageOptions(), lambda trouble: None
    )
    recorder.start()
    try:
        async with running(folder, recorder=recorder, **settings) as rig:
            rig.save("policies/shop.yaml", POLICY)
            yield rig
    finally:
        recorder.close()


async def turn(rig, episode, messages, *replies, headers=None):
    """`messages` may be the text of a user's first message."""
    rig.upstream.script(*replies or [reply("Done.")])
    body = {"messages": [user(messages)] if isinstance(messages, str) else messages, "tools": TOOLS}
    return await rig.ask(body, headers={"x-terret-episode": episode, **(headers or {})})


async def api(rig, route, body=None, *, token=ADMIN_TOKEN, **params):
    """From a route such as `GET episodes/e`, the status and the JSON."""
    method, path = route.split(" ")
    data = body if body is None or isinstance(body, bytes) else json.dumps(body)
    headers = {"authorization": f"Bearer {token}"} if token else {}
    url = f"{rig.url}/terret/api/{path}"
    async with rig.http.request(method, url, data=data, params=params, headers=headers) as response:
        return response.status, await response.json()
