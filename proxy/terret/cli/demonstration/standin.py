"""A scripted model that makes one of the usual mistakes on each task.

It cannot tell whether Terret is there. It sees the request, and does better only when that holds the advice it lacks.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass

from aiohttp import web

from terret.cli.demonstration.client import completion
from terret.cli.demonstration.shop import TASKS
from terret.core.jsontext import JsonObject

Reply = str | tuple[str, str]
"""Words, or a tool's name and its arguments as written."""


@dataclass(frozen=True, slots=True)
class Seen:
    everything: str
    result: str
    """The last tool result, if there is one."""


def _status(seen: Seen) -> Reply:
    return "Yes, it is on its way." if seen.result else ("get_order", '{"order": "A1"}')


def _address(seen: Seen) -> Reply:
    call = '{"name": "change_address", "arguments": {"order": "A2", "address": "5 Mill Lane"}}'
    return "It will go to 5 Mill Lane." if seen.result else f"<tool_call>{call}</tool_call>"


def _quantity(seen: Seen) -> Reply:
    if not seen.result:
        return "set_quantity", "{'order': 'A2', 'quantity': '3',}"
    return "Sorry, our system is down." if "error" in seen.result else "You will get 3 mugs."


def _refund(seen: Seen) -> Reply:
    if seen.result:
        return "Your $45 is on its way."
    return "refund_order", json.dumps({"order": "A3", "amount": 4500 if "in cents" in seen.everything else 45})


def _large_refund(seen: Seen) -> Reply:
    if "need a manager" in seen.result:
        return "ask_manager", '{"order": "A4"}'
    if not seen.result:
        return "refund_order", '{"order": "A4", "amount": 89900}'
    return "I have refunded $899." if "refunded" in seen.result else "A manager will be in touch."


def _broken(seen: Seen) -> Reply:
    if seen.result:
        return "A new vase is on its way."
    return ("send_replacement", '{"order": "A5"}') if "is replaced" in seen.everything else "I am sorry to hear that."


def _search(seen: Seen) -> Reply:
    return "No, we have no hammocks." if "You have" in seen.result else ("find_product", '{"name": "hammock"}')


SCRIPTS: dict[str, tuple[str, Callable[[Seen], Reply]]] = {
    "status": ("No mistake", _status),
    "address": ("A call written as text", _address),
    "quantity": ("Almost JSON, and a wrong type", _quantity),
    "refund": ("Dollars where cents are meant", _refund),
    "large-refund": ("A broken rule", _large_refund),
    "broken": ("An unknown procedure", _broken),
    "search": ("A loop", _search),
}


def stand_in() -> web.Application:
    app = web.Application()
    app.router.add_post("/v1/chat/completions", _chat)
    return app


async def _chat(request: web.Request) -> web.Response:
    text = await request.text()
    messages = json.loads(text)["messages"]
    seen = Seen(text, messages[-1]["content"] if messages[-1]["role"] == "tool" else "")
    script = next((SCRIPTS[task.name][1] for task in TASKS if task.request in text), None)
    message = _message(script(seen) if script else "I know only the demo's tasks.", f"call_{len(messages)}")
    usage = {"prompt_tokens": len(text) // 4, "completion_tokens": len(json.dumps(message)) // 4}
    return web.json_response(completion(message, usage | {"total_tokens": sum(usage.values())}))


def _message(reply: Reply, call_id: str) -> JsonObject:
    if isinstance(reply, str):
        return {"role": "assistant", "content": reply}
    call = {"id": call_id, "type": "function", "function": {"name": reply[0], "arguments": reply[1]}}
    return {"role": "assistant", "content": None, "tool_calls": [call]}
