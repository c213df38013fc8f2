"""The readers of what people write and bring. Each may refuse its input, but only with the error that it declares."""

import io
import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from bench.fuzz import mutation, seeds
from terret.control.learned import load_controller
from terret.core.errors import UserError
from terret.core.jsontext import JsonError, loads
from terret.offline.evolve.workspace.rule_book import RuleBook
from terret.offline.importing import tau2
from terret.offline.importing.event_logs import reader_of
from terret.offline.importing.files import records
from terret.offline.importing.formats import as_transcript
from terret.offline.importing.transcripts import read_transcript
from terret.policy.cel.values import EvaluationError
from terret.policy.expressions import Expression, Template, check_variables
from terret.policy.library import load_library
from terret.policy.patterns import SourceError
from terret.policy.problems import PolicyError
from terret.policy.snapshot import Snapshot
from terret.policy.yamltree import read_yaml
from terret.server.config import configured, embedding_source, files_named
from tests.store.test_import_formats import FORMATS, LOGS

_SECTIONS = [
    (name, part)
    for text in seeds.POLICIES
    for name, section in read_yaml("seed", text).plain().items()
    for part in ([[item] for item in section] if isinstance(section, list) else [section])
]
_SCOPE = {"args": {"amount": 10**20, "note": "a,\ud83d", "items": [{"n": 2}, {"n": None}], "when": "2031-03-04"}}
_RUNS = [{**case["request"], "id": 1, "task": "t", "reward": 1, "progress": [0.5]} for case in seeds.LOOP_CASES]
_SIMULATION = {
    "task_id": "1",
    "termination_reason": "user_stop",
    "reward_info": {"reward": 1},
    "messages": [
        {"role": "assistant", "content": None, "tool_calls": [{"id": "c", "name": "f", "arguments": {"a": 1}}]},
        {"role": "tool", "id": "c", "content": "ok", "requestor": "assistant", "error": False},
    ],
}
_RESULTS = {"info": {"environment_info": {"policy": "Be kind."}}, "tasks": [{"id": "1"}], "simulations": [_SIMULATION]}
_LOGS = [
    *([record] for record in FORMATS.values()),
    *([json.loads(line) for line in path.read_bytes().splitlines()] for path in sorted(LOGS.glob("*.jsonl"))),
]
_CONFIG = {
    "version": 1,
    "upstreams": {
        "local": {"url": "http://localhost:11434", "timeout": 60, "headers": {"x-team": "a"}, "profile": "mistral"},
        "keyed": {"url": "https://models.example/v1", "key_file": "key", "proxy": "http://proxy.example:3128"},
    },
    "routes": [{"model": "fast", "upstream": "local", "as": "small"}, {"model": "*", "upstream": "keyed"}],
    "clients": {"bot": {"key_file": "key"}},
    "origins": ["https://app.example"],
}
_RULE_BOOK = (
    "# Refunds\n\nAsk first, e.g. by mail. Pay at most $5.50!\n\n- Never twice.\n  1. Not by cheque.\n\n| a | b |\n"
)
_CONTROLLER = {
    "format": "terret-controller",
    "version": 1,
    "feature_version": 1,
    "departures": ["check"],
    "inputs": [{"feature": "tool:refund"}, {"feature": "turn", "at_least": 3}],
    "hidden_weights": [[1], [1]],
    "hidden_bias": [-1],
    "output_weights": [[0, 9, 2]],
    "output_bias": [1, 0, 0],
}


@contextmanager
def _saved(name: str, content: bytes) -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        (path := Path(folder, name)).write_bytes(content)
        yield path


def _json(random: Random, value: object, indent: int | None = None) -> bytes:
    """Mostly sound JSON of the wrong shape, and sometimes not JSON."""
    if random.random() < 0.7:
        return json.dumps(mutation.tree(random, value), indent=indent).encode()
    return mutation.data(random, [json.dumps(value, indent=indent)])


def policies(random: Random) -> None:
    if random.random() < 0.3:
        text = mutation.data(random, [random.choice(seeds.POLICIES)[: random.choice((1000, 3000))]]).decode(
            errors="replace"
        )
    else:
        name, section = random.choice(_SECTIONS)
        text = json.dumps({"version": 1, **mutation.tree(random, {name: section})})
    try:
        snapshot = Snapshot.of({"policy": text})
    except PolicyError as error:
        assert error.problems, "a refusal says why"
        return
    snapshot.rules_of(("policy",))
    assert Snapshot.restore(snapshot.dump()).digest == snapshot.digest, "what loads can be stored"


def expressions(random: Random) -> None:
    source = mutation.text(random, seeds.EXPRESSIONS)
    with suppress(SourceError, EvaluationError):
        check_variables((expression := Expression(source)).reads, _SCOPE)
        expression.evaluate(_SCOPE)
    with suppress(SourceError):
        check_variables((template := Template(f"It is {{{{ {source} }}}}.")).reads, _SCOPE)
        template.render(_SCOPE, blank="")


def skills(random: Random) -> None:
    seed = random.choice(seeds.SKILLS)
    content = mutation.data(random, [seed[: seed.index("\n---") + 40]])
    with _saved("skill.md", content) as path, suppress(PolicyError):
        snapshot = Snapshot(library=load_library(path.parent))
        assert Snapshot.restore(snapshot.dump()).digest == snapshot.digest, "what loads can be stored"


def imports(random: Random) -> None:
    value = random.choice((random.choice(_RUNS), [random.choice(_RUNS)], _RESULTS))
    for record in records(io.BytesIO(_json(random, value, random.choice((None, 1))))):
        if not record.problem and isinstance(run := loads(record.text), dict):
            for transcript in tau2.simulations(run) if isinstance(run.get("simulations"), list) else [run]:
                with suppress(UserError, JsonError):
                    read_transcript(transcript, None, 0.0)


def logs(random: Random) -> None:
    """Of other tools. One that has an event to a line is changed in one line, or in which lines it has."""
    lines = json.loads(json.dumps(random.choice(_LOGS)))
    at = random.randrange(len(lines))
    lines[at : at + 1] = [mutation.tree(random, lines[at])] * random.choice((0, 1, 1, 1, 2))
    reader = next(filter(None, map(reader_of, lines)), None)
    with suppress(UserError, JsonError):
        for record in reader([line for line in lines if reader_of(line, [reader]) is reader]) if reader else lines:
            read_transcript(as_transcript(record), None, 0.0)


def configs(random: Random) -> None:
    with _saved("terret.yaml", _json(random, _CONFIG)) as path, suppress(UserError):
        (path.parent / "key").write_bytes(mutation.data(random, ["made-up-key-0123456789\n"]))
        files_named(path)
        embedding_source("", path)
        configured(path, None)


def rule_books(random: Random) -> None:
    with _saved("rules.md", mutation.data(random, [_RULE_BOOK])) as path, suppress(UserError):
        book = RuleBook.read(path)
        book.numbered()
        assert set(book.quoted_in(book.text)) <= set(book.sentences), "only its own sentences are found"


def controllers(random: Random) -> None:
    with _saved("controller.json", _json(random, _CONTROLLER)) as path, suppress(UserError):
        action = load_controller(path).choose({"tool:refund": 1, "turn": 3}, ("call", "check"))
        assert action in ("call", "check"), "it picks an allowed action"
