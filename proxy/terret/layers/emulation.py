"""Tool calling for a model whose server refuses or drops `tools`: they, and past calls and results, become text.

The text of an entry depends on no later turn, so the prompt of one turn begins that of the next. Calls come back as
text, and realization reads them.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal

from terret.core.edits import Branch, Edit, Note, ReplaceEntry, Retool, SystemNote
from terret.core.jsontext import JsonObject, dumps_text
from terret.core.messages import Call, Draft
from terret.core.tools import Tool, ToolChoice, Toolset
from terret.core.transcript import AnsweredCall, Entry
from terret.core.weak_cache import weak_cache
from terret.core.wording import Wording
from terret.layers.constraints import reply_tool
from terret.layers.context import LayerContext
from terret.layers.realization.schema import parameters_of
from terret.policy.rules import Rules

LAYER = "emulation"

_BACKTICKS = re.compile(r"`+")
_ROLE_TOKEN = re.compile(r"<(?=[|｜][\w▁ ]{1,40}[|｜]?>|\w{1,16}\|>|(?:start|end)_of_turn>|/?s>)|\[(?=/?INST\])")
"""How chat templates' own tokens begin. Servers read them as such wherever they stand in the prompt."""


def emulate(context: LayerContext, edits: Sequence[Edit]) -> list[Edit]:
    """The edits to send in place of these."""
    wording = _constrained_wording(context.rules) if context.constraining else context.rules.wording
    history = context.request.transcript.follow(LAYER, (context.rules, context.constraining), _History)
    sent: list[Edit] = [Retool(Toolset(), LAYER)] if context.request.tools or context.request.tools.partial else []
    notes: dict[int, list[Note]] = {}
    for edit in edits:
        if isinstance(edit, Note) and edit.at in history.rewritten:
            notes.setdefault(edit.at, []).append(edit)
        elif not isinstance(edit, Retool | Branch):
            sent.append(edit)
    if context.constraining:
        sent.append(SystemNote(_constrained_prompt(context.tools, context.rules), LAYER))
    elif prompt := _prompt(context.tools, context.rules, context.request.tool_choice):
        sent.append(SystemNote(prompt, LAYER))
    for run in history.runs:
        sent += run.rewrites(notes, wording)
    return [*sent, *(_branch(edit, wording) for edit in edits if isinstance(edit, Branch))]


@weak_cache(2)
def _prompt(tools: Toolset, rules: Rules, choice: ToolChoice) -> str:
    offered = [tool for tool in tools.values() if not choice.names or tool.name in choice.names]
    if choice.mode == "none" or not offered:
        return ""
    say, listing = rules.wording.say, _listing(offered, rules)
    demands = {"emulation.required": choice.mode == "required", "emulation.one-call": not choice.parallel}
    return _paragraphs([say("emulation.system", tools=listing), *(say(key) for key, due in demands.items() if due)])


@weak_cache(2)
def _constrained_prompt(tools: Toolset, rules: Rules) -> str:
    """The constraint enforces `tool_choice`, so this prompt is the same on every turn."""
    offered = [*tools.values(), reply_tool(tools, rules.wording)]
    return rules.wording.say("constraint.system", tools=_listing(offered, rules))


@weak_cache(1)
def _constrained_wording(rules: Rules) -> Wording:
    """Earlier calls are shown in the one form that the constraint allows."""
    calls = {"emulation.call": rules.wording.say("constraint.call"), "emulation.between-calls": "\n"}
    return Wording({**rules.wording.sentences, **calls, "emulation.calls": "{calls}"})


def _listing(tools: Iterable[Tool], rules: Rules) -> str:
    style = rules.realization.tool_list
    definitions = [_definition(tool, bare=style.startswith("bare")) for tool in tools]
    # Models were trained on Python's spacing, which chat templates use.
    lines = [definitions] if style.endswith("array") else definitions
    return "\n".join(json.dumps(line, ensure_ascii=rules.realization.ascii_tool_list, default=float) for line in lines)


def _definition(tool: Tool, *, bare: bool) -> JsonObject:
    fields = {"name": tool.name, "description": tool.description, "parameters": parameters_of(tool)}
    given = {key: value for key, value in fields.items() if value}
    return given if bare else {"type": "function", "function": given}


