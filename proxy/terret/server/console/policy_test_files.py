"""Writing a test into NAME.test.yaml, and leaving what is already there as its author wrote it."""

import re
from pathlib import Path
from textwrap import indent
from threading import Lock

import yaml

from terret.core.errors import UserError
from terret.core.jsontext import JsonObject
from terret.offline.evolve.policy_text import as_yaml
from terret.policy.binding import bind
from terret.policy.document import Policy
from terret.policy.loading import MAX_BYTES
from terret.policy.problems import PolicyError
from terret.policy.sections.tests import Example, ExampleFile
from terret.policy.yamltree import read_yaml

_HEAD = "version: 1\ntests:\n"
_FIRST_ITEM = re.compile(r"^( *)-\s", re.MULTILINE)
_OTHER_BREAKS = re.compile("[\x85\u2028\u2029]")
_DOCUMENT_END = re.compile(r"^\.\.\.\n", re.MULTILINE)
_writing = Lock()


def file_beside(policy: Policy) -> Path:
    own = Path(policy.file)
    paths = [own.with_name(f"{own.stem}.test{ending}") for ending in (".yaml", ".yml")]
    return next((path for path in paths if path.exists()), paths[0])


def file_text(test: JsonObject) -> str:
    """A file that holds this test alone."""
    return _HEAD + _item(test, "  ")


def read_back(text: str) -> Example:
    try:
        return _tests_in("The test", text)[0]
    except PolicyError as error:
        raise UserError(f"This turn holds something that a test cannot. {error.problems[0].message}") from None


def add_test(file: Path, test: JsonObject) -> None:
    try:
        with _writing:
            old = file.read_bytes() if file.exists() else b""
            addition = _addition(file, old.decode("utf-8-sig"), test).encode()
            if len(old) + len(addition) > MAX_BYTES:
                raise UserError(f"With this test, {file} would be larger than 1 MB. Download it, and trim its history.")
            scratch = file.with_name(f".{file.name}.new")
            scratch.touch(file.stat().st_mode if old else 0o600)  # it quotes a conversation
            scratch.write_bytes(old + addition)
            scratch.replace(file)
    except UnicodeDecodeError:
        raise UserError(f"{file} is not UTF-8. Save it as UTF-8.") from None
    except OSError as error:
        raise UserError(f"{file} cannot be written ({error.strerror}). Copy or download the test instead.") from None


def _addition(file: Path, old: str, test: JsonObject) -> str:
    if not old.strip():
        return file_text(test)
    before = _tests_in(str(file), old)
    if any(example.name == test["name"] for example in before):
        raise UserError(f"{file} already has a test of that name. Choose another.")
    first = _FIRST_ITEM.search(old)
    addition = "\n" * (not old.endswith("\n")) + _item(test, first[1] if first else "  ")
    addition = addition.replace("\n", "\r\n") if "\r\n" in old else addition
    try:
        fits = len(_tests_in(str(file), old + addition)) == len(before) + 1
    except PolicyError:
        fits = False
    if not fits:
        raise UserError(f"{file} does not end with its list of tests, one `- ` to each. Copy the test into it instead.")
    return addition


def _item(test: JsonObject, margin: str) -> str:
    text = as_yaml([test])
    if _OTHER_BREAKS.search(text):  # YAML takes them for ends of lines, unless they are escaped
        text = yaml.safe_dump([test], sort_keys=False, default_style='"')
    return indent(_DOCUMENT_END.sub("", text), margin, lambda line: line != "\n")


def _tests_in(file: str, text: str) -> tuple[Example, ...]:
    return bind(file, read_yaml(file, text), ExampleFile).tests
