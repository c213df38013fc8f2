import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from terret.policy.expressions import EvaluationError, Expression, StepExpression, Template
from terret.policy.patterns import Glob, Pattern, SourceError

DATA = {"a": {"n": 7, "x": 1.5, "s": "Héllo, world", "l": [3, 1, 2], "m": {"k": [{"p": 1}, {"p": 2}]}, "no": None}}
FAILS = object()


def ours(source, data=DATA):
    try:
        return Expression(source).evaluate(data)
    except EvaluationError:
        return FAILS


def googles(source):
    cel = pytest.importorskip("cel_expr_python.cel", reason="It has no wheel for this Python.")
    value = cel.NewEnv(variables={"a": cel.Type.DYN}).compile(source, disable_check=True).eval(data=DATA)
    return FAILS if value.type() == cel.Type.ERROR else value.plain_value()


STANDARD = r"""
1 + 2 * 3 - 4 % 3
-7 % 3
- -a.n
0x1F + 1
1e3 + .5
a.n > a.x && a.n == 7.0
!!true || false && false
true ? 1 : false ? 2 : 3
1 / 0
a.missing
a.l[3]
a.l[-1]
a['m'].k[1].p
a.s > 1
a.no == null && a.n != null
has(a.n) && has(a.no) && !has(a.missing)
'k' in a.m && 2 in a.l && !(5 in a.l)
size(a.s) + a.l.size() + size(a.m)
a.s.startsWith('Hé') && a.s.endsWith("ld") && a.s.contains(', ')
a.s.matches(r'^H.l+o,\s\w+$')
'a\tb\u00e9\x41\101\\' + '''it's''' + r'\n' // a comment
[1, 2,] + [3] == [1, 2, 3]
{'a': 1, 'b': [2]} == {'b': [2], 'a': 1}
a.l.map(x, x * 2)
a.l.map(x, x > 1, x * 2)
a.l.filter(x, a.l.exists(y, y > x))
a.l.map(x, a.l.map(x, x + 1)[0] + x)
a.l.exists_one(x, x > 2)
a.m.all(key, key == 'k')
[0, 1].exists(x, 1 / x == 1)
[0, 1].all(x, 1 / x == 1)
[0, 2].all(x, 2 / x == 2)
int('12') + int(2.9) + int(-2.9)
int(a.s)
double('1.5') + double(2)
string(12) + string(true) + string(1.5)
type(a.s) == string && type(a.l) == list && type(a.n) != bool
timestamp('2024-05-15T15:00:00-05:00') - timestamp('2024-05-14T20:00:00Z') == duration('24h')
(timestamp('2024-02-28T23:00:00Z') + duration('1h30m')).getDate()
[timestamp('2024-05-19T01:02:03Z')].map(t, [t.getFullYear(), t.getMonth(), t.getDayOfWeek(), t.getMinutes()])
timestamp('2024-05-19T01:00:00Z').getHours('-05:30')
duration('90m').getHours()
[bool('true'), bool('f'), bool('1'), bool(false)]
bool(a.s)
duration('0') == duration('0s')
[timestamp('2024-12-31T23:00:00Z')].map(t, [t.getDayOfMonth(), t.getDayOfYear(), t.getDayOfYear('+02:00')])
"""


@pytest.mark.parametrize("source", STANDARD.strip().split("\n"))
def test_standard_cel_means_what_googles_runtime_says(source):
    assert ours(source) == googles(source)


def joined(parts, signs):
    return st.tuples(parts, st.sampled_from(signs), parts, st.sampled_from(["({} {} {})", "{} {} {}"])).map(
        lambda drawn: drawn[3].format(*drawn[:3])
    )


NUMBERS = st.recursive(st.sampled_from(["0", "2", "-3", "a.n", "a.gone"]), lambda n: joined(n, "+-*%"), max_leaves=4)
CONDITIONS = st.recursive(
    joined(NUMBERS, ["<", "<=", "==", "!=", ">"]),
    lambda c: (
        joined(c, ["&&", "||"]) | c.map("!({})".format) | st.tuples(c, c, c).map("({0[0]} ? {0[1]} : {0[2]})".format)
    ),
    max_leaves=4,
)


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(CONDITIONS)
def test_precedence_and_errors_agree_with_googles_runtime(source):
    assert ours(source) == googles(source)


