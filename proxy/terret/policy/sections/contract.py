"""The `contract` section of a policy: what the model is told about its tools, and is held to."""

from collections.abc import Collection
from functools import cached_property
from typing import Annotated, Any, Literal

from msgspec import Meta, field

from terret.core.jsontext import JsonObject
from terret.policy.patterns import Glob, Pattern, without_prefix
from terret.policy.sections.guards import GuardExpression
from terret.policy.sections.section import Section

Count = Annotated[int, Meta(ge=0)]
Format = Literal["date", "time", "date-time", "duration", "email", "hostname", "ipv4", "ipv6", "uri", "uuid"]


class Parameter(Section, frozen=True):
    note: tuple[str, ...] = ()
    required: bool = False
    enum: tuple[Any, ...] = ()
    pattern: Pattern | None = None
    format: Format | None = None
    minimum: float | int | None = None
    maximum: float | int | None = None
    min_length: Count | None = None
    max_length: Count | None = None
    min_items: Count | None = None
    max_items: Count | None = None
    aliases: tuple[str, ...] = ()
    """Other names for its key."""
    values: dict[str, tuple[str, ...]] = field(default_factory=dict)
    """Each value, with its other spellings."""
    snap: GuardExpression | None = None
    """The known values, as a list or as a map's keys."""

    @property
    def blocks(self) -> bool:
        return self.required or bool(self.limits())

    def limits(self) -> JsonObject:
        """As keywords of JSON Schema."""
        keywords = {
            "enum": list(self.enum) or None,
            "pattern": self.pattern and self.pattern.source,
            "format": self.format,
            "minimum": self.minimum,
            "maximum": self.maximum,
            "minLength": self.min_length,
            "maxLength": self.max_length,
            "minItems": self.min_items,
            "maxItems": self.max_items,
        }
        return {keyword: limit for keyword, limit in keywords.items() if limit is not None}


class ToolContract(Section, frozen=True):
    note: tuple[str, ...] = ()
    aliases: tuple[str, ...] = ()
    parameters: dict[str, Parameter] = field(default_factory=dict)
    """By name, or by a dotted path, which passes through lists: `flights.date`."""
    max_result_length: Annotated[int, Meta(ge=100)] | None = None
    """The most characters of each result that the model is shown. Its start and its end stay."""

    @property
    def blocks(self) -> bool:
        return any(parameter.blocks for parameter in self.parameters.values())


class Contract(Section, frozen=True, dict=True):
    system: tuple[str, ...] = ()
    """Added to the system prompt."""
    hide: tuple[Glob, ...] = ()
    """Tools that the model is not shown."""
    tools: dict[str, ToolContract] = field(default_factory=dict)

    @cached_property
    def _caps(self) -> dict[str, int]:
        return {name: terms.max_result_length for name, terms in self.tools.items() if terms.max_result_length}

    @cached_property
    def blocks(self) -> bool:
        """It has a hidden tool or a limit, so it can stop a call for good."""
        return bool(self.hide) or any(terms.blocks for terms in self.tools.values())

    def hides(self, tool: str, offered: Collection[str]) -> bool:
        return any(names_tool(hidden, tool, offered) for hidden in self.hide)

    def entry_for(self, tool: str, offered: Collection[str]) -> str | None:
        """The key in `tools` that holds this tool's terms."""
        if tool in self.tools:
            return tool
        bare = (name for name in without_prefix(tool) if name in self.tools)
        return next((name for name in bare if names_tool(Glob(name), tool, offered)), None)

    def result_caps(self, offered: Collection[str]) -> dict[str, int]:
        """Each `max_result_length`, by every name that its tool has."""
        if not (caps := self._caps):
            return {}
        entries = ((tool, self.entry_for(tool, offered)) for tool in offered)
        return caps | {tool: caps[entry] for tool, entry in entries if entry and entry in caps}


def names_tool(name: Glob, tool: str, offered: Collection[str]) -> bool:
    """Also under an MCP server's prefix. But where `search` itself is on offer, `web_search` is another tool."""
    return name.matches(tool) or (name.covers(tool) and ("__" in tool or not any(map(name.matches, offered))))
