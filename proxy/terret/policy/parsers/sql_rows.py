"""Whether an UPDATE, DELETE or MERGE reaches every row of its table."""

from sqlglot import exp
from sqlglot.optimizer.simplify import simplify

_KEYS = frozenset({"id", "rowid", "ctid"})
_OPPOSITES = ({exp.EQ, exp.NEQ}, {exp.GT, exp.LTE}, {exp.LT, exp.GTE})


def reaches_all_rows(write: exp.Expr, table: exp.Table) -> bool:
    if write.args.get("limit") or write.args.get("using_cond"):
        return False
    name, where = table.name.lower(), write.args.get("where")
    own = {name, table.alias.lower(), ""}
    conditions = [where and where.this, write.args.get("on")]
    for join in (join for join in write.find_all(exp.Join) if join.find_ancestor(exp.DML, exp.Query) is write):
        on = join.args.get("on")
        if join.args.get("using") or join.method or (on and _narrows(on, own, name)):
            if join.side not in ("LEFT", "FULL"):
                return False
            # An outer join keeps every row, but a condition on the joined table then picks rows of this one.
            own.add(join.this.alias_or_name.lower())
    return not any(_narrows(condition, own, name) for condition in conditions if condition)


def _narrows(condition: exp.Expr, own: set[str], table: str) -> bool:
    """`own` holds the qualifiers that a column of the table may have."""
    condition = condition.unnest()
    if isinstance(condition, exp.And | exp.Or):
        parts = list(condition.flatten())
        if isinstance(condition, exp.And):
            return any(_narrows(part, own, table) for part in parts)
        return all(_narrows(part, own, table) for part in parts) and not _holds_opposites(parts)
    if not any(_is_own(column, condition, own, table) for column in condition.find_all(exp.Column)):
        return bool(simplify(condition.copy()) == exp.false())
    return not _always_holds(condition, table)


def _is_own(column: exp.Column, condition: exp.Expr, own: set[str], table: str) -> bool:
    """A subquery's columns are its own, unless they name a table that it does not read."""
    query, qualifier = column.find_ancestor(exp.Select), column.table.lower()
    if query is None or query is condition.find_ancestor(exp.Select):
        return qualifier in own
    read = {each.alias_or_name.lower() for each in query.find_all(exp.Table)}
    if qualifier:
        return qualifier in own - read
    # With no schema to go by, a bare name is taken for the outer table's only where it is set against another column.
    comparison = column.find_ancestor(exp.Predicate, exp.Select)
    return table not in read and isinstance(comparison, exp.Predicate) and len([*comparison.find_all(exp.Column)]) > 1


def _always_holds(condition: exp.Expr, table: str) -> bool:
    left, right = condition.this, condition.args.get("expression")
    is_key = isinstance(left, exp.Column) and left.name.lower() in _KEYS
    if condition.args.get("negate"):
        return isinstance(condition, exp.Is) and is_key
    if isinstance(condition, exp.Not):
        inner = left.unnest()
        return isinstance(inner, exp.Is) and not inner.args.get("negate") and inner.this.name.lower() in _KEYS
    if isinstance(condition, exp.EQ | exp.GTE | exp.LTE | exp.NullSafeEQ) and left == right:
        return True
    if isinstance(condition, exp.Like | exp.ILike):
        return isinstance(right, exp.Literal) and set(right.name) == {"%"}
    if isinstance(condition, exp.GT | exp.GTE | exp.NEQ) and is_key and right and right.is_number:
        return bool(right.to_py() <= isinstance(condition, exp.GTE))
    if isinstance(condition, exp.In) and isinstance(query := condition.args.get("query"), exp.Subquery):
        return query.unnest().sql().lower() == f"select {left.name.lower()} from {table}"
    return False


def _holds_opposites(parts: list[exp.Expr]) -> bool:
    """Such as `a IS NULL OR a IS NOT NULL`."""
    kinds: dict[tuple[exp.Expr, exp.Expr | None], set[object]] = {}
    for part in parts:
        negated = isinstance(part, exp.Not)
        test = part.this.unnest() if negated else part
        seen = kinds.setdefault((test.this, test.args.get("expression")), set())
        negated ^= bool(test.args.get("negate"))
        seen.add((type(test), negated))
        if (type(test), not negated) in seen or any({(kind, False) for kind in pair} <= seen for pair in _OPPOSITES):
            return True
    return False
