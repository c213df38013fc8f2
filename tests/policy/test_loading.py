import pytest

from terret.core.errors import UserError
from terret.policy.loading import load, read_examples
from terret.policy.problems import PolicyError
from terret.policy.snapshot import Snapshot
from tests.support.chat import system, tool, user
from tests.support.policies import context_under, snapshot_of

CORE = """\
version: 1
match:
  tools: [refund_order]
contract:
  tools:
    refund_order:
      note: Amounts are in cents, señor.
guards:
  - name: refund-limit
    tool: refund_order
    when: args.amount > 10000
    effect: deny
    say: Refunds above 100.00 need a manager.
"""
BOMB = "version: 1\na0: &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 9)}]\n" for n in range(12)
)


@pytest.fixture
def loaded(tmp_path):
    def saved(files, previous=None):
        for name, content in files.items():
            (path := tmp_path / "policies" / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load(tmp_path / "policies", tmp_path / "skills", previous)

    return saved


@pytest.mark.parametrize(
    "files",
    [
        {"shop.yaml": CORE.replace("\n", "\r\n").encode("utf-8-sig")},
        {"SHOP.YML": CORE},
        {"shop.yaml": "---\n" + CORE.replace("version: 1", 'version: "1"').replace("deny", "Deny") + "---\n"},
        {"shop.yaml": CORE.replace("[refund_order]", "refund_order").rstrip()},
        {"shop.yaml": CORE, **dict.fromkeys(["shop.yaml~", ".#shop.yaml", "shop.yaml.bak", "..data/shop.yaml"], "[")},
        {"shop.yaml": CORE, "shop.test.yaml": "[", "README.md": "#"},
    ],
)
def test_files_as_people_save_them_mean_the_same(loaded, files):
    (policy,) = loaded(files).policies
    assert (policy.name, policy.sections) == ("shop", Snapshot.of({"shop": CORE}).policies[0].sections)


@pytest.mark.parametrize(
    ("content", "line", "said"),
    [
        (CORE.replace("guards:", "gaurds:"), 8, "Did you mean `guards`?"),
        (CORE.replace("when:", "wen:"), 11, "Did you mean `when`?"),
        (CORE.replace("deny", "denied"), 12, "Did you mean `deny`?"),
        (CORE.replace("    effect: deny\n", ""), 9, "has no `effect`"),
        (CORE.replace("    tool: refund_order\n", ""), 9, "must say what it judges"),
        (CORE.replace("args.amount > 10000", ""), 11, "has no value"),
        (CORE.replace("args.amount", "arg.amount"), 11, "Did you mean `args`?"),
        (CORE.replace("args.amount", "facts.order"), 11, "has no fact `order`"),
        (CORE.replace("args.amount", "! args.amount"), 11, "leading `!`"),
        (CORE.replace("> 10000", "> 1 ? true : false"), 11, "double quotes"),
        (CORE.replace("100.00", "{{ limit }}"), 13, "no variable `limit`"),
        (CORE.replace("Refunds above 100.00 need a manager.", "{{ args.amount }}"), 13, "double quotes"),
        (CORE.replace("  tools: [", "\ttools: ["), 3, "tab"),
        (CORE.replace(": ", ":\xa0"), 1, "no-break space"),
        (f"```yaml\n{CORE}```", 1, "Markdown fence"),
        (CORE.replace("version: 1\n", ""), 1, "Add `version: 1`"),
        (CORE.replace("version: 1", "version: 2"), 1, "cannot be `2`"),
        (CORE + "guards: []\n", 14, "also set on line 8"),
        (CORE + CORE.partition("guards:\n")[2], 14, "Two guards"),
        (CORE + "---\n" + CORE, 15, "second document"),
        (CORE.encode("latin-1"), 7, "not UTF-8"),
        (CORE.encode("utf-16"), 1, "not UTF-8"),
        ("version: 1\nguards: [", 2, "ends in the middle"),
        ("version: 1\nguards:\n", 2, "has no value"),
        ("", 1, "empty"),
        ("version: 1\n\0", 0, "control characters"),
        ("- version: 1", 1, "must be a map"),
        (BOMB, 7, "over 100,000 values"),
        ("version: 1\na: &a [*a]", 2, "as an alias"),
        ("a: " + "[" * 60 + "]" * 60, 1, "nested more than"),
        ("a: " + "[" * 100_000, 1, "deep"),
        ("#" * 1_000_001, 0, "at most 1 MB"),
        ("version: 1\nextra_calls: 50", 2, "a whole number <= 10"),
        ("version: 1\nhold_prose: yes", 2, "true or false"),
        ("version: 1\nmatch: {system: '(?<=a)b'}", 2, "look-behind"),
        ("version: 1\nwording: {retry.cal: x}", 2, "Did you mean `retry.call`?"),
        ("version: 1\nwording: {retry.call: '{finding}'}", 2, "Did you mean `findings`?"),
        ("version: 1\nlet: {a: b, b: '1'}", 2, "before it is defined"),
        ("version: 1\nlet: {args: '1'}", 2, "cannot name a value"),
        ("version: 1\nguards: {name: a, before: answer, effect: check, say: b}", 2, "hold_prose"),
        ("version: 1\nregulation:\n  notes:\n    - {name: a, say: '{{ reslt }}'}", 4, "Did you mean `result`?"),
    ],
    ids=lambda value: repr(value)[-24:],
)
def test_a_broken_file_is_refused_with_its_line_and_cause(loaded, content, line, said):
    with pytest.raises(PolicyError) as refusal:
        loaded({"shop.yaml": content})
    (problem,) = refusal.value.problems
    assert (problem.file.endswith("shop.yaml"), problem.line) == (True, line)
    assert said in str(problem)


def test_every_problem_of_every_file_is_reported_as_plain_text(loaded):
    with pytest.raises(PolicyError) as refusal:
        loaded({"a.yaml": 'version: 1\n"\\e[2J": 1\nlayers: {guards: no}', "b.yaml": CORE, "B.yml": CORE})
    assert [problem.line for problem in refusal.value.problems] == [2, 3, 0]
    assert "\x1b" not in str(refusal.value)


def test_files_that_are_not_in_use_get_a_warning(loaded):
    snapshot = loaded({"shop.yaml.txt": CORE, "shpo.test.yaml": ""})
    assert (snapshot.policies, len(snapshot.warnings)) == ((), 2)


def test_a_reload_redoes_only_what_changed(loaded):
    first = loaded({"a.yaml": CORE, "team/b.yaml": CORE})
    assert loaded({}, first).digest == first.digest
    second = loaded({"team/b.yaml": CORE.replace("10000", "20000")}, first)
    assert [new is old for new, old in zip(second.policies, first.policies, strict=True)] == [True, False]
    assert (second.digest != first.digest, second.policies[1].name) == (True, "team/b")


def test_tests_stand_in_the_policy_or_beside_it(loaded):
    test = "tests:\n  - {name: %s, draft: {call: refund_order, args: {amount: 1}}, expect: call}\n"
    (policy,) = loaded({"shop.yaml": CORE + test % "own", "Shop.test.yml": "version: 1\n" + test % "beside"}).policies
    assert [(line, example.name) for _, line, example in read_examples(policy)] == [(15, "own"), (3, "beside")]


def test_a_snapshot_comes_back_with_its_skills_and_the_wording_of_its_day(loaded):
    current = loaded({"shop.yaml": CORE, "../skills/refunds.md": "# Refunds\nHow to refund an order."})
    old = Snapshot(current.policies, current.library, sentences={"retry.call": "Old words."})
    restored = Snapshot.restore(old.dump())
    assert restored.digest == old.digest != current.digest
    assert (restored.denies, len(restored.library.skills)) == (True, 1)
    assert restored.rules_of(()).wording.say("retry.call") == "Old words."
    with pytest.raises(UserError, match="newer"):
        Snapshot.restore(old.dump().replace(b'"version":1', b'"version":2'))


@pytest.mark.parametrize(
    ("match", "matches"),
    [
        ("{}", True),
        ("{tools: [read, write]}", True),
        ("{tools: [read, delete]}", False),
        ("{any_tool: [delete, 'wr*']}", True),
        ("{any_tool: [delete]}", False),
        ("{model: [claude-*, gpt-4o*]}", True),
        ("{model: gpt-4o}", False),
        ("{system: '(?i)AIRLINE agent'}", True),
        ("{system: bank}", False),
        ("{headers: {x-team: 'sup*'}}", True),
        ("{headers: {x-other: '*'}}", False),
        ("{tools: read, model: other}", False),
        ("{named_only: true}", False),
    ],
)
def test_a_policy_applies_where_all_of_its_conditions_hold(match, matches):
    messages, tools = [system("You are an airline agent."), user("Hi.")], [tool("read"), tool("write")]
    context = context_under(f"match: {match}", messages, tools, {"X-Team": "support"}, {"model": "gpt-4o-mini"})
    assert bool(context.rules.names) is matches


def test_the_header_adds_policies_and_removes_none():
    snapshot = snapshot_of(base="", strict="match: {named_only: true}", other="match: {model: other}")
    named = context_under(snapshot, headers={"X-Terret-Policy": "Strict, absent"}).rules
    assert named.names == ("base", "strict")
    assert named is context_under(snapshot, headers={"x-terret-policy": "strict"}).rules


def test_later_names_win_where_they_speak_and_lists_add_up():
    rules = context_under(
        snapshot_of(
            b="""
            layers: {skills: on}
            extra_calls: 2
            contract: {system: Second., tools: {t: {note: Two., parameters: {p: {maximum: 9}}}}}
            regulation: {thresholds: {stall: 9}, polling: [wait, status]}
            """,
            a="""
            layers: {skills: off, regulation: shadow}
            extra_calls: 1
            hold_prose: true
            contract: {system: First., tools: {t: {note: One., parameters: {p: {minimum: 1, maximum: 5}}}}}
            regulation: {thresholds: {repeat: 7}, polling: status}
            wording: {retry.call: "No. {findings}"}
            """,
        )
    ).rules
    assert (rules.layers.skills, rules.layers.regulation, rules.extra_calls) == ("on", "shadow", 2)
    assert (rules.hold_prose, rules.contract.system) == (True, ("First.", "Second."))
    assert rules.contract.tools["t"].note == ("One.", "Two.")
    assert rules.contract.tools["t"].parameters["p"].limits() == {"minimum": 1, "maximum": 9}
    assert (rules.regulation.thresholds.repeat, rules.regulation.thresholds.stall) == (7, 9)
    assert [glob.source for glob in rules.regulation.polling] == ["status", "wait"]
    assert rules.wording.say("retry.call", findings="Why.") == "No. Why."