@dataclass
class _Run:
    """Neighbours that have one role once results are the user's. Many templates insist that roles alternate."""

    role: Literal["user", "assistant"]
    entries: list[Entry] = field(default_factory=list)
    carrier: int | None = None
    """The entry with images or files, which is the one to keep."""
    made: tuple[object, list[ReplaceEntry]] | None = None

    def rewrites(self, notes: dict[int, list[Note]], wording: Wording) -> list[ReplaceEntry]:
        aimed = [notes.get(entry.at, ()) for entry in self.entries]
        if self.made is None or self.made[0] != aimed:
            kept = self.entries[0].at if self.carrier is None else self.carrier
            text = self._text(aimed, wording)
            self.made = (
                aimed,
                [ReplaceEntry(one.at, self.role, text if one.at == kept else None) for one in self.entries],
            )
        return self.made[1]

    def _text(self, aimed: Sequence[Sequence[Note]], wording: Wording) -> str:
        if self.role == "user":
            pairs = zip(self.entries, aimed, strict=True)
            return _paragraphs(part for entry, notes in pairs for part in _heard(entry, notes, wording))
        prose = _paragraphs(entry.message.text for entry in self.entries)
        calls = [call for entry in self.entries for call in entry.message.calls]
        return _paragraphs([_spoken(prose, calls, wording), *(note.text for notes in aimed for note in notes)])


class _History:
    def __init__(self) -> None:
        self.runs: list[_Run] = []
        """Those that hold a call or a result. The rest of the history is left as it is."""
        self.rewritten: set[int] = set()
        self._open: _Run | None = None

    def feed(self, entry: Entry) -> None:
        message, run = entry.message, self._open
        if message.role in ("system", "other"):
            self._open = None
            return
        role: Literal["user", "assistant"] = "assistant" if message.role == "assistant" else "user"
        has_media = bool(message.media) or any(result.media for result in message.results)
        if run is None or run.role != role or (has_media and run.carrier is not None):
            run = self._open = _Run(role)
        run.entries.append(entry)
        if has_media:
            run.carrier = entry.at
        if self.runs and self.runs[-1] is run:
            self.rewritten.add(entry.at)
        elif message.calls or message.results:
            self.runs.append(run)
            self.rewritten.update(one.at for one in run.entries)


def _heard(entry: Entry, notes: Sequence[Note], wording: Wording) -> Iterator[str]:
    for at, step in enumerate(entry.steps):
        own = [note for note in notes if note.result == at]
        yield _result(step.call.name, _enclosed(_outcome(step, own, wording), wording), wording)
        yield from (note.text for note in own if not note.limit)
    yield entry.message.text
    yield from (note.text for note in notes if note.result not in range(len(entry.steps)))


def _outcome(step: AnsweredCall, notes: Sequence[Note], wording: Wording) -> str:
    text = next((note.cut(step.result.text) for note in notes if note.limit), step.result.text)
    return wording.say("emulation.failure", result=text) if step.result.flagged else text


def _enclosed(text: str, wording: Wording) -> str:
    """A result is sent in the user's role, so it must not be able to end itself and go on to speak as the user.

    It stands in a code fence that is longer than any inside it, unless the policy's wording has a closing mark.
    """
    text = _ROLE_TOKEN.sub(r"\g<0>\\", text)
    closer = wording.say("emulation.result").rpartition("{result}")[2].strip()
    if len(closer) > 2:
        return text.replace(closer, f"{closer[0]}\\{closer[1:]}")
    fence = "`" * (1 + max([2, *map(len, _BACKTICKS.findall(text))]))
    return f"\n{fence}\n{text}\n{fence}"


def _result(name: str, text: str, wording: Wording) -> str:
    return wording.say("emulation.result", name=_escaped(name), result=text)


def _spoken(prose: str, calls: Sequence[Call], wording: Wording) -> str:
    written = (wording.say("emulation.call", name=_escaped(call.name), arguments=_arguments(call)) for call in calls)
    joined = wording.say("emulation.between-calls").join(written)
    return _paragraphs([prose, wording.say("emulation.calls", calls=joined) if calls else ""])


def _arguments(call: Call) -> str:
    return dumps_text(call.parsed()) if call.freeform else call.arguments.strip() or "{}"


def _branch(branch: Branch, wording: Wording) -> Branch:
    calls = branch.draft.calls
    if not calls:
        return branch
    answers = (_result(call.name, answer, wording) for call, answer in zip(calls, branch.answers, strict=True))
    return Branch(Draft(_spoken(branch.draft.text, calls, wording)), (_paragraphs(answers),), branch.reply)


def _escaped(name: str) -> str:
    return dumps_text(name)[1:-1]


def _paragraphs(parts: Iterable[str]) -> str:
    return "\n\n".join(part for part in parts if part)
