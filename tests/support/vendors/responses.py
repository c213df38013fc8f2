"""OpenAI's Responses API: the server, and a client that is strict about what it reads."""

import json
from itertools import pairwise

from tests.support.vendors.vendor import Heard, Vendor, demand, events_in, parsed, seal

_PREFIXES = {"message": "msg", "function_call": "fc", "custom_tool_call": "ctc", "reasoning": "rs"}
_ARGUMENTS = {
    "function_call": ("response.function_call_arguments", "arguments"),
    "custom_tool_call": ("response.custom_tool_call_input", "input"),
}
_PARTS = {
    "output_text": ("content", "response.content_part", "response.output_text", "text"),
    "refusal": ("content", "response.content_part", "response.refusal", "refusal"),
    "summary_text": ("summary", "response.reasoning_summary_part", "response.reasoning_summary_text", "text"),
}
_CALLS = (*_ARGUMENTS, "shell_call", "local_shell_call", "apply_patch_call", "computer_call")


def _kind(item):
    return item.get("type") or ("message" if "role" in item else "item_reference")


def _listed(given):
    return [{"role": "user", "content": given}] if isinstance(given, str) else given


def _parts(item):
    return [*(item.get("summary") or []), *(item.get("content") or [])]


class OpenAI(Vendor):
    route = "responses"

    def __init__(self, *replies, **settings):
        super().__init__(*replies, **settings)
        self.histories, self.items = {}, {}
        self.followers = {}
        """For each stored reasoning item, the id of the item that came after it."""

    def check(self, body):
        earlier = body.get("previous_response_id")
        demand(not earlier or earlier in self.histories, "previous response not found")
        items = [
            *self.histories.get(earlier or body.get("conversation"), []),
            *map(self._resolved, _listed(body["input"])),
        ]
        ids = [item["id"] for item in items if item.get("id")]
        demand(len(ids) == len(set(ids)), "duplicate item")
        waiting = []
        for item in items:
            self._check_item(item, body)
            if _kind(item) in _CALLS:
                waiting.append((f"{item['type']}_output", item["call_id"]))
            elif _kind(item).removesuffix("_output") in _CALLS:
                demand((item["type"], item["call_id"]) in waiting, "no tool call found for this output")
                waiting.remove((item["type"], item["call_id"]))
        demand(not waiting, "no tool output found for a call")
        for item, after in pairwise([{}, *items, {}]):
            if item.get("id") in self.followers:
                demand(after.get("id") == self.followers[item["id"]], "reasoning without its required following item")
            elif after.get("id"):
                demand(after["id"] not in self.followers.values(), "item without its required reasoning item")
        return items

    def _resolved(self, item):
        if _kind(item) != "item_reference":
            return item
        demand(item["id"] in self.items, "item not found")
        return self.items[item["id"]]

    def _check_item(self, item, body):
        kind = _kind(item)
        if item.get("id") and kind in _PREFIXES:
            demand(item["id"].startswith(_PREFIXES[kind]) and len(item["id"]) <= 64, "invalid item id")
        if kind in _CALLS:
            demand(0 < len(item["call_id"]) <= 64, "invalid call_id")
        if kind == "function_call":
            demand(isinstance(item["arguments"], str), "arguments must be a string")
        if kind == "reasoning" and (sealed := item.get("encrypted_content")):
            demand(sealed == seal(item["summary"]), "encrypted content could not be verified")
        elif kind == "reasoning":
            demand(item["id"] in self.items, "items are not persisted when store is false")
        if kind == "message" and isinstance(item["content"], list):
            allowed = ("output_text", "refusal") if item["role"] == "assistant" else ("input_text", "input_image")
            demand(all(part["type"] in allowed for part in item["content"]), "invalid content type for this role")

    def write(self, body, reply, history):
        message, cut, output = reply["message"], reply["finish_reason"] == "length", []
        if thought := self.thought(reply):
            output.append({"type": "reasoning", "summary": [{"type": "summary_text", "text": thought}]})
            if "reasoning.encrypted_content" in body.get("include", []):
                output[0]["encrypted_content"] = seal(output[0]["summary"])
        output += reply.get("native", [])
        if message.get("content") or message.get("refusal"):
            said = {"type": "output_text", "text": message.get("content"), "annotations": []}
            part = said if said["text"] else {"type": "refusal", "refusal": message["refusal"]}
            output.append({"type": "message", "status": "completed", "role": "assistant", "content": [part]})
        for call in message.get("tool_calls", []):
            output.append(
                {"type": "function_call", "status": "completed", "call_id": call.get("id"), **call["function"]}
            )
        output = [
            {"id": f"{_PREFIXES.get(item['type'], 'item')}_{self.served}_{at}", **item}
            for at, item in enumerate(output)
        ]
        if cut and output and "status" in output[-1]:
            output[-1]["status"] = "incomplete"
        name = f"resp_{self.served}"
        if body.get("store") is not False:
            self.histories[name] = self.histories[body.get("conversation", name)] = [*history, *output]
            self.items |= {item["id"]: item for item in output}
            self.followers |= {
                item["id"]: after["id"] for item, after in pairwise(output) if item["type"] == "reasoning"
            }
        return {
            "id": name,
            "object": "response",
            "created_at": 1,
            "model": body["model"],
            "status": "incomplete" if cut else "completed",
            "error": None,
            "incomplete_details": {"reason": "max_output_tokens"} if cut else None,
            "output": output,
            "usage": {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110},
        }

    def events(self, response):
        opening = {**response, "status": "in_progress", "output": [], "usage": None, "incomplete_details": None}
        events = [{"type": f"response.{stage}", "response": opening} for stage in ("created", "in_progress")]
        for index, item in enumerate(response["output"]):
            events += ({**event, "output_index": index} for event in self._item_events(item))
        events.append({"type": f"response.{response['status']}", "response": response})
        return [{**event, "sequence_number": number} for number, event in enumerate(events)]

    def _item_events(self, item):
        subject, key = _ARGUMENTS.get(item["type"], (None, None))
        empty = {shelf: [] for shelf in ("summary", "content") if shelf in item} | ({key: ""} if key else {})
        yield {"type": "response.output_item.added", "item": item | empty}
        for at, part in enumerate(_parts(item)):
            shelf, part_event, text_event, text_key = _PARTS[part["type"]]
            where = {"item_id": item["id"], f"{shelf}_index": at}
            blank = {text_key: ""} | ({"annotations": []} if "annotations" in part else {})
            yield {"type": f"{part_event}.added", **where, "part": part | blank}
            yield from self._text_events(text_event, where, text_key, part[text_key])
            yield {"type": f"{part_event}.done", **where, "part": part}
        if key and isinstance(item[key], str):
            yield from self._text_events(subject, {"item_id": item["id"]}, key, item[key])
        yield {"type": "response.output_item.done", "item": item}

    def _text_events(self, subject, where, key, text):
        yield from (
            {"type": f"{subject}.delta", **where, "delta": piece, "logprobs": []} for piece in self.pieces(text)
        )
        yield {"type": f"{subject}.done", **where, key: text, "logprobs": []}

    @staticmethod
    def error(detail):
        return {"error": detail}

    @staticmethod
    def failure(detail):
        return {"type": "error", "sequence_number": 1, "code": detail.get("code"), "message": detail["message"]}

    @staticmethod
    def request(chat):
        """A chat request as a client that keeps its own history would send it."""
        body = {"model": "m", "input": [], "store": False, "include": ["reasoning.encrypted_content"]}
        for message in chat["messages"]:
            role, content = message["role"], message["content"]
            if role == "system":
                body["instructions"] = content
            elif role == "tool":
                body["input"].append(
                    {"type": "function_call_output", "call_id": message["tool_call_id"], "output": content}
                )
            elif content:
                body["input"].append({"role": role, "content": content})
            calls = message.get("tool_calls", [])
            body["input"] += ({"type": "function_call", "call_id": call["id"], **call["function"]} for call in calls)
        if "tools" in chat:
            body["tools"] = [{"type": "function", **tool["function"]} for tool in chat["tools"]]
        if "tool_choice" in chat:
            body["tool_choice"] = chat["tool_choice"]
        if wanted := chat.get("response_format"):
            body["text"] = {"format": {"type": wanted["type"], **wanted.get("json_schema", {})}}
        return body

    @staticmethod
    def following(body, heard, outcome="Done."):
        """The client's next request: the reply as it came, then each call's result or a word from the user."""
        calls = [item for item in heard.parts if item["type"] in _CALLS]
        results = [{"type": f"{call['type']}_output", "call_id": call["call_id"], "output": outcome} for call in calls]
        return {**body, "input": [*_listed(body["input"]), *heard.parts, *(results or _listed(outcome))]}

    @staticmethod
    def hear(raw, streamed):
        body = _put_together(events_in(raw)) if streamed else json.loads(raw)
        if body.get("error"):
            return Heard(body, error=body["error"])
        items = body["output"]
        assert len({item["id"] for item in items}) == len(items)
        text = "".join(part.get("text", "") for item in items if item["type"] == "message" for part in item["content"])
        calls = [item for item in items if item["type"] in _CALLS]
        return Heard(body, items, text, list(map(_named, calls)), [call["call_id"] for call in calls])


