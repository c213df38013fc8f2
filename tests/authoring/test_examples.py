import pytest

from terret.offline.authoring.policy_tests import run_example
from tests.support.policies import snapshot_of

LIMIT = "guards: [{name: limit, tool: refund, when: args.amount > 100, effect: deny, say: Too much.}]"
BIG, SMALL = (f"draft: {{call: refund, args: {{amount: {amount}}}}}" for amount in (101, 100))
TYPED = "tools: {name: refund, input_schema: {type: object, properties: {amount: {type: integer}}}}"
ALIAS = "contract: {tools: {refund: {aliases: pay_back, note: In cents.}}}"
AFTER_A_READ = "guards: [{name: read, tool: refund, require: called('get'), effect: check, say: Read.}]"


def failures(policy, test, **others):
    snapshot = snapshot_of(shop=f"{policy}\ntests: [{{name: t, {test}}}]", **others)
    shop = next(policy for policy in snapshot.policies if policy.name == "shop")
    return "\n".join(run_example(snapshot, shop, shop.sections.tests[0]))


@pytest.mark.parametrize(
    ("policy", "test"),
    [
        (LIMIT, f"{BIG}, expect: deny, guard: limit, told: Too much"),
        (LIMIT, f"{SMALL}, expect: call"),
        (LIMIT.replace("effect", "shadow: true, effect"), f"{BIG}, expect: deny, guard: limit"),
        (LIMIT, 'draft: {call: refund, args: \'{"amount": 1, "amount": 2}\'}, expect: deny, told: same key twice'),
        (LIMIT, f"{TYPED}, draft: {{call: refund, args: {{amount: '101'}}}}, expect: deny"),
        ("", f"{TYPED}, draft: {{call: refund, args: {{amount: many}}}}, expect: retry"),
        (f"{LIMIT}\n{ALIAS}", "draft: {call: pay_back, args: {amount: 101}}, expect: deny, told: In cents"),
        (f"match: {{model: gpt-9}}\n{AFTER_A_READ}", f"{SMALL}, expect: check"),
        (AFTER_A_READ, f"history: {{call: get, error: so sorry}}, {SMALL}, expect: check"),
        (AFTER_A_READ, f"history: {{call: get}}, {SMALL}, expect: call"),
        ("", f"history: [{'{call: ls, result: a},' * 6}], draft: {{call: ls}}, expect: retry, guard: repeat"),
    ],
)
def test_a_test_gets_the_engines_whole_decision(policy, test):
    assert failures(policy, test) == ""


@pytest.mark.parametrize(
    ("policy", "test", "said"),
    [
        (LIMIT, f"{BIG}, expect: call", "Expected call, but the decision was deny.\n`limit` (guards, deny) says: Too"),
        (LIMIT, f"{SMALL}, expect: deny, guard: limit", "Expected deny from `limit`, but the decision was call"),
        (LIMIT, f"{SMALL}, expect: call, guard: limt", "Did you mean `limit`?"),
        (LIMIT, f"{BIG}, expect: deny, told: manager", 'Expected the model to be told "manager"'),
        (LIMIT.replace("args.amount", "args.amont"), f"{BIG}, expect: deny", "`limit` could not be evaluated"),
        (LIMIT.replace("deny", "retry"), "draft: {call: refund}, expect: call", "`limit` could not be evaluated"),
        (LIMIT, f"tools: get, {SMALL}, expect: retry, guard: limit", "Expected `limit` to fire"),
        (ALIAS, "draft: {call: pay_back}, expect: call, repaired: {call: pay_back}", "but they were refund {}"),
    ],
)
def test_a_failure_says_what_was_expected_and_what_happened(policy, test, said):
    assert said in failures(policy, test)


def test_another_policys_guards_count_as_they_would_in_service():
    assert "decision was deny" in failures("", f"{BIG}, expect: call", other=LIMIT)


def test_the_command_gives_the_place_of_each_failure(project):
    project.save("policies/shop.yaml", f"version: 1\n{LIMIT}")
    project.save("policies/Shop.Test.yml", f'version: 1\ntests:\n  - {{name: "odd\\e[2J", {BIG}, expect: call}}')
    project.save("policies/gone.test.yaml", f"version: 1\ntests:\n  - {{name: t, {BIG}, expect: call}}")
    examples = "terret:\n  examples:\n    finds: Rotate the TLS certificate\n    skips:\n      - rotate certificate"
    project.save("skills/a.md", f"---\nname: rotate-certificate\n{examples}\n---\nStage it.")
    said = project.run("test", status=1)
    assert "Shop.Test.yml:3: odd\\x1b[2J" in said
    assert "gone.test.yaml: these tests were not run" in said
    assert 'a.md:7: rotate-certificate skips "rotate certificate"' in said
    assert "No test expects these guards to fire: limit." in said
    assert "4 tests: 1 passed, 3 failed." in said


def test_no_tests_is_not_a_pass(project):
    project.save("policies/shop.yaml", f"version: 1\n{LIMIT}")
    assert "There are no tests" in project.run("test", status=1)
