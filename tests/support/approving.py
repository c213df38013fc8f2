"""A policy under which large refunds wait, and the person who decides on them."""

import asyncio

from tests.support.chat import call, reply, tool, user
from tests.support.desk import api

POLICY = """version: 1
guards:
  - {name: large, tool: refund, when: args.amount > 100, effect: approve, say: A manager decides.}
"""
SCHEMA = {"amount": {"type": "integer"}, "note": {"type": "string"}}
ASK = {"messages": [user("Refund my order.")], "tools": [tool("refund", SCHEMA, ["amount"]), tool("look_up")]}


def refund(*amounts, text=None):
    return reply(text, *(call("refund", {"amount": each}, f"call_{at}") for at, each in enumerate(amounts)))


def asking(rig, body=ASK, **options):
    return asyncio.create_task(rig.ask(body, **options))


async def until(holds):
    async with asyncio.timeout(20):
        while not (found := await holds()):  # noqa: ASYNC110 - nothing signals it
            await asyncio.sleep(0.01)
    return found


async def pending(rig, count=1):
    async def listed():
        approvals = (await api(rig, "GET approvals"))[1]["approvals"]
        return approvals if len(approvals) == count else None

    return await until(listed)


async def waiting(rig, count=1):
    async def counted():
        return await rig.metric("approvals_waiting") == count

    await until(counted)


async def decide(rig, approval, approved, **more):
    return await api(rig, f"POST approvals/{approval['id']}", {"approved": approved, **more})


async def leave(rig, request):
    """The client gives up."""
    request.cancel()
    await waiting(rig, 0)
