"""Reads one form of action as its clients do, quoted or not, and writes a call in it."""

import re
from collections.abc import Callable, Iterator, Mapping
from itertools import islice

from msgspec import Struct

from terret.core.jsontext import dumps_text, loads_object, text_or_json
from terret.core.messages import Call
from terret.core.tools import Tool, Toolset
from terret.core.weak_cache import weak_cache
from terret.layers.realization.formats.format import parameters_of, sole_parameter
from terret.layers.realization.schema import value_from_text
from terret.policy.patterns import Found
from terret.policy.sections.actions import PLACEHOLDER, Form

_TAG = re.compile(r"<(/?)([\w-]{1,64})>")
_PARENT_TAG = re.compile(r"<()([\w-]{1,64})>(?=\s*<)")


class TextAction(Struct, frozen=True):
    call: Call
    form: Form
    start: int
    end: int
    open: bool = False
    """Nothing but the end of the text ends it, so it is cut off if the reply was."""
    ambiguous: bool = False
    """Clients may read it in different ways. Its arguments are then no JSON, so a blocking guard stops it."""


def read_form(form: Form, text: str, tools: Toolset) -> list[TextAction]:
    if form.format == "xml":
        return list(_elements(form, text, tools))
    matches = list(form.regex.matches(text))
    if form.format == "react" and matches:
        # The input runs to the end of the reply, so a second action stands inside the first.
        matches += islice(form.regex.matches(text, matches[0].start + 1), 1)
    said = (found for found in matches if not found.groups or any(map(str.strip, found.groups.values())))
    return [TextAction(_call(form, found, tools), form, found.start, found.end, found.open) for found in said]


def write_form(form: Form, call: Call, tools: Toolset) -> str:
    """The caller reads the text again, to see whether it holds this very call."""
    arguments = call.parsed() or {}
    values = {key: text_or_json(value) for key, value in arguments.items()}
    if form.format == "xml":
        return "\n".join([f"<{call.name}>", *(f"<{k}>{v}</{k}>" for k, v in values.items()), f"</{call.name}>"])
    if form.format == "react":
        key = _input_key(tools.get(call.name))
        values = {"input": values[key] if key and list(values) == [key] else dumps_text(arguments)}
    return _filled(form.template, {**values, "tool": call.name})


def example_of(form: Form) -> str:
    """The form as it is shown to a model, with capitals for what the model fills in."""
    if form.format == "xml":
        return "<TOOL>\n<PARAMETER>VALUE</PARAMETER>\n</TOOL>"
    return _filled(form.template, {name: name.upper() for name in form.regex.groups})


def _filled(template: str, values: Mapping[str, str]) -> str:
    return PLACEHOLDER.sub(lambda found: values.get(found[1], ""), template)


def _call(form: Form, found: Found, tools: Toolset) -> Call:
    values = {key: value.strip() for key, value in found.groups.items()}
    name = values.pop("tool", form.tool)
    if form.format == "react":
        given, key = values["input"], _input_key(tools.get(name))
        if key is None or loads_object(given) is not None:
            return Call("", name, given if parameters_of(tools.get(name)) or "{" in given else "{}")
        values = {key: given.strip('"')}
    return _typed(name, values, tools.get(name))


def _input_key(tool: Tool | None) -> str | None:
    """The parameter that ReAct's input is for, if it is plain text. None if the tool takes a JSON object."""
    return sole_parameter(tool) if tool and "properties" in (tool.schema or {}) else "input"


def _typed(name: str, values: Mapping[str, str], tool: Tool | None) -> Call:
    typed = {key for key, schema in parameters_of(tool).items() if schema}
    arguments = {key: value_from_text(text, tool, key) if key in typed else text for key, text in values.items()}
    return Call("", name, dumps_text(arguments))


def _elements(form: Form, text: str, tools: Toolset) -> Iterator[TextAction]:
    at = 0
    while tag := _TAG.search(text, at):
        at = tag.end()
        if not tag[1] and tag[2] in tools:
            action = _element(form, text, tag, tools)
            at = action.end
            yield action


def unlisted_elements(form: Form, text: str, tools: Toolset, wanted: Callable[[str], bool]) -> Iterator[Call]:
    """Elements outside the actions that have the shape of one, and a wanted name that is not among the tools."""
    actions = list(_elements(form, text, tools))
    for start, end in zip([0, *(a.end for a in actions)], [*(a.start for a in actions), len(text)], strict=True):
        for tag in _PARENT_TAG.finditer(text, start, end):
            if wanted(tag[2]):
                yield _element(form, text, tag, tools).call


def _element(form: Form, text: str, opening: re.Match[str], tools: Toolset) -> TextAction:
    """As Cline reads it: a value runs to its closing tag and is not unescaped, and the tool's may be missing."""
    name, at, known = opening[2], opening.end(), _parameter_names(tools)
    values: dict[str, str] = {}
    closed = ambiguous = False
    while not (closed or ambiguous) and (tag := _TAG.search(text, at)):
        key, at = tag[2], tag.end()
        if tag[1]:
            closed = key == name
            continue
        first = last = text.find(f"</{key}>", at)
        if first >= 0 and key == form.parameter and (end := text.find(f"</{name}>", first)) >= 0:
            last = text.rfind(f"</{key}>", first, end)
        # The client looks for tags inside an element that it does not know, and after a value's first closing tag.
        searched = _TAG.findall(text, first if key in known else at, last)
        hides = any((inner == name) if closes else (inner in known) for closes, inner in searched)
        ambiguous = first < 0 or key in values or hides
        values[key], at = text[at:last].strip(), last
    end = at if closed else len(text)
    call = Call("", name, text[opening.start() :]) if ambiguous else _typed(name, values, tools.get(name))
    return TextAction(call, form, opening.start(), end, not closed, ambiguous)


@weak_cache(1)
def _parameter_names(tools: Toolset) -> frozenset[str]:
    return frozenset(key for tool in tools.values() for key in parameters_of(tool))
