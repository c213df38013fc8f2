"""The `actions` section of a policy: how an agent with no `tools` writes its actions as text, and gets results."""

import re
from functools import cached_property
from typing import Any, Literal

from msgspec import field

from terret.core.jsontext import JsonObject
from terret.core.request import Request
from terret.core.tools import Tool, Toolset
from terret.policy.patterns import Pattern, SourceError
from terret.policy.sections.section import Section

PLACEHOLDER = re.compile(r"\{(\w+)\}")

# Clients parse with Python, whose `\s` and `\d` cover all of Unicode. RE2's do not.
_SPACE = r"[\s\v\x1c-\x1f\x85\p{Z}]*"
_NUMBER = rf"{_SPACE}\p{{Nd}}*{_SPACE}"
_REACT = rf"(?s)Action{_NUMBER}:(?P<tool>.*?)Action{_NUMBER}Input{_NUMBER}:(?P<input>.*)"


class Form(Section, frozen=True, kw_only=True, eq=False, dict=True):
    """One way to write an action. It has one of `fence`, `tag`, `line`, `format` and `pattern`."""

    fence: str | None = None
    """A fenced block in this language."""
    tag: str | None = None
    """The text inside this element."""
    line: str | None = None
    """The rest of the line after this label. With '', every line that is not blank."""
    format: Literal["react", "xml"] | None = None
    """`react` is an `Action:` and an `Action Input:` line. `xml` is an element for the tool around one for each
    parameter."""
    pattern: Pattern | None = None
    """An RE2 pattern whose named groups are the parameters. A group named `tool` holds the tool's name."""
    write: str = ""
    """With `pattern`: the action's text, with `{name}` for each group."""
    tool: str = ""
    """The name that guards and contracts know the action by."""
    parameter: str = "input"
    """The name of the text that a fence, tag or line holds. With `xml`, the parameter that may hold its own closing
    tag."""

    def __post_init__(self) -> None:
        if [self.fence, self.tag, self.line, self.format, self.pattern].count(None) != 4:
            raise SourceError("A form has one of `fence`, `tag`, `line`, `format` and `pattern`.", "Give it just one.")
        if not (self.parameter.isascii() and self.parameter.isidentifier()) or self.parameter == "tool":
            raise SourceError(f"`{self.parameter}` cannot name a parameter.", "Use another of letters, digits and `_`.")
        if self.format is None and bool(self.tool) == ("tool" in self.regex.groups):
            raise SourceError("A form names its tool once.", "Give it `tool: NAME`, or a group named `tool`.")
        if self.pattern and (not self.write or set(PLACEHOLDER.findall(self.write)) != set(self.regex.groups)):
            groups = "".join(f", with `{{{name}}}`" for name in self.regex.groups)
            raise SourceError("`write` must show each named group of the pattern.", f"Give the action's text{groups}.")

    @cached_property
    def regex(self) -> Pattern:
        """Every form but `xml` is read with a pattern, and written with a template."""
        return self.pattern or Pattern(self._shape()[0])

    @cached_property
    def template(self) -> str:
        return self.write if self.pattern else self._shape()[1]

    def _shape(self) -> tuple[str, str]:
        group, value = f"?P<{self.parameter}>", f"{{{self.parameter}}}"
        if self.fence is not None:
            return rf"(?s)```\Q{self.fence}\E{_SPACE}\n({group}.*?)\n```", f"```{self.fence}\n{value}\n```"
        if self.tag is not None:
            return rf"(?s)\Q<{self.tag}>\E({group}.*?)\Q</{self.tag}>\E", f"<{self.tag}>{value}</{self.tag}>"
        if self.line is not None:
            return rf"\Q{self.line}\E({group}.+)", f"{self.line} {value}".lstrip()
        return _REACT, "Action: {tool}\nAction Input: {input}"


class Results(Section, frozen=True):
    """The user message that follows an action is its result. These patterns say how to read it."""

    output: Pattern | None = None
    """Its first group is the output. Where it is not found, the whole message is."""
    user: Pattern | None = None
    """Its first group is what a person said. Begin it with `\\A`, so that no output can pass for a person's words."""


class Actions(Section, frozen=True, kw_only=True, eq=False, dict=True):
    """One agent's syntax. Compared and hashed by identity."""

    name: str
    prompt: Pattern | None = None
    """It applies only where this is found in the system prompt or, if there is none, in the first user message."""
    forms: tuple[Form, ...]
    """What the client runs, in the order in which it tries them. The first that finds an action counts."""
    near_misses: tuple[Form, ...] = ()
    """What models write in its place, and the client does not run. One that ends a reply is written back."""
    tools: dict[str, dict[str, Any]] = field(default_factory=dict)
    """The JSON Schema of each tool's arguments. A form's own tool needs none if its parameters are text."""
    several: Literal["retry", "first", "join", "all"] = "retry"
    """For a reply with several actions: ask again, keep the first, judge them as one script, or judge each."""
    answer: bool | str = False
    """Whether a reply with no action is a final answer, or the label that makes it one."""
    stop: tuple[str, ...] = ()
    """After an action, text from one of these on is not the model's to write, and is removed."""
    results: Results = field(default_factory=Results)

    def __post_init__(self) -> None:
        if not self.forms:
            raise SourceError(f"`{self.name}` has no form.", "List one under `forms`.")
        if not self.tools and any(form.format == "xml" for form in (*self.forms, *self.near_misses)):
            raise SourceError("`format: xml` knows an action by its tool's name.", "List the tools under `tools`.")
        if self.several == "join" and any(not form.tool or len(form.regex.groups) != 1 for form in self.forms):
            raise SourceError("Only one tool's text can be joined.", "Give each form a `tool` and one parameter.")

    @cached_property
    def toolset(self) -> Toolset:
        """What stands in for the request's `tools`. With none listed, a form that reads a name takes any."""
        schemas = {form.tool: _texts(form.regex.groups) for form in self.forms if form.tool} | self.tools
        tools = (Tool(name, schema={"type": "object", **schema}) for name, schema in schemas.items())
        return Toolset(tools, partial=not self.tools and not all(form.tool for form in self.forms))

    def fits(self, request: Request) -> bool:
        if self.prompt is None:
            return not request.tools.partial  # the agent may have tools that the request does not list
        said = (entry.message.text for entry in request.transcript.entries if entry.message.role == "user")
        return self.prompt.search(request.system or next(said, ""))


def _texts(names: tuple[str, ...]) -> JsonObject:
    properties = {name: {"type": "string"} for name in names}
    return {"properties": properties, "required": list(names), "additionalProperties": False}