@pytest.mark.parametrize(
    ("source", "value"),
    [
        ("a.n * a.x", 10.5),
        ("150 / 100", 1.5),
        ("a.l[4 / 2]", 2),
        ("18446744073709551616 + 1 > 18446744073709551616", True),
        ("[0.1, 0.2].sum() == 0.3", True),
        ("[round(2.5), round(2.675, 2), floor(-0.5), abs(-2)]", [3, 2.68, -1, 2]),
        ("[min(a.l), max(0, -4), a.l.sort().last()]", [1, 0, 3]),
        ("a.m.k.sortBy(e, -e.p).first().p", 2),
        ("[[1, 2], 2, [3]].flatten().distinct()", [1, 2, 3]),
        ("a.?gone.deeper.orValue(4) + a.no.orValue(1)", 5),
        ("has(a.gone.deeper)", False),
        ("cel.bind(n, a.n + 1, a.l.map(x, x * n))", [24, 8, 16]),
        (r"'a=1 b=2'.captures(r'(\w)=(\d)')", [["a", "1"], ["b", "2"]]),
        (r"'total: 12'.capture(r'(\d+)')", "12"),
        ("' A-b '.trim().lowerAscii().split('-').join('+')", "a+b"),
        ("timestamp('2024-05-15') + duration('1d') == timestamp('2024-05-16 00:00:00')", True),
        ("'5' == 5", FAILS),
        ("1 == true", FAILS),
        ("'5' in [5, 6]", FAILS),
        ("['prod'] != 'prod'", FAILS),
        ("double(a.no.orValue('nan')) > 1", FAILS),
        ("1e999 - 1e999 > 1", FAILS),
        ("[1, a.s].sum()", FAILS),
        ("timestamp(a.n).getHours('Nowhere/Land')", FAILS),
    ],
)
def test_numbers_mix_and_other_types_do_not(source, value):
    assert ours(source) == value


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("args.a > 1 and args.b", "CEL writes `and` as `&&`"),
        ("not args.a", "CEL writes `not` as `!`"),
        ("args.a = 1", "CEL writes `=` as `==`"),
        ("args.a == True", "CEL writes `true`"),
        ("args.a >", "but found the end"),
        ("args.a == 'x", "not closed"),
        ("arg.a", "Did you mean `args`?"),
        ("text.startswith('a')", "Did you mean `startsWith`?"),
        ("duration('1 day')", "can never be evaluated"),
        ("size(text, 1)", "wrong number"),
        ("text.matches('(')", "not a regular expression"),
        (r"text.matches('\d')", "raw string"),
        ("result.all(1, true)", "begins with a name"),
        ("(" * 500 + "1" + ")" * 500, "nested too deeply"),
        ("!" * 5000 + "true", "nested too deeply"),
        ("1" + "+1" * 2000, "nested too deeply"),
        ("result.all(x, " * 5 + "true" + ")" * 5, "loops inside one another"),
    ],
    ids=lambda value: value[:30],
)
def test_a_faulty_expression_is_refused_with_its_fix(source, said):
    with pytest.raises(SourceError) as refusal:
        StepExpression(source)
    assert said in f"{refusal.value} {refusal.value.fix}"


@pytest.mark.parametrize(
    "source",
    [
        "l.all(x, l.all(y, l.all(z, true))) || true",
        "cel.bind(s, 'ab', " + "cel.bind(s, s + s, " * 40 + "size(s) > 0" + ")" * 41,
    ],
    ids=["loops", "doubling"],
)
def test_a_runaway_expression_is_stopped(source):
    assert ours(source, {"l": list(range(1000))}) is FAILS


def test_a_template_quotes_values_and_never_reads_them_as_templates():
    template = Template('{{ a }} of {{ b }} in {"json": {"c": {{ {"k": 0.1 + 0.2}.k }} }}')
    assert template.render({"a": "{{ b }}", "b": ["x", 2.0]}) == '{{ b }} of x, 2 in {"json": {"c": 0.3 }}'
    assert Template("{{ a.gone }}!").render(DATA, blank="?") == "?!"
    assert len(Template("{{ a }}").render({"a": "x" * 10**6})) == 1001


def test_patterns_take_any_text_and_do_not_backtrack():
    assert not Pattern(r"^(\w+\s?)*$").search("a" * 100_000 + "!")
    assert Pattern("é(.)").capture("\ud83d é€") == "€"
    assert not Glob("*a*a*a*a*a*a*b").matches("a" * 10_000)
    assert Glob("claude-*[1m]").matches("claude-x[1m]")
