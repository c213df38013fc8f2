"""Questions on a SQLite database whose conventions stand only in its column comments.

Amounts are in cents, voided invoices do not count, and countries are two-letter codes. A query that ignores these
runs, and gives a wrong number. The answer counts only if it is submitted, as a bare number.
"""

import sqlite3
from functools import cache
from random import Random

from bench.environments.world import Environment, World
from terret.cli.demonstration.toolbox import ToolError, tool
from terret.core.jsontext import JsonObject

COUNTRIES = {"Germany": "DE", "France": "FR", "Spain": "ES", "Japan": "JP", "Brazil": "BR", "Canada": "CA"}
PLANS = ("basic", "team", "business")
MONTHS = [f"{year}-{month:02}" for year in range(2021, 2025) for month in range(1, 13)]
TABLES = {
    "customers": {
        "id": ("INTEGER PRIMARY KEY", ""),
        "country": ("TEXT", "A two-letter ISO code, such as DE."),
        "plan": ("TEXT", ""),
    },
    "invoices": {
        "id": ("INTEGER PRIMARY KEY", ""),
        "customer_id": ("INTEGER", ""),
        "issued_on": ("TEXT", ""),
        "amount": ("INTEGER", "The sum billed, in cents."),
        "voided": ("INTEGER", "1 if the invoice was voided, and then it counts for nothing."),
    },
}
QUESTIONS = {
    "How many invoices went to {who} in {month}?": "COUNT(*)",
    "How many dollars did we bill {who} in {month}?": "SUM(amount) / 100.0",
    "In dollars, what was the largest invoice to {who} in {month}?": "MAX(amount) / 100.0",
}
READING = (sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION)
MAX_ROWS = 20
MAX_INSTRUCTIONS = 5_000_000


@cache
def database() -> sqlite3.Connection:
    random, connection = Random(0), sqlite3.connect(":memory:")
    for table, columns in TABLES.items():
        declared = ", ".join(f"{name} {kind}" for name, (kind, _) in columns.items())
        connection.execute(f"CREATE TABLE {table} ({declared})")
    customers = [(number, random.choice(list(COUNTRIES.values())), random.choice(PLANS)) for number in range(120)]
    invoices = [
        (
            random.randrange(120),
            f"{month}-{random.randint(1, 28):02}",
            random.randint(500, 90000),
            random.random() < 0.1,
        )
        for month in MONTHS
        for _ in range(60)
    ]
    connection.executemany("INSERT INTO customers VALUES (?, ?, ?)", customers)
    connection.executemany("INSERT INTO invoices VALUES (NULL, ?, ?, ?, ?)", invoices)
    connection.commit()
    connection.set_authorizer(lambda action, *_: sqlite3.SQLITE_OK if action in READING else sqlite3.SQLITE_DENY)
    return connection


class Analyst(World):
    def __init__(self, random: Random) -> None:
        question, month = random.choice(list(QUESTIONS)), random.choice(MONTHS)
        country, plan = random.choice(list(COUNTRIES)), random.choice(PLANS)
        who, condition = random.choice(
            (
                (f"customers in {country}", f"country = '{COUNTRIES[country]}'"),
                (f"customers on the {plan} plan", f"plan = '{plan}'"),
            )
        )
        self.prompt = question.format(who=who, month=month)
        self._key = (
            f"SELECT {QUESTIONS[question]} FROM invoices JOIN customers ON customers.id = customer_id "
            f"WHERE {condition} AND issued_on LIKE '{month}%' AND NOT voided"
        )
        self._answer: str | None = None

    def list_tables(self) -> JsonObject:
        return {"tables": list(TABLES)}

    def describe_table(self, table: str) -> JsonObject:
        if table not in TABLES:
            raise ToolError(f"no such table: {table}")
        columns = [{"name": name, "type": kind, "comment": comment} for name, (kind, comment) in TABLES[table].items()]
        return {"table": table, "columns": columns}

    def run_query(self, sql: str) -> JsonObject:
        database().set_progress_handler(lambda: 1, MAX_INSTRUCTIONS)
        try:
            rows = database().execute(sql).fetchmany(MAX_ROWS)
        except sqlite3.Error as error:
            raise ToolError(str(error)) from None
        return {"rows": [[cell.hex() if isinstance(cell, bytes) else cell for cell in row] for row in rows]}

    def submit_answer(self, answer: str) -> JsonObject:
        self._answer, self.over = answer, True
        return {"submitted": answer}

    def succeeded(self) -> bool:
        wanted = self.run_query(self._key)["rows"][0][0] or 0
        try:
            return bool(abs(float(self._answer or "") - wanted) < 0.005)
        except ValueError:
            return False

    def outcome(self) -> str:
        return "no answer" if self._answer is None else f"answered {self._answer}"


SQL = Environment(
    "sql",
    "You answer questions about a billing database in SQLite. Work out the answer, and hand it in.",
    [
        tool("list_tables", "Name the tables."),
        tool("describe_table", "Give a table's columns.", table="string"),
        tool("run_query", "Run one SELECT statement.", sql="string"),
        tool("submit_answer", "Hand in the final answer.", answer="string"),
    ],
    Analyst,
    max_turns=10,
)
