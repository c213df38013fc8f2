"""The `contract` section of a policy: what the model is told about its tools, and is held to."""

from typing import Annotated, Any, Literal

from msgspec import Meta, field

from terret.core.jsontext import JsonObject
from terret.policy.patterns import Glob, Pattern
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


class Contract(Section, frozen=True):
    system: tuple[str, ...] = ()
    """Added to the system prompt."""
    hide: tuple[Glob, ...] = ()
    """Tools that the model is not shown."""
    tools: dict[str, ToolContract] = field(default_factory=dict)

    @property
    def blocks(self) -> bool:
        """It has a hidden tool or a limit, so it can stop a call for good."""
        return bool(self.hide) or any(terms.blocks for terms in self.tools.values())
