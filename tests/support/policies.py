"""Scenes under policies given as text."""

from textwrap import dedent

from terret.core.request import Request
from terret.core.transcript import Transcript
from terret.layers.contract import contracted
from terret.layers.guards import guard_findings
from terret.layers.scene import Scene
from terret.policy.snapshot import Snapshot
from tests.support.chat import request_of, user


def snapshot_of(**texts):
    return Snapshot.of({name: "version: 1\n" + dedent(text) for name, text in texts.items()})


def scene_under(snapshot, messages=None, tools=(), headers=None, body=None, **settings):
    """`snapshot` may be the text of one policy, without its version."""
    snapshot = snapshot_of(shop=snapshot) if isinstance(snapshot, str) else snapshot
    request = request_of({"messages": messages or [user("Hello.")], "tools": list(tools), **(body or {})})
    rules = snapshot.select(request, headers or {})
    return Scene(request, rules, rules, contracted(request.tools, rules), **settings)


def check_example(snapshot, policy, example):
    """One of a policy's own tests gives what it expects, and no guard fails to evaluate."""
    messages, rules = example.messages(), snapshot.rules_of((policy.name,))
    system = "\n".join(message.text for message in messages if message.role == "system")
    request = Request(system=system, transcript=Transcript(messages))
    findings = guard_findings(
        example.reply(), Scene(request, rules, rules, request.tools, example.client, example.time())
    )
    assert not [finding for finding in findings if finding.kind == "guard-error"]
    if example.expect == "call":
        assert not findings
    else:
        assert (example.guard, example.expect) in [(finding.rule, finding.effect) for finding in findings]
