"""Blocking guards also judge what a text agent may run though its declared syntax does not read it.

The wrong declaration may have been chosen, since an end user's words can make a prompt fit one. And a declaration's
list of XML tools may lack one that the client has.
"""

from collections.abc import Iterator
from itertools import islice

from msgspec.structs import replace

from terret.core.findings import Finding
from terret.core.messages import Call, Draft
from terret.layers.actions.parsing import unlisted_elements
from terret.layers.actions.syntax import calls_in
from terret.layers.context import LayerContext
from terret.layers.guards.evaluation import denials, judges
from terret.layers.realization.formats.blocks import MOST_CALLS
from terret.policy.rules import Rules


def unread_denials(draft: Draft, context: LayerContext, *, layer_acts: bool) -> Iterator[Finding]:
    for rules in (context.live, *context.alternatives) if context.syntax else ():
        calls = tuple(islice(_unread_calls(draft, rules, context), MOST_CALLS))
        if calls:
            unread = Draft(draft.text, calls=calls, finish="calls")
            for finding in denials(unread, replace(context, live=rules), layer_acts=layer_acts):
                if finding.call is not None:  # the text has been judged already
                    yield replace(finding, call=None)


def _unread_calls(draft: Draft, rules: Rules, context: LayerContext) -> Iterator[Call]:
    def is_guarded(name: str) -> bool:
        return any(guard.blocks and judges(guard, name) for guard, _ in rules.guards)

    syntax = rules.syntax
    assert syntax
    if syntax is not context.syntax:
        yield from (call for call in calls_in(draft.text, syntax) if call not in draft.calls)
    for form in syntax.forms:
        if form.format == "xml":
            yield from unlisted_elements(form, draft.text, syntax.toolset, is_guarded)
