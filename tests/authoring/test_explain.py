import json

import pytest

from tests.support.chat import reply, tool, user

ASK = "My item arrived damaged"
SCHEMA = {"type": "object", "properties": {"amount": {"type": "integer"}}}
NAMES = ("get_order", "refund_order")
REQUESTS = {
    "chat": {"messages": [user(ASK)], "tools": [tool(name, SCHEMA["properties"]) for name in NAMES]},
    "messages": {"messages": [user(ASK)], "tools": [{"name": name, "input_schema": SCHEMA} for name in NAMES]},
    "responses": {"input": ASK, "tools": [{"type": "function", "name": name, "parameters": SCHEMA} for name in NAMES]},
}


def explained(project, body, *flags, status=0):
    project.save("request.json", body)
    return project.run("explain", "request.json", *flags, status=status)


@pytest.mark.parametrize("dialect", REQUESTS)
def test_each_change_is_shown_with_its_cause(project, dialect):
    project.run("init")
    said = explained(project, REQUESTS[dialect])
    assert said.startswith(f"A {dialect} request")
    assert "The tool refund_order gains (contract):\n      Amounts are in cents.\n      amount.minimum: 1" in said
    assert "Message 1 (user) gains a note (skill damaged-item)" in said
    assert "read-before-refund (shop, retry) judges refund_order" in said


async def test_the_body_is_what_the_server_sends(project, rig):
    project.run("init")
    rig.proxy.loaded.reload_policies()
    rig.upstream.script(reply("Which item?"))
    await rig.ask(REQUESTS["chat"])
    body = json.loads(explained(project, {"model": "m", **REQUESTS["chat"]}, "--body"))
    assert [body] == rig.upstream.seen
    assert "Look up the order" in body["messages"][0]["content"]


def test_it_says_why_a_policy_does_not_apply_and_what_shadow_holds_back(project):
    policy = (
        "version: 1\nmatch: {tools: [get_order, x], model: gpt-*}\nlayers: {contract: shadow}\ncontract: {system: Hi}"
    )
    project.save("policies/a.yaml", policy)
    said = explained(project, REQUESTS["chat"])
    assert "a does not apply: the request does not offer x; the model is not gpt-*" in said
    assert "It is sent byte for byte" in said
    said = explained(project, REQUESTS["chat"], "--header", "X-Terret-Policy: a")
    assert "a applies: x-terret-policy names it" in said
    assert "Not sent, in shadow: The system prompt gains a note" in said


def test_a_requests_text_stays_text_in_the_terminal(project):
    assert "\x1b" not in explained(project, {"model": "\x1b]0;x\x07\ud800", "messages": []})


def test_other_json_is_refused(project):
    assert "is not a request" in explained(project, {"choices": []}, status=1)


def test_a_text_agent_is_recognised_and_its_guards_are_shown(project):
    project.run("init", "--pack", "coding", "--pack", "react")
    prompt = {"role": "system", "content": "Reply in ```mswea_bash_command fences."}
    said = explained(project, {"messages": [prompt, {"role": "user", "content": "Fix it."}]})
    assert "read in the syntax mini-swe-agent" in said
    assert "coding applies: its `match` fits" in said
    assert "react does not apply: the agent's text actions are not react" in said
    assert "no-wiping (coding, block) judges bash" in said
