"""A plain SQL agent on AgentBench's DBBench (THUDM, Apache 2.0), against a real MariaDB. It knows nothing of Terret.

Tasks, tools, results and scoring follow the benchmark. The prompt is ours and shorter, and an episode has 6 turns of
256 tokens, so scores compare with one another and not with published ones. Needs `pymysql` and `mariadbd`.
"""

import ast
import getpass
import hashlib
import subprocess
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import jsonschema_rs
import pymysql

from bench.local.episodes import Ask, Episode
from terret.cli.demonstration.client import ChatResponse
from terret.core.jsontext import JsonObject, loads_object

TURNS, MAX_TOKENS = 6, 256
PROMPT = (
    "You work on a MySQL database for the user. Run one SQL statement at a time, and read its raw result. "
    "Use execute_sql to run one, and commit_final_answer when you are done. Always use a tool. "
    "The answer must match exactly. After a change to the data, any answer will do."
)
_LONGEST_RESULT = 800


def _tool(name: str, description: str, key: str, schema: JsonObject) -> JsonObject:
    parameters = {"type": "object", "properties": {key: schema}, "required": [key], "additionalProperties": False}
    return {"type": "function", "function": {"name": name, "description": description, "parameters": parameters}}


TOOLS = [
    _tool("execute_sql", "Run one SQL statement and get its result.", "query", {"type": "string"}),
    _tool("commit_final_answer", "Hand in the answer.", "answers", {"type": "array", "items": {"type": "string"}}),
]
_SCHEMAS = {tool["function"]["name"]: tool["function"]["parameters"] for tool in TOOLS}


async def play(socket: str, task: JsonObject, ask: Ask) -> Episode:
    question = f"{task['about']}\n{task['question']}"
    messages: list[JsonObject] = [{"role": "system", "content": PROMPT}, {"role": "user", "content": question}]
    episode = Episode(messages, TOOLS)
    with closing(Database(socket, task)) as database:
        while episode.turns < TURNS:
            episode.turns += 1
            if not (answer := await ask({"messages": messages, "tools": TOOLS, "max_tokens": MAX_TOKENS})):
                break
            calls = {"tool_calls": answer.calls} if answer.calls else {}
            messages.append({"role": "assistant", "content": answer.text, **calls})
            episode.valid_turns += bool(calls) and all(_is_valid(call["function"]) for call in answer.calls)
            if (right := _act(answer, database, messages)) is not None:
                episode.right = right
                break
    return episode


def _is_valid(call: JsonObject) -> bool:
    return call["name"] in _SCHEMAS and jsonschema_rs.is_valid(_SCHEMAS[call["name"]], loads_object(call["arguments"]))


def _act(answer: ChatResponse, database: "Database", messages: list[JsonObject]) -> bool | None:
    """Runs what the reply asks for. Gives the outcome if the episode is over."""
    if not answer.calls:
        messages.append({"role": "user", "content": "No tool was called. Use one of the tools."})
    for call in answer.calls:
        name, values = call["function"]["name"], list((loads_object(call["function"]["arguments"]) or {}).values())
        if not values:
            result = "Error: the arguments cannot be read."
        elif name == "commit_final_answer":
            return database.is_right(values[0])
        else:
            result = database.run(str(values[0])) if name == "execute_sql" else "Error: there is no such tool."
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": result})
    return None


@contextmanager
def mariadb() -> Iterator[str]:
    """A server in a scratch folder, with no network. Gives its socket."""
    with TemporaryDirectory() as folder:
        common, socket = (
            ["--no-defaults", f"--datadir={folder}/data", f"--user={getpass.getuser()}"],
            f"{folder}/socket",
        )
        install = ["mariadb-install-db", *common, "--auth-root-authentication-method=normal"]
        subprocess.run(install, check=True, capture_output=True)
        flags = f"--socket={socket} --skip-networking --character-set-server=utf8mb4 --max-statement-time=10"
        with subprocess.Popen(["mariadbd", *common, *flags.split()], stderr=subprocess.DEVNULL) as server:
            try:
                while not Path(socket).exists():
                    if server.poll() is not None:
                        raise SystemExit("MariaDB did not start.")
                    time.sleep(0.2)
                yield socket
            finally:
                server.terminate()


class Database:
    """One task's table, behind a user who can reach nothing else."""

    def __init__(self, socket: str, task: JsonObject) -> None:
        self._task, name = task, "db" + hashlib.md5(task["id"].encode()).hexdigest()[:8]
        with pymysql.connect(unix_socket=socket, user="root") as root, root.cursor() as cursor:
            cursor.execute(f"CREATE OR REPLACE DATABASE {name}")
            cursor.execute(f"GRANT ALL ON {name}.* TO {name}@localhost IDENTIFIED BY 'x'")
        self._connection = pymysql.connect(unix_socket=socket, user=name, password="x", database=name, autocommit=True)
        with self._connection.cursor() as cursor:
            cursor.execute(f"CREATE TABLE `{task['table']}` ({', '.join(f'`{c}` TEXT' for c in task['columns'])})")
            for row in task["rows"]:
                cursor.execute(f"INSERT INTO `{task['table']}` VALUES ({', '.join(map(self._connection.escape, row))})")

    def close(self) -> None:
        self._connection.close()

    def run(self, statement: str) -> str:
        try:
            with self._connection.cursor() as cursor:
                cursor.execute(statement)
                result = str(list(cursor.fetchall()))
        except pymysql.Error as error:
            result = ": ".join(map(str, error.args))
        return result if len(result) <= _LONGEST_RESULT else result[:_LONGEST_RESULT] + "[TRUNCATED]"

    def is_right(self, answer: Any) -> bool:
        """A question is scored by its answer, and a change by a hash of the table."""
        task = self._task
        if task["kind"] == "question":
            return _same(_values(answer), _values(task["answer"]))
        columns = ",".join(f"`{column}`" for column in task["columns"])
        rows = f"SELECT substring(md5(concat_ws(',', {columns})), 1, 5) AS h FROM `{task['table']}`"
        return task["answer"] in self.run(f"SELECT md5(left(group_concat(h ORDER BY h), 1024)) FROM ({rows}) AS t")


def _values(answer: Any) -> list[str]:
    if isinstance(answer, str) and answer.strip().startswith("["):
        with suppress(ValueError, SyntaxError, TypeError):
            answer = ast.literal_eval(answer.strip())
    texts = [str(each).strip().strip("'\"") for each in (answer if isinstance(answer, list) else [answer])]
    empty = ("", "none", "null", "nan")
    return ["0" if text.lower() in empty else text.removesuffix("%").replace(",", "") for text in texts]


def _same(got: list[str], wanted: list[str]) -> bool:
    try:
        pairs = zip(sorted(map(float, got)), sorted(map(float, wanted)), strict=True)
        return all(abs(one - other) <= 0.01 for one, other in pairs)
    except ValueError:
        return set(got) == set(wanted)
