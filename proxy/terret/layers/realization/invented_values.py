"""Finds identifiers that a retry made up.

Told that a call is wrong, a model would rather fill the gap than ask. So a later attempt may use an identifier only if
the conversation or the first draft gave it, and may not change one that was right. A first attempt is never judged
here: what the model makes up unprompted, it would have made up without Terret.
"""

from collections.abc import Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from terret.core.edits import Edit, Note, SystemNote
from terret.core.findings import Finding
from terret.core.jsontext import dumps_text
from terret.core.messages import Call, Draft
from terret.core.record import Attempt
from terret.core.tools import Tool
from terret.layers.context import LayerContext
from terret.layers.realization.calls import finding
from terret.layers.realization.coercion import Field, field_name
from terret.layers.realization.identifiers import Identifier, Mentions, bare, identifiers, words_in
from terret.layers.realization.schema import parameters_of, schema_of
from terret.layers.realization.schema_errors import shown

INVENTED = "invented"
"""The kind of these findings. No path releases a call that has one."""

_MOST_FINDINGS = 5
_DESTRUCTIVE = frozenset({"delete", "remove", "rm", "rmdir", "unlink", "erase", "purge", "wipe", "truncate", "trash"})
"""A model may choose a file to read or to write, but not one to destroy."""


def invention_findings(
    draft: Draft, written: Draft, earlier: Sequence[Attempt], edits: Sequence[Edit], context: LayerContext
) -> list[Finding]:
    """`draft` is the later attempt after repair, and `edits` are what Terret added to the prompt."""
    if [(call.name, call.arguments) for call in draft.calls] == [(c.name, c.arguments) for c in earlier[0].draft.calls]:
        return []
    retry = _Retry(draft, written, earlier, Mentions(_given(earlier, edits, context)), context)
    findings: list[Finding] = []
    for at, call in enumerate(draft.calls):
        for field, say in retry.objections(call):
            reply = context.live.wording.say("invented.reply", tool=call.name, field=field_name(field))
            findings.append(replace(finding(INVENTED, say), call=at, reply=reply))
            if len(findings) == _MOST_FINDINGS:
                return findings
    return findings


class _Retry:
    def __init__(
        self, draft: Draft, written: Draft, earlier: Sequence[Attempt], given: Mentions, context: LayerContext
    ) -> None:
        self._draft, self._first, self._given, self._context = draft, earlier[0].draft, given, context
        self._written = Mentions(_texts(written))
        self._drafted = Mentions([*_texts(earlier[0].written), *_texts(self._first)])
        # A guard or a CHECK asks the model to think again, so it may pick another of the values that it was given.
        self._form_alone = all(
            attempt.decision.action == "retry"
            and all(found.layer == "realization" for found in attempt.findings if not found.shadow)
            for attempt in earlier
        )

    def objections(self, call: Call) -> Iterator[tuple[Field, str]]:
        """Each field at fault, with what to tell the model."""
        tool, say = self._context.tools.get(call.name) or Tool(call.name), self._context.live.wording.say
        manual = Mentions([tool.description, dumps_text(tool.schema)])
        before, after = _identifiers(self._first.calls, tool), _identifiers(self._draft.calls, tool)
        lost = [old for old in _lost(before, after) if self._given.gives(old, manual)]
        kept = set(map(_placed, before))
        for new in _identifiers([call], tool):
            # A value that the model did not write is the operator's, set by a policy.
            if _placed(new) in kept or not self._written.has(new.value):
                continue
            old = next((old for old in lost if _keys(old.field) == _keys(new.field)), None)
            if old and self._form_alone and _fits_again(old.value, new.field, call, tool):
                yield new.field, say("invented.changed", field=field_name(new.field), given=shown(old.value))
            elif new.kind == "path" and _DESTRUCTIVE.isdisjoint(words_in(tool.name)):
                continue
            elif not (self._drafted.gives(new, manual) or self._given.gives(new, manual)):
                yield new.field, say("invented.value", field=field_name(new.field), given=shown(new.value))
        if self._form_alone and len(self._first.calls) == len(self._draft.calls) == 1:
            for old in lost:
                if self._dropped(old, call, tool):
                    yield old.field, say("invented.changed", field=field_name(old.field), given=shown(old.value))

    def _dropped(self, old: Identifier, call: Call, tool: Tool) -> bool:
        """An optional identifier that is left out widens the call, or turns it to a default."""
        key, arguments = old.field[0], call.parsed()
        if len(old.field) > 1 or arguments is None or arguments.get(str(key)) is not None:
            return False
        declared = schema_of(parameters_of(tool)).root.child(key)
        return bool(declared) and not self._written.has(old.value) and _fits_again(old.value, old.field, call, tool)


def _given(earlier: Sequence[Attempt], edits: Sequence[Edit], context: LayerContext) -> Iterator[str]:
    """All that the model has been told in the conversation, or has said in earlier turns."""
    yield context.request.system
    for entry in context.request.transcript.entries:
        yield entry.message.text
        yield from (call.arguments for call in entry.message.calls)
        yield from (result.text for result in entry.message.results)
    yield from (edit.text for edit in edits if isinstance(edit, Note | SystemNote))
    if context.narrowing:
        yield context.narrowing.described()
    for attempt in earlier:
        # A guard may say which value to use. But it may also quote one that was made up.
        if all(found.kind != INVENTED for found in attempt.findings):
            yield from (found.say for found in attempt.findings if found.layer == "guards" and not found.shadow)


def _texts(draft: Draft) -> list[str]:
    return [draft.text, draft.complaint or "", *(call.arguments for call in draft.calls)]


def _identifiers(calls: Sequence[Call], tool: Tool) -> list[Identifier]:
    root = schema_of(parameters_of(tool)).root
    return [found for call in calls if call.name == tool.name for found in identifiers(call.parsed(), [root])]


def _keys(field: Field) -> Field:
    """Items may change places in a list."""
    return tuple(step for step in field if isinstance(step, str))


def _placed(identifier: Identifier) -> tuple[Field, str]:
    return _keys(identifier.field), bare(identifier.value)


def _lost(before: Sequence[Identifier], after: Sequence[Identifier]) -> list[Identifier]:
    """Those that are neither in their field any more, nor moved to one that the first draft left out."""
    fields, placed = {_keys(old.field) for old in before}, set(map(_placed, after))
    moved = {bare(new.value) for new in after if _keys(new.field) not in fields}
    return [old for old in before if _placed(old) not in placed and bare(old.value) not in moved]


def _fits_again(value: str | int, field: Field, call: Call, tool: Tool) -> bool:
    """Whether the call would be valid with the old value back, which shows that it was not the fault."""
    arguments: Any = call.parsed()
    holder = arguments
    for step in field[:-1]:
        holder = holder[step]
    holder[field[-1]] = value
    return schema_of(parameters_of(tool)).accepts(arguments) and schema_of(tool.demands, formats=True).accepts(
        arguments
    )
