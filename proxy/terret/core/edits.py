"""What Terret may change in a request. Each dialect applies these to its own JSON, and nothing else moves."""

from typing import Literal

from msgspec import Struct

from terret.core.jsontext import JsonObject, dumps_text
from terret.core.messages import Draft
from terret.core.tools import Toolset

WITHHELD = "skill-withheld"
"""The kind of a note that has no text and is only recorded: a skill was called for, and did not fit its limits."""


class SystemNote(Struct, frozen=True):
    """Text for the end of the system prompt, which is made if there is none."""

    text: str
    layer: str
    rule: str = ""


class Note(Struct, frozen=True):
    """Text for the end of one history entry, after a blank line. It depends on no later entry (promise 3)."""

    at: int
    text: str
    layer: str
    kind: str
    """What it is, from a short fixed list that metrics can count: `skill`, `loop-hint`, `remedy` and so on."""
    rule: str = ""
    """The skill, detector or policy rule behind it."""
    result: int | None = None
    """Which of the entry's results it goes inside, if any."""
    limit: int = 0
    """If set, only this many characters of that result stay, and the text stands where the rest was."""

    def cut(self, result: str) -> str:
        """Both ends stay, since the end often holds the error or the total."""
        head = self.limit * 2 // 3
        return f"{result[:head]}\n\n{self.text}\n\n{result[head - self.limit :]}"


class Retool(Struct, frozen=True):
    """The tools as the model is to see them: descriptions and schemas replaced, and those not listed removed."""

    tools: Toolset
    layer: str


class ReplaceEntry(Struct, frozen=True):
    """One history entry replaced by plain text, or dropped if `text` is None. Its images and files stay."""

    at: int
    role: Literal["system", "user", "assistant"]
    text: str | None


class Branch(Struct, frozen=True):
    """A withheld draft and Terret's answer to it, after the end of the history."""

    draft: Draft
    """Every call has an id of its own and arguments that are a JSON object, so that a server accepts it."""
    answers: tuple[str, ...]
    """One result for each call or, if there is no call, one user message."""
    reply: JsonObject | None = None
    """The server's reply, for the reasoning and signatures that it wants back."""


class Constraint(Struct, frozen=True):
    """The server is to hold the reply's text to JSON that fits a schema. The prompt stays as it is."""

    schema: JsonObject


class Narrowing(Struct, frozen=True):
    """What a steering rule allows on this turn. It is recorded with the edits, but is never written into the prompt."""

    rule: str
    only: tuple[str, ...]
    """If any, the tools of which one must be called."""
    parameters: dict[str, dict[str, JsonObject]]
    """By tool and parameter, an `enum` or a `pattern`, as in JSON Schema."""
    layer: str = "steering"

    def described(self) -> str:
        """For people, a line for each limit."""
        lines = [f"only: {', '.join(self.only)}"] if self.only else []
        for tool, limits in self.parameters.items():
            for path, limit in limits.items():
                allowed = f"one of {dumps_text(limit['enum'])}" if "enum" in limit else f"matches {limit['pattern']}"
                lines.append(f"{tool}.{path}: {allowed}")
        return "\n".join(lines)


Edit = SystemNote | Note | Retool | ReplaceEntry | Branch | Constraint | Narrowing
