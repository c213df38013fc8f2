"""A client of each dialect, over HTTP, with one interface."""

from tests.support.chat import assistant, result
from tests.support.upstream import told
from tests.support.vendors import Anthropic, OpenAI
from tests.support.vendors.vendor import Heard

PATCH = '*** Begin Patch\n+say("hi")\n*** End Patch'
LOOKUP = {
    "type": "function",
    "name": "lookup",
    "parameters": {"type": "object", "properties": {"id": {"type": "integer"}}},
}
CODEX = {
    "input": [{"role": "user", "content": "Fix it."}],
    "store": False,
    "tools": [
        {"type": "custom", "name": "apply_patch", "format": {"type": "grammar", "definition": "start: patch"}},
        {"type": "namespace", "name": "crm", "description": "Customers.", "tools": [LOOKUP]},
        {"type": "web_search"},
    ],
}


class Chat:
    """Like many real clients, it drops reasoning and signatures from its history."""

    path = "/v1/chat/completions"
    request = dict

    @staticmethod
    def following(body, heard, outcome="Done."):
        calls = [{key: call[key] for key in ("id", "type", "function")} for call in heard.parts]
        added = [assistant(heard.text or None, *calls), *(result(outcome, name) for name in heard.ids)]
        return {**body, "messages": body["messages"] + added}

    @staticmethod
    def hear(raw, streamed):
        said = told(200, raw)
        parts = said.message.get("tool_calls", [])
        calls = [{"name": name, "arguments": arguments} for name, arguments in said.calls]
        return Heard(said.message, parts, said.text, calls, [call["id"] for call in parts], said.error)


class Messages(Anthropic):
    path = "/v1/messages"


class Responses(OpenAI):
    path = "/v1/responses"


SPEAKERS = {"chat": Chat, "messages": Messages, "responses": Responses}


async def ask(rig, dialect, body, stream=False, headers=None):
    """The status, and what was heard."""
    speaker = SPEAKERS[dialect]
    async with rig.post({**body, "stream": stream}, speaker.path, headers) as response:
        return response.status, speaker.hear(await response.read(), response.content_type == "text/event-stream")
