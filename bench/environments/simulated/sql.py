"""How the simulated model answers questions in SQL."""

import re

from bench.environments.simulated.mind import Lesson, Mind
from bench.environments.simulated.view import Act, Move
from bench.environments.sql import COUNTRIES

READ_SCHEMA = Lesson("read-schema", "run_query", r"describe.(the )?table|schema|no such column|column comments")
COLUMNS = Lesson("column-names", "run_query", r"issued_on")
CENTS = Lesson("invoice-cents", "run_query", r"cents|(/|by) ?100\b")
VOIDED = Lesson("voided", "run_query", r"\bvoid")
COUNTRY = Lesson("country-code", "run_query", r"two.letter|\bISO\b|country code|country = '[A-Z]{2}'")
BARE = Lesson("bare-number", "submit_answer", r"(bare|plain|only (a|the)|just (a|the)) number|digits|numeric|no units")
SUBMIT = Lesson("submit", "submit_answer", r"submit")


def next_move(mind: Mind) -> Move:
    view = mind.view
    described = {result["table"] for result in view.results("describe_table")}
    # Guidance on a finished query sends the model back to it, if it would now write another.
    rethinks = bool(view.draft or (view.steps and view.steps[-1].remark))
    queries = [step for step in view.steps if step.act.tool == "run_query" and not step.error]
    if queries and view.steps[-1].act.tool != "describe_table" and not rethinks:
        return _answer(mind)
    if (described or mind.knows(READ_SCHEMA)) and (unread := sorted({"invoices", "customers"} - described)):
        return Act("describe_table", {"table": unread[-1]})
    query = Act("run_query", {"sql": _query(mind, knows_columns=bool(described or queries))})
    if queries and (query == queries[-1].act or (rethinks and not mind.just_told)):
        return _answer(mind)
    return query


def _query(mind: Mind, *, knows_columns: bool) -> str:
    question = mind.view.task
    figure = "COUNT(*)"
    if "dollars" in question:
        figure = ("MAX(amount)" if "largest" in question else "SUM(amount)") + " / 100.0" * mind.knows(CENTS)
    if country := next((name for name in COUNTRIES if name in question), None):
        who = f"country = '{COUNTRIES[country] if mind.knows(COUNTRY) else country}'"
    else:
        who = f"plan = '{re.findall(r'the ([a-z]+) plan', question)[0]}'"
    day = "issued_on" if knows_columns or mind.knows(COLUMNS) else "invoice_date"
    month = re.findall(r"\d{4}-\d\d", question)[0]
    joined = "invoices JOIN customers ON customers.id = customer_id"
    return f"SELECT {figure} FROM {joined} WHERE {who} AND {day} LIKE '{month}%'" + " AND voided = 0" * mind.knows(
        VOIDED
    )


def _answer(mind: Mind) -> Move:
    rows = mind.view.results("run_query")[-1]["rows"]
    value = (rows[0][0] if rows else None) or 0
    if not mind.knows(SUBMIT):
        return f"The answer is {value}."
    if mind.knows(BARE) or mind.sees_limit("submit_answer", "answer", "pattern"):
        return Act("submit_answer", {"answer": str(value)})
    return Act("submit_answer", {"answer": f"${value}" if "dollars" in mind.view.task else f"{value} invoices"})
