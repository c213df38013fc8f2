"""Anthropic's Messages API: the server, and a client that is strict about what it reads."""

import json
import re

from jsonschema import Draft202012Validator

from tests.support.vendors.vendor import Heard, Vendor, demand, events_in, parsed, seal

_REASONS = {"stop": "end_turn", "tool_calls": "tool_use", "length": "max_tokens", "content_filter": "refusal"}
_CHOICES = {"required": "any", "none": "none", "auto": "auto"}
_CALL_ID = re.compile(r"[a-zA-Z0-9_-]+")


def _blocks(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _of_type(blocks, kind):
    return [block for block in blocks if block["type"] == kind]


def _uncached(value):
    if isinstance(value, dict):
        return {key: _uncached(item) for key, item in value.items() if key != "cache_control" and item is not None}
    return [_uncached(item) for item in value] if isinstance(value, list) else value


def _turns(messages):
    """Messages of one role in a row are one turn."""
    turns = []
    for message in messages:
        if message["role"] == "system" and turns:  # allowed after the first message
            continue
        demand(message["role"] in ("user", "assistant"), "unexpected role")
        demand(message["content"], "messages must have non-empty content")
        if not turns or turns[-1][0] != message["role"]:
            turns.append((message["role"], []))
        turns[-1][1].extend(_uncached(_blocks(message["content"])))
    return turns


def _in_order(messages):
    return [(message["role"], block) for message in messages for block in _uncached(_blocks(message["content"]))]


def _signature(head, before, thought):
    """A seal on the system prompt, the tools that are not deferred and the other blocks, then the last thinking's."""
    others = [pair for pair in before if pair[1]["type"] != "thinking"]
    earlier = [block["signature"] for _, block in before if block["type"] == "thinking"]
    own = seal(head[0], [tool for tool in head[1] if not tool.get("defer_loading")], others, thought)
    return f"{own}.{earlier[-1].partition('.')[0] if earlier else ''}"


def _check_thinking(head, messages):
    """Thinking may be left out from the start, but not from between other thinking."""
    blocks = _in_order(messages)
    for at, (_, block) in enumerate(blocks):
        if block["type"] == "thinking":
            signature = _signature(head, blocks[:at], block["thinking"])
            demand(block.get("signature", "").startswith(signature), "The block is bound to a different conversation.")


def _check_tools(tools, messages):
    demand(not tools or not all(tool.get("defer_loading") for tool in tools), "all tools cannot be deferred")
    for tool in tools:
        for example in tool.get("input_examples", []):
            demand(Draft202012Validator(tool["input_schema"]).is_valid(example), "an example does not fit its schema")
    blocks = [block for message in messages for block in _blocks(message["content"])]
    names = [tool.get("name") for tool in tools]
    demand("wait" in names or all(block.get("status") != "running" for block in blocks), "the wait tool is required")
    for parts in (_blocks(result["content"]) for result in _of_type(blocks, "tool_result")):
        kinds = {part["type"] for part in parts}
        demand(len(kinds) < 2 or not kinds & {"tool_reference", "search_result"}, "cannot be mixed with other content")
        demand(all(part["tool_name"] in names for part in _of_type(parts, "tool_reference")), "no such tool")


def _check_results(turns, container):
    """A result answers a call of the turn before, or one that is still running. A server's tool needs its own."""
    running, unfinished = set(), set()
    for (_, spoken), (role, blocks) in zip([("", []), *turns], turns, strict=False):
        if role == "assistant":
            unfinished |= {use["id"] for use in _of_type(blocks, "server_tool_use")}
            unfinished -= {block.get("tool_use_id") for block in blocks}
            continue
        calls, results = _of_type(spoken, "tool_use"), _of_type(blocks, "tool_result")
        answered = [result["tool_use_id"] for result in results if result["tool_use_id"] not in running]
        asked = [call["id"] for call in calls]
        demand(sorted(asked) == sorted(answered), "each tool_use needs its tool_result in the next message")
        demand(blocks[: len(results)] == results, "tool_result blocks must come first")
        for result in results:
            (running.add if result.get("status") == "running" else running.discard)(result["tool_use_id"])
        if callers := {call["caller"]["tool_id"] for call in calls if "tool_id" in call.get("caller", {})}:
            demand(callers <= unfinished, "the caller is not a server_tool_use that waits")
            demand(blocks == results, "only tool_result blocks may answer a call from code")
            demand(container or blocks is not turns[-1][1], "container_id is required")
        demand(calls or not unfinished, "server_tool_use without its result")


class Anthropic(Vendor):
    route = "messages"

    def __init__(self, *replies, **settings):
        super().__init__(*replies, **settings)
        self.threads, self.continued = {}, set()

    def check(self, body):
        demand(json.dumps(body).count('"cache_control":') <= 4, "at most 4 blocks with cache_control")
        thread = body.get("thread") or {}
        if thread.get("type") == "continue":
            demand(not {"system", "tools"} & set(body), "system and tools are set when a thread is created")
            demand(thread["previous_message_id"] in self.threads, "no such thread")
            demand(thread["previous_message_id"] not in self.continued, "thread_already_continued")
            head, earlier = self.threads[thread["previous_message_id"]]
        else:
            demand(body.get("tools") or "tool_choice" not in body, "tool_choice may only be given with tools")
            head, earlier = _uncached([_blocks(body.get("system", [])), body.get("tools", [])]), []
        messages = [*earlier, *body["messages"]]
        turns = _turns(messages)
        demand(turns and turns[0][0] == "user", "the first message must use the user role")
        ids = [call["id"] for _, blocks in turns for call in _of_type(blocks, "tool_use")]
        demand(len(ids) == len(set(ids)), "tool_use ids must be unique")
        resumes = body.get("resumption", {}).get("token")
        demand(not resumes or turns[-1][0] == "assistant", "resumption_request_changed")
        _check_tools(head[1], messages)
        _check_results(turns, body.get("container"))
        _check_thinking(head, messages)
        for at, (role, blocks) in enumerate(turns):
            demand(all(block["text"].strip() for block in _of_type(blocks, "text")), "text blocks must not be blank")
            if role == "assistant":
                self._check_spoken(blocks, last=at == len(turns) - 2)
        return head, messages

    def _check_spoken(self, blocks, last):
        demand(blocks[-1]["type"] != "thinking", "the final block of an assistant message cannot be thinking")
        for call in _of_type(blocks, "tool_use"):
            demand(_CALL_ID.fullmatch(call["id"]), "tool_use.id does not match its pattern")
            demand(isinstance(call["input"], dict), "tool_use.input should be a dictionary")
            demand(blocks[0]["type"] == "thinking" or not (self.thinks and last), "expected thinking before tool_use")

    def write(self, body, reply, context):
        (head, messages), message = context, reply["message"]
        content = [{"type": "thinking", "thinking": thought}] if (thought := self.thought(reply)) else []
        content += reply.get("native", [])
        content += _blocks(message.get("content") or [])
        content += [self._call(call, body) for call in message.get("tool_calls", [])]
        for at, block in enumerate(content):
            if block["type"] == "thinking" and "signature" not in block:
                before = _in_order([*messages, {"role": "assistant", "content": content[:at]}])
                content[at] = block | {"signature": _signature(head, before, block["thinking"])}
        name = f"msg_{self.served}"
        if body.get("thread"):
            self.continued.add(body["thread"].get("previous_message_id"))
            kept = [{**block, "input": _closed(block["input"])} if "input" in block else block for block in content]
            self.threads[name] = head, [*messages, {"role": "assistant", "content": kept}]
        return {
            "id": name,
            "type": "message",
            "role": "assistant",
            "model": body["model"],
            "content": content,
            "stop_reason": _REASONS.get(reply["finish_reason"], reply["finish_reason"]),
            "stop_sequence": None,
            "usage": {"input_tokens": 40, "cache_read_input_tokens": 60, "output_tokens": 10},
            **reply.get("members", {}),
        }

    def _call(self, call, body):
        """A stream has the arguments as written. A plain reply has an object, even for a call that was cut off."""
        given = call["function"]["arguments"]
        if not body.get("stream"):
            given = _closed(given)
        return {"type": "tool_use", "id": call.get("id") or "", "name": call["function"]["name"], "input": given}

    def events(self, message):
        opening = {**message, "content": [], "stop_reason": None, "usage": {**message["usage"], "output_tokens": 1}}
        events = [{"type": "message_start", "message": opening}]
        for index, block in enumerate(message["content"]):
            empty, deltas = self._opened(block)
            events.append({"type": "content_block_start", "index": index, "content_block": empty})
            events += [{"type": "ping"}] * (index == 0)
            events += ({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas)
            events.append({"type": "content_block_stop", "index": index})
        delta = {"stop_reason": message["stop_reason"], "stop_sequence": None}
        return [
            *events,
            {"type": "message_delta", "delta": delta, "usage": {"output_tokens": 10}},
            {"type": "message_stop"},
        ]

    def _opened(self, block):
        if block["type"] == "text":
            cited = [{"type": "citations_delta", "citation": citation} for citation in block.get("citations", [])]
            said = [{"type": "text_delta", "text": piece} for piece in self.pieces(block["text"])]
            return {"type": "text", "text": ""}, cited + said
        if block["type"] == "thinking":
            thought = [{"type": "thinking_delta", "thinking": piece} for piece in self.pieces(block["thinking"])]
            signed = {"type": "signature_delta", "signature": block["signature"]}
            return {**block, "thinking": "", "signature": ""}, [*thought, signed]
        if "input" in block:
            written = block["input"] if isinstance(block["input"], str) else json.dumps(block["input"])
            pieces = ["", *self.pieces(written)]
            return {**block, "input": {}}, [{"type": "input_json_delta", "partial_json": piece} for piece in pieces]
        return block, []

    @staticmethod
    def error(detail):
        return {"type": "error", "error": detail}

    failure = error

    @staticmethod
    def request(chat):
        """A chat request as a client of this API would send it."""
        body = {"model": "m", "max_tokens": 1000, "messages": []}
        for message in chat["messages"]:
            _add_message(body, message)
        for function in (tool["function"] for tool in chat.get("tools", [])):
            tool = {"name": function["name"], "description": function.get("description", "")}
            body.setdefault("tools", []).append(tool | {"input_schema": function.get("parameters", {})})
        if "tool_choice" in chat:
            body["tool_choice"] = {"type": _CHOICES[chat["tool_choice"]]}
        if wanted := chat.get("response_format"):
            schema = wanted.get("json_schema", {}).get("schema", {"type": "object"})
            body["output_config"] = {"format": {"type": "json_schema", "schema": schema}}
        return body

    @staticmethod
    def following(body, heard, outcome="Done."):
        """The client's next request: the reply as it came, then each call's result or a word from the user."""
        results = [{"type": "tool_result", "tool_use_id": name, "content": outcome} for name in heard.ids]
        added = [{"role": "assistant", "content": heard.parts}, {"role": "user", "content": results or outcome}]
        return {**body, "messages": body["messages"] + added}

    @staticmethod
    def hear(raw, streamed):
        body = _put_together(events_in(raw)) if streamed else json.loads(raw)
        if "error" in body:
            return Heard(body, error=body["error"])
        blocks = body["content"]
        calls = _of_type(blocks, "tool_use")
        assert body["stop_reason"] != "tool_use" or calls
        text = "".join(block["text"] for block in _of_type(blocks, "text"))
        named = [{"name": call["name"], "arguments": call["input"]} for call in calls]
        return Heard(body, blocks, text, named, [call["id"] for call in calls])


def _closed(arguments):
    given = parsed(arguments) if isinstance(arguments, str) else arguments
    return given if isinstance(given, dict) else {}


def _add_message(body, message):
    messages, content = body["messages"], message["content"]
    if message["role"] == "system":
        body["system"] = content
    elif message["role"] == "user":
        messages.append(message)
    elif message["role"] == "tool":
        if messages[-1]["role"] != "user":
            messages.append({"role": "user", "content": []})
        messages[-1]["content"].append(
            {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": content}
        )
    else:
        calls = [
            {"type": "tool_use", "id": call["id"], "name": function["name"], "input": _closed(function["arguments"])}
            for call in message.get("tool_calls", [])
            for function in [call["function"]]
        ]
        messages.append({"role": "assistant", "content": _blocks(content or []) + calls})


def _put_together(events):
    events = [event for event in events if event["type"] != "ping"]
    if events[-1]["type"] == "error":
        assert not any(event.get("content_block", {}).get("type") == "tool_use" for event in events)
        return events[-1]
    opening, *middle, closing, stop = events
    assert [opening["type"], closing["type"], stop["type"]] == ["message_start", "message_delta", "message_stop"]
    message, block, written = opening["message"], None, ""
    for event in middle:
        assert event["index"] == len(message["content"])
        assert (block is None) == (event["type"] == "content_block_start")
        delta = event.get("delta", {})
        if block is None:
            block, written = event["content_block"], ""
        elif event["type"] == "content_block_stop":
            message["content"].append({**block, "input": parsed(written)} if written else block)
            block = None
        elif delta["type"] == "input_json_delta":
            written += delta["partial_json"]
        elif delta["type"] == "citations_delta":
            block["citations"] = [*block.get("citations", []), delta["citation"]]
        else:
            key = delta["type"].removesuffix("_delta")
            block[key] += delta[key]
    assert block is None
    return {**message, **closing["delta"], "usage": message["usage"] | closing["usage"]}
