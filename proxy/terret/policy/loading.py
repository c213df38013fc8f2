"""From the folders of policies and skills to a snapshot."""

import os
from collections.abc import Iterator
from pathlib import Path

from terret.policy.binding import bind
from terret.policy.document import Policy, read_policy
from terret.policy.library import load_library
from terret.policy.problems import PolicyError, Problem
from terret.policy.sections.tests import Example, ExampleFile
from terret.policy.snapshot import Snapshot
from terret.policy.yamltree import Item, read_yaml

__all__ = ["PolicyError", "example_files", "load", "load_policy", "read_example_file", "read_examples"]

MAX_BYTES = 1_000_000

_ENDINGS = (".yaml", ".yml")
_TESTS = ".test"

Placed = tuple[str, int, Example]
"""A test, after its file and its line."""


def load(policies: Path, skills: Path | None, previous: Snapshot | None = None) -> Snapshot:
    """Raises `PolicyError` with the problems of every file. A folder that does not exist is empty."""
    kept = {policy.file: policy for policy in previous.policies} if previous else {}
    loaded: dict[str, Policy] = {}
    problems: list[Problem] = []
    files = list(_files(policies))
    for name, path in files:
        if name.endswith(_TESTS) or path.suffix.lower() not in _ENDINGS:
            continue
        if name in loaded:
            problems.append(Problem(str(path), 0, f"{loaded[name].file} has the same name.", "Rename or delete one."))
        try:
            text, old = _text(path), kept.get(str(path))
            loaded[name] = old if old and old.text == text else read_policy(name, text, str(path))
        except PolicyError as error:
            problems += error.problems
    try:
        library = load_library(skills, previous.library if previous else None) if skills else None
    except PolicyError as error:
        raise PolicyError([*problems, *error.problems]) from None
    if problems:
        raise PolicyError(problems)
    return Snapshot(loaded.values(), library, _passed_over(files, loaded))


def load_policy(path: Path) -> Policy:
    """One file, apart from its folder."""
    return read_policy(path.stem.lower(), _text(path), str(path))


def read_examples(policy: Policy) -> list[Placed]:
    """A policy's tests: its own, then those in NAME.test.yaml beside it."""
    own = Path(policy.file)
    beside = example_files(own.parent, of=own)
    inline = _placed(policy.file, policy.tree, policy.sections.tests)
    return inline + [placed for path in beside for placed in read_example_file(path)]


def example_files(folder: Path, of: Path | None = None) -> list[Path]:
    """Each NAME.test.yaml in the folder, or only those of one policy."""
    paths = sorted(folder.iterdir()) if of else [path for _, path in _files(folder)]
    return [path for path in paths if _holds_tests(path) and (not of or path.stem.lower() == of.stem.lower() + _TESTS)]


def read_example_file(path: Path) -> list[Placed]:
    tree = read_yaml(str(path), _text(path))
    return _placed(str(path), tree, bind(str(path), tree, ExampleFile).tests)


def _holds_tests(path: Path) -> bool:
    return path.suffix.lower() in _ENDINGS and path.stem.lower().endswith(_TESTS)


def _placed(file: str, tree: Item, tests: tuple[Example, ...]) -> list[Placed]:
    return [(file, tree.line_of("tests", at), test) for at, test in enumerate(tests)]


def _files(folder: Path) -> Iterator[tuple[str, Path]]:
    """Each file with its name. Hidden entries are editors' scratch files, or the folders behind a mounted ConfigMap."""

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise _unreadable(error.filename, error)

    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        above = Path(parent).resolve()
        folders[:] = sorted(n for n in folders if n[0] != "." and not above.is_relative_to((above / n).resolve()))
        for path in sorted(Path(parent, name) for name in names if name[0] not in ".#~"):
            yield path.relative_to(folder).with_suffix("").as_posix().lower(), path


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES or not path.is_file():
            raise PolicyError([Problem(str(path), 0, "This is not a plain file of at most 1 MB.", "Split it.")])
        return path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise PolicyError([Problem(str(path), line, "This is not UTF-8.", "Save the file as UTF-8.")]) from None
    except OSError as error:
        raise _unreadable(str(path), error) from None


def _unreadable(file: str, error: OSError) -> PolicyError:
    return PolicyError([Problem(file, 0, f"This cannot be read ({error.strerror}).")])


def _passed_over(files: list[tuple[str, Path]], loaded: dict[str, Policy]) -> Iterator[Problem]:
    """Files that their author probably believes to be in use."""
    for name, path in files:
        if path.suffix.lower() == ".txt" and name.endswith(_ENDINGS):
            yield Problem(str(path), 0, "This file is not loaded.", "Remove the `.txt` from its name.")
        elif path.suffix.lower() in _ENDINGS and name.endswith(_TESTS) and name.removesuffix(_TESTS) not in loaded:
            yield Problem(str(path), 0, "These tests have no policy beside them.", "Name them after their policy.")
