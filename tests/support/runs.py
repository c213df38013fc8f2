"""Rewarded episodes, made from lists of steps."""

import json

from terret.core.jsontext import members
from terret.core.messages import Draft
from terret.dialects.chat import CHAT
from terret.dialects.parsing import read
from terret.offline.opening import open_store
from terret.store.episodes import StoredEpisode, StoredTurn
from tests.support.chat import assistant, step, tool, user

TOOLS = [tool(name) for name in ("get_order", "get_user", "search_help", "refund_order", "send_voucher")]


def episode(
    name, task, steps, reward, *, outcome="", request="Refund my order.", answer="That is all I can do.", **turn
):
    """A step is a tool, its arguments and its result."""
    messages = [
        user(request),
        *(part for at, each in enumerate(steps) for part in step(*each, f"c{at}")),
        assistant(answer),
    ]
    turns = []
    for at, message in enumerate(messages):
        if message["role"] == "assistant":
            body = json.dumps({"model": "m", "messages": messages[:at], "tools": TOOLS}).encode()
            reading, said = read(CHAT, body), CHAT.read_message(message)
            turns.append(
                StoredTurn(
                    time=1.7e9 + at,
                    fields=members(body) | members(b'{"messages": null}'),
                    parts=reading.document.parts,
                    history=[entry.message for entry in reading.request.transcript.entries],
                    released=Draft(said.text, said.calls, "calls" if said.calls else "stop"),
                    **{"model": "m", **turn},
                )
            )
    return StoredEpisode(name, task=task, reward=reward, outcome=outcome, turns=tuple(turns))


def stored(folder, episodes):
    """The URL of a store that holds them."""
    url = f"sqlite:///{folder}/runs.db"
    with open_store(url, create=True) as store:
        store.save(episodes)
    return url


def shop(tasks=24, runs=2):
    """On every other task the order is a final sale, which must not be refunded. All but one run refund it."""
    for number in range(tasks):
        order, final = {"id": f"A{number}"}, number % 2 == 0
        look = "get_order", order, {**order, "final_sale": final, "item": ("lamp", "mat", "pan")[number % 3]}
        for run in range(runs if number else 4):
            declines = number == run == 0
            steps = [look] if declines else [look, ("refund_order", order, {"refunded": True})]
            yield episode(f"e{number}-{run}", f"t{number}", steps, float(declines or not final))
