"""A request as the simulated model reads it."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from terret.core.jsontext import JsonObject, loads_object


@dataclass(frozen=True, slots=True)
class Act:
    tool: str
    arguments: JsonObject


Move = Act | str
"""A call, or a reply in words."""


@dataclass(frozen=True, slots=True)
class Step:
    act: Act
    result: JsonObject
    remark: str
    """Any words after the result's JSON."""

    @property
    def error(self) -> str:
        return str(self.result.get("error", ""))


class View:
    def __init__(self, body: JsonObject) -> None:
        messages = body["messages"]
        self.tools = {tool["function"]["name"]: tool["function"] for tool in body.get("tools") or ()}
        self.system = "\n".join(_text(one) for one in messages if one["role"] in ("system", "developer"))
        opening = next((_text(one) for one in messages if one["role"] == "user"), "")
        self.task, _, self.briefing = opening.partition("\n")
        self.steps: list[Step] = []
        self.draft: Move | None = None
        """What the model last said, if that was answered with words and not with a result."""
        self.said: list[str] = []
        """The words in each message that came after the task."""
        self.length = len(messages)
        last: Move | None = None
        for message in messages:
            if message["role"] == "assistant":
                last = _move(message)
            elif last is not None:
                self._hear(last, _text(message))

    def _hear(self, last: Move, text: str) -> None:
        try:
            result, end = json.JSONDecoder().raw_decode(text)
        except ValueError:
            result = None
        if isinstance(last, Act) and isinstance(result, dict):
            self.steps.append(Step(last, result, text[end:].strip()))
            self.said.append("\n".join([*sentences(result), text[end:]]))
            self.draft = None
        else:
            self.said.append(text)
            self.draft = last

    def results(self, tool: str) -> list[JsonObject]:
        return [step.result for step in self.steps if step.act.tool == tool and not step.error]

    def failed_with(self, pattern: str) -> bool:
        return any(re.search(pattern, step.error) for step in self.steps)

    def description(self, tool: str) -> str:
        return "\n".join(sentences(self.tools.get(tool, {})))

    def schema(self, tool: str, key: str) -> JsonObject:
        return dict(self.tools.get(tool, {}).get("parameters", {}).get("properties", {}).get(key, {}))


def sentences(value: Any) -> Iterator[str]:
    """The prose in a JSON value. Keys and single values are data, and teach nothing."""
    if isinstance(value, str) and value.count(" ") >= 2:
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from sentences(child)


def _text(message: JsonObject) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "\n".join(part.get("text", "") for part in content)


def _move(message: JsonObject) -> Move:
    if not message.get("tool_calls"):
        return _text(message)
    function = message["tool_calls"][0]["function"]
    return Act(function["name"], loads_object(function["arguments"]) or {})
