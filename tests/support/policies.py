"""Layer contexts under policies given as text."""

from textwrap import dedent

from terret.layers.context import LayerContext
from terret.layers.contract import contracted
from terret.policy.snapshot import Snapshot
from tests.support.chat import request_of, user


def snapshot_of(**texts):
    return Snapshot.of({name: "version: 1\n" + dedent(text) for name, text in texts.items()})


def context_under(snapshot, messages=None, tools=(), headers=None, body=None, **settings):
    """`snapshot` may be the text of one policy, without its version."""
    snapshot = snapshot_of(shop=snapshot) if isinstance(snapshot, str) else snapshot
    request = request_of({"messages": messages or [user("Hello.")], "tools": list(tools), **(body or {})})
    rules = snapshot.select(request, headers or {})
    return LayerContext(request, rules, rules, contracted(request.tools, rules), **settings)
