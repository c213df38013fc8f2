"""An agent's whole syntax: the calls that its client would run in a text, and the text that holds given calls."""

from collections.abc import Sequence

from msgspec.structs import replace

from terret.core.jsontext import dumps_text, text_or_json
from terret.core.messages import Call, Draft
from terret.core.wording import Wording
from terret.layers.actions.parsing import TextAction, example_of, read_form, write_form
from terret.layers.realization.schema_errors import listed
from terret.policy.sections.actions import Actions


def actions_in(text: str, syntax: Actions) -> list[TextAction]:
    actions = next((found for form in syntax.forms if (found := read_form(form, text, syntax.toolset))), [])
    if syntax.several != "join" or len(actions) < 2:
        return actions
    first, last = actions[0], actions[-1]
    (key,) = first.form.regex.groups
    script = "\n\n".join(str((action.call.parsed() or {})[key]) for action in actions)
    return [replace(last, call=replace(first.call, arguments=dumps_text({key: script})), start=first.start)]


def calls_in(text: str, syntax: Actions) -> tuple[Call, ...]:
    return tuple(action.call for action in actions_in(text, syntax))


def with_actions(draft: Draft, syntax: Actions) -> Draft:
    """The draft as it was written, with the calls that its text holds."""
    unlisted = tuple(call for call in calls_in(draft.text, syntax) if not any(_same(call, c) for c in draft.calls))
    return replace(draft, calls=draft.calls + unlisted) if unlisted else draft


def before_stop(text: str, syntax: Actions) -> str:
    """The text without what follows its action and is not the model's to write, such as a result."""
    if not any(stop in text for stop in syntax.stop) or not (actions := actions_in(text, syntax)):
        return text
    first = actions[0]
    after = first.start if first.open else first.end
    return text[: min((at for stop in syntax.stop if (at := text.find(stop, after)) >= 0), default=len(text))]


def is_answer(text: str, syntax: Actions) -> bool:
    """Whether the client would take a reply with no action as the final answer."""
    return syntax.answer in text if isinstance(syntax.answer, str) else syntax.answer


def written_back(text: str, calls: Sequence[Call], syntax: Actions) -> str | None:
    """The text with these calls in place of its actions. None if the client would read anything else in it."""
    present = actions_in(text, syntax)
    if _all_same([action.call for action in present], calls):
        return text
    actions = "\n\n".join(_written(call, syntax) for call in calls)
    if not (read := actions_in(actions, syntax)):
        return None
    if present:
        # A template may begin with words that its pattern does not cover, and that the text already has.
        whole = text[: present[0].start].removesuffix(actions[: read[0].start]) + actions + text[present[-1].end :]
    else:
        whole = f"{text.rstrip()}\n\n{actions}".lstrip()
    # Where every line is an action, there is no room for prose.
    return next((each for each in (whole, actions) if _all_same(calls_in(each, syntax), calls)), None)


def refusal_in(reason: str, syntax: Actions, wording: Wording) -> str | None:
    """A refusal in which the client finds no action. None if it would take any text for one."""
    label = f"{syntax.answer} " if isinstance(syntax.answer, str) else ""
    texts = (label + text for text in (reason, wording.say("actions.refused")))
    return next((text for text in texts if not actions_in(text, syntax)), None)


def shown(syntax: Actions, wording: Wording) -> str:
    """How to write an action, for a model that did not. Of the forms of one tool, only the first is shown."""
    firsts = [form for at, form in enumerate(syntax.forms) if all(form.tool != f.tool for f in syntax.forms[:at])]
    examples = example_of(firsts[0])
    for form in firsts[1:]:
        examples = wording.say("actions.or", one=examples, other=example_of(form))
    lines = [wording.say("actions.syntax", examples=examples)]
    if syntax.tools and not all(form.tool for form in firsts):
        lines.append(wording.say("actions.tools", allowed=listed(list(syntax.tools), wording)))
    if isinstance(syntax.answer, str):
        lines.append(wording.say("actions.answer", label=syntax.answer))
    return "\n".join(lines)


def _written(call: Call, syntax: Actions) -> str:
    form = next((form for form in syntax.forms if form.tool in ("", call.name)), None)
    return write_form(form, call, syntax.toolset) if form else ""


def _all_same(read: Sequence[Call], meant: Sequence[Call]) -> bool:
    return len(read) == len(meant) and all(map(_same, read, meant))


def _same(one: Call, other: Call) -> bool:
    """In text a value has no type, and clients strip the space around it."""
    return one.name == other.name and (one.arguments == other.arguments or _stripped(one) == _stripped(other))


def _stripped(call: Call) -> object:
    if (arguments := call.parsed()) is None:
        return call.arguments
    return {key: text_or_json(value).strip() for key, value in arguments.items()}
