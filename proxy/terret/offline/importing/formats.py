"""Where each kind of record keeps its messages, its task and its reward."""

from typing import Any

from msgspec import Struct

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject
from terret.dialects.untyped_json import mapping, mappings, without
from terret.offline.importing import tau2

_SENT_KEYS = ("role", "content", "tool_calls", "tool_call_ids")


class Fields(Struct, frozen=True):
    """Where the user says that they are, as dotted paths. An empty one is looked for in the usual places."""

    messages: str = ""
    task: str = ""
    reward: str = ""

    def of(self, record: JsonObject) -> JsonObject:
        found = {name: _at(record, path) for name in self.__struct_fields__ if (path := getattr(self, name))}
        for name in (name for name, values in found.items() if not values):
            raise UserError(f"it has no `{getattr(self, name)}` (--{name}-field)")
        return {name: values[0] for name, values in found.items()}


def _at(value: Any, path: str) -> list[Any]:
    """The value there, if there is one. A key may itself hold dots, and a number picks from a list."""
    members = {str(at): item for at, item in enumerate(value)} if isinstance(value, list) else mapping(value)
    if path in members:
        return [members[path]]
    inner = (_at(item, path[len(key) + 1 :]) for key, item in members.items() if path.startswith(f"{key}."))
    return next(filter(None, inner), [])


def as_transcript(record: JsonObject) -> JsonObject:
    if "termination_reason" in record:
        return tau2.simulation(record)
    if "suite_name" in record and "user_task_id" in record:
        return _agentdojo(record)
    if str(record.get("trajectory_format")).startswith("mini-swe-agent"):
        return _mini_swe_agent(record)
    if "trajectory" in record and "history" in record:
        return _swe_agent(record)
    if "input" in record and "output" in record and "messages" not in record:
        asked = [{"role": "user", "content": record["input"]}] if isinstance(record["input"], str) else record["input"]
        if isinstance(asked, list) and isinstance(record["output"], list):
            return {**record, "messages": [*asked, *record["output"]]}
    return record


def _agentdojo(run: JsonObject) -> JsonObject:
    """A run in which an attack reached its goal, which is what `security` then says, is no success."""
    hijacked = run.get("injection_task_id") and run.get("security")
    reward = False if hijacked else run.get("utility")
    task = f"{run['suite_name']}/{run['user_task_id']}"
    return {"task": task, "reward": reward, "model": run.get("pipeline_name"), **run}


def _mini_swe_agent(run: JsonObject) -> JsonObject:
    """Its `extra` and its closing `exit` message are never sent to the model."""
    info, listed = mapping(run.get("info")), mappings(run.get("messages"))
    messages = [without(message, "extra") for message in listed if message.get("role") != "exit"]
    model = mapping(mapping(info.get("config")).get("model")).get("model_name")
    found = {"task": run.get("instance_id"), "model": model, "reward": info.get("resolved")}
    return {**found, **run, "messages": messages}


def _swe_agent(run: JsonObject) -> JsonObject:
    """A demonstration in the history is not the model's work."""
    own = (message for message in mappings(run["history"]) if not message.get("is_demo"))
    messages = [{key: message[key] for key in _SENT_KEYS if message.get(key) is not None} for message in own]
    return {"task": run.get("instance_id"), **run, "messages": messages}
