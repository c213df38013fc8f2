"""A client's request: the document as it came, and the view of it that layers read."""

from msgspec import Raw, Struct, field

from terret.core.jsontext import JsonObject
from terret.core.tools import ToolChoice, Toolset
from terret.core.transcript import Transcript


class Document(Struct, frozen=True):
    """The request's JSON, cut into pieces that keep their bytes."""

    body: bytes
    fields: dict[str, Raw]
    """Every top-level member, in order."""
    history_key: str
    parts: list[Raw]
    """The history's entries. One that the conversation's previous request also had is the same object."""


class OutputFormat(Struct, frozen=True):
    """The reply must be JSON: any object, or one that fits the schema."""

    schema: JsonObject | None = None


class Request(Struct, frozen=True):
    model: str = ""
    system: str = ""
    """The system prompt, wherever the dialect keeps it."""
    transcript: Transcript = field(default_factory=Transcript)
    tools: Toolset = field(default_factory=Toolset)
    tool_choice: ToolChoice = field(default_factory=ToolChoice)
    output: OutputFormat | None = None
    stream: bool = False
    choices: int = 1
    remote_history: bool = False
    """Earlier turns are kept by the model server, and the transcript may lack them."""
    prewarms: bool = False
    """It only fills the server's cache, so no answer is due."""
    paused_calls: bool = False
    """It resumes a reply that has calls already. The client runs those once the reply ends."""
