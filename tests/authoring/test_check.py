import pytest

REFUND = {
    "type": "object",
    "properties": {"id": {}, "amount": {}, "lines": {"type": "array", "items": {"$ref": "#/$defs/line"}}},
    "$defs": {"line": {"type": "object", "properties": {"sku": {}}}},
}
SCHEMAS = {"refund_order": REFUND, "get_order": {"type": "object", "properties": {"id": {}}}}
CHAT = [{"type": "function", "function": {"name": name, "parameters": s}} for name, s in SCHEMAS.items()]
MESSAGES = [{"name": name, "input_schema": s} for name, s in SCHEMAS.items()]
RESPONSES = [{"type": "function", "name": name, "parameters": s} for name, s in SCHEMAS.items()]
SHAPES = [
    CHAT,
    MESSAGES,
    RESPONSES,
    CHAT[0],
    {"tools": CHAT},
    {"messages": [], "tools": CHAT},
    {"messages": [], "functions": [tool["function"] for tool in CHAT]},
    {"messages": [], "tools": MESSAGES},
    {"input": "Hi", "tools": [{"type": "namespace", "name": "shop", "tools": RESPONSES}]},
    {"jsonrpc": "2.0", "result": {"tools": [{"name": name, "inputSchema": s} for name, s in SCHEMAS.items()]}},
]


def guard(when="true", tool="refund_order", say="No.", effect="retry"):
    return f'guards: [{{name: g, tool: {tool}, effect: {effect}, say: "{say}", when: "{when}"}}]'


def checked(project, policy, tools=CHAT, status=0):
    project.save("policies/shop.yaml", f"version: 1\n{policy}\n")
    project.save("tools.json", tools)
    return project.run("check", "--tools", "tools.json", status=status)


@pytest.mark.parametrize("tools", SHAPES)
def test_tools_are_read_in_every_shape(project, tools):
    said = checked(project, guard("args.amont > 1"), tools, status=1)
    assert "shop.yaml:2: `refund_order` has no argument `amont`. Did you mean `amount`?" in said


@pytest.mark.parametrize(
    ("policy", "meant"),
    [
        ("match: {tools: [refund_ordr]}", "refund_order"),
        ("match: {any_tool: [bash, Refund_Order]}", "refund_order"),
        ("contract: {hide: [get_orders]}", "get_order"),
        ("contract: {tools: {refund: {note: Hi}}}", "refund_order"),
        ("contract: {tools: {refund_order: {parameters: {lines.skus: {note: Hi}}}}}", "sku"),
        ("facts: {order: {from: getOrder}}", "get_order"),
        ("facts: {order: {from: get_order, key: args.idd}}", "id"),
        ("regulation: {remedies: [{name: r, tool: get_ordr, say: Hi}]}", "get_order"),
        ("tool_classes: {get_ordr: evidence}", "get_order"),
        (guard(tool="[get_order, refund_ordr]"), "refund_order"),
        (guard("called('get_ordr')"), "get_order"),
        (guard("called('get_order', {'ids': args.id})"), "id"),
        (guard("args.amont.orValue(0) > 1"), "amount"),
        (guard("args['amont'] > 1"), "amount"),
        (guard(say="{{ args.ammount }}"), "amount"),
        (guard("big") + "\nlet: {big: args.amonut > 1}", "amount"),
    ],
)
def test_a_slip_is_found_wherever_a_name_stands(project, policy, meant):
    assert f"Did you mean `{meant}`? [error]" in checked(project, policy, status=1)


@pytest.mark.parametrize(
    "policy",
    [
        guard("args.amount > 1", tool='"*"'),
        guard("args.force.orValue(false) || has(args.dry.run)"),
        guard(tool="[refund_order, Refund_Order, cancel]"),
        guard(tool="refundOrder", effect="deny"),
        "contract: {tools: {refund_order: {aliases: refund, parameters: {lines.sku: {aliases: code}}}}}",
    ],
)
def test_what_works_is_not_reported(project, policy):
    assert "0 errors, 0 warnings" in checked(project, policy)


def test_a_policy_for_another_agent_is_passed_over_aloud(project):
    assert "0 errors, 1 warning" in checked(project, "match: {tools: [bash]}\n" + guard(tool="bash"))


def test_a_skills_misspelt_tool_is_found(project):
    project.save("skills/a.md", "---\nname: a\nterret:\n  tools: [refund_ordr]\n---\nDo it.")
    assert "a.md:4: No tool is named `refund_ordr`" in checked(project, "", status=1)


def test_every_broken_file_is_reported_at_once(project):
    project.save("policies/a.yaml", "version: 1\ngaurds: []")
    project.save("policies/a.test.yaml", "version: 1\ntests:\n  - {name: t, draft: {call: x}, expect: denny}")
    project.save("skills/b.md", "---\nname: b\n")
    said = project.run("check", status=1)
    assert "a.yaml:2: `gaurds` is not a key here. Did you mean `guards`?" in said
    assert "a.test.yaml:3: `expect` cannot be `denny`. Did you mean `deny`?" in said
    assert "b.md:1:" in said


def test_a_test_must_name_a_guard_that_exists(project):
    tests = "\ntests: [{name: t, draft: {call: x}, expect: call, guard: gg}]"
    assert "Did you mean `g`?" in checked(project, guard() + tests, status=1)


def test_finding_nothing_is_not_a_pass(project):
    assert "no policy or skill" in project.run("check", status=1)
    project.run("init")
    assert "no folder skils" in project.run("check", "--skills", "skils", status=1)


@pytest.mark.parametrize(
    ("path", "seen"),
    [
        (".", "1 policy and 1 skill"),
        ("policies", "1 policy and 0 skills"),
        ("policies/shop.test.yaml", "1 policy and 0 skills"),
        ("skills/damaged-item", "0 policies and 1 skill"),
    ],
)
def test_a_path_narrows_the_work(project, path, seen):
    project.run("init")
    assert seen in project.run("check", path)


@pytest.mark.parametrize(
    ("text", "cause"), [("{", "is not JSON"), ("[]", "holds no tools"), ("[" * 5000 + "]" * 5000, "nested")]
)
def test_a_bad_tool_file_is_refused_with_its_cause(project, text, cause):
    assert cause in checked(project, "", text, status=1)