def _named(call):
    arguments = parsed(call["arguments"]) if "arguments" in call else call.get("input")
    return {"name": call.get("name", call["type"]), "arguments": arguments}


def _put_together(events):
    """The response, once every event is seen to agree with it."""
    numbers = [event["sequence_number"] for event in events]
    if failure := next((event for event in events if event["type"] == "error"), None):
        assert not any(event.get("item", {}).get("type") in _CALLS for event in events)
        return {"error": failure.get("error", failure)}
    assert numbers == list(range(len(numbers)))
    response = events[-1]["response"]
    assert (events[0]["type"], events[-1]["type"]) == ("response.created", f"response.{response['status']}")
    assert {event["response"]["id"] for event in events if "response" in event} == {response["id"]}
    indexes = [event["output_index"] for event in events if "output_index" in event]
    assert indexes == sorted(indexes)
    assert set(indexes) == set(range(len(response["output"])))
    for index, item in enumerate(response["output"]):
        _check_told(item, [event for event in events if event.get("output_index") == index])
    return response


def _check_told(item, events):
    added, *middle, done = events
    assert (added["type"], done["type"]) == ("response.output_item.added", "response.output_item.done")
    assert done["item"] == item
    assert all(added["item"].get(key) == item.get(key) for key in ("id", "type", "call_id", "name"))
    assert all(event["item_id"] == item["id"] for event in middle)
    if item["type"] in _ARGUMENTS:
        subject, key = _ARGUMENTS[item["type"]]
        _check_text(middle, subject, key, item[key])
        return
    assert sum("part" in event for event in middle) == 2 * len(_parts(item))
    for at, part in enumerate(_parts(item)):
        shelf, part_event, text_event, key = _PARTS[part["type"]]
        opened, *inner, closed = (event for event in middle if event[f"{shelf}_index"] == at)
        assert (opened["type"], closed["type"], closed["part"]) == (f"{part_event}.added", f"{part_event}.done", part)
        _check_text([event for event in inner if "annotation" not in event], text_event, key, part[key])


def _check_text(events, subject, key, text):
    *deltas, done = events
    assert all(event["type"] == f"{subject}.delta" for event in deltas)
    assert "".join(event["delta"] for event in deltas) == text
    assert (done["type"], done[key]) == (f"{subject}.done", text)
