"""Holds a text agent's reply to a JSON Schema, which is the one kind of grammar that all local servers take.

The reply is written back in the agent's syntax before any layer reads it, so they judge what the client would run.
"""

from terret.core.jsontext import JsonObject, dumps_text, loads_object
from terret.core.messages import Call
from terret.layers.actions.syntax import is_answer, written_back
from terret.layers.constraints import REPLY_FIELD, call_schema, reply_name
from terret.layers.context import LayerContext
from terret.policy.sections.actions import Actions

_THINK_END = "</think>"


class ActionFormat:
    """One turn's schema. With only one tool to call, the model writes its arguments alone, which saves tokens."""

    def __init__(self, context: LayerContext, syntax: Actions) -> None:
        self._syntax, self._reply = syntax, reply_name(context.tools)
        self.schema = call_schema(context)
        fields = (branch["properties"] for branch in self.schema["anyOf"])
        self._arguments: dict[str, JsonObject] = {each["name"]["enum"][0]: each["arguments"] for each in fields}
        self._sole = ""
        if len(self._arguments) == 1:
            ((name, arguments),) = self._arguments.items()
            if arguments.get("required"):
                self._sole, self.schema = name, arguments

    def in_syntax(self, text: str) -> str | None:
        """None if the text is not JSON of this form, or the syntax cannot hold it. Thinking before it is kept."""
        start = 0 if text.lstrip().startswith("{") else len("".join(text.partition(_THINK_END)[:2]))
        thinking, value = text[:start], loads_object(text[start:], exact=True)
        if value is None:
            return None
        if self._sole and value.keys() >= set(self.schema["required"]):
            value = {"name": self._sole, "arguments": value}
        name, arguments = value.get("name"), value.get("arguments")
        if not (isinstance(name, str) and name in self._arguments and isinstance(arguments, dict)):
            return None
        if name != self._reply:
            written = written_back("", [Call("", name, dumps_text(arguments))], self._syntax)
        elif isinstance(written := arguments.get(REPLY_FIELD), str) and not is_answer(written, self._syntax):
            written = f"{self._syntax.answer} {written}"
        return f"{thinking}\n{written}" if thinking and written else written if isinstance(written, str) else None
