"""What a writer left in `draft/`, read as edits and put before the judge. Nothing else in the workspace is trusted."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from dataclasses import replace as copied
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from msgspec.structs import replace

from terret.core.errors import UserError
from terret.core.jsontext import dumps_text
from terret.offline.authoring.check import check
from terret.offline.authoring.sources import Sources
from terret.offline.authoring.suite import ExampleResult, run_tests
from terret.offline.evolve.backtest import Hit, keys_of, policy_name, rule_names, syntax_of, with_edits
from terret.offline.evolve.judge import FEWEST_TASKS, judge
from terret.offline.evolve.out_folder import lay_out, plugins_loaded
from terret.offline.evolve.policy_text import as_yaml
from terret.offline.evolve.privacy import NAME_OR_ID
from terret.offline.evolve.proposals import Edit, Layer, Proposal, name_of
from terret.offline.evolve.respelling import DataWords, words_in
from terret.offline.evolve.workspace.layout import Material
from terret.policy.document import Sections, read_policy
from terret.policy.loading import MAX_BYTES, load
from terret.policy.problems import PolicyError
from terret.policy.snapshot import Snapshot
from terret.policy.yamltree import read_yaml

REASONS = "unenforced.txt"

_MOST_FILES = 200
_LAYERS: tuple[Layer, ...] = ("steering", "rewrites", "guards", "regulation", "realization")
_STEPS_IN = frozenset({"match", "facts", "let", "tests", "steering", "rewrites", "guards", "remedies", "notes"})
_OPENING_COMMENT = re.compile(r"\A\s*((?:#(?! yaml-language).*\n)+)")


@dataclass(frozen=True)
class DraftFiles:
    texts: dict[str, str]
    """By their paths in `draft/`."""

    @classmethod
    def read(cls, folder: Path) -> "DraftFiles":
        """Raises `UserError` for anything but plain text files. A link could bring in any file of the user's."""
        if folder.is_symlink() or not folder.is_dir():
            raise UserError(f"There is no folder {folder}. Make a workspace with --workspace.")
        texts: dict[str, str] = {}
        for path in sorted(folder.rglob("*")):
            name = path.relative_to(folder).as_posix()
            if re.search(r"(?:^|/)(?:[.#~]|__pycache__)|~$", name) or (path.is_dir() and not path.is_symlink()):
                continue
            if path.is_symlink() or not path.is_file() or path.stat().st_size > MAX_BYTES or len(texts) == _MOST_FILES:
                raise UserError(f"{path}: a draft holds up to {_MOST_FILES} plain files of at most 1 MB, and no links.")
            try:
                texts[name] = path.read_text(encoding="utf-8-sig")
            except (OSError, UnicodeError):
                raise UserError(f"{path} cannot be read as UTF-8 text.") from None
        return cls(texts)

    @property
    def plugins(self) -> dict[str, str]:
        return {found[1]: text for name, text in self.texts.items() if (found := re.match(r"plugins/(\w+\.py)$", name))}

    def write(self, folder: Path) -> None:
        for name, text in self.texts.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text, encoding="utf-8")


@dataclass(frozen=True)
class JudgedDraft:
    proposals: list[Proposal]
    hits: dict[str, list[Hit]]
    warnings: list[str]

    @property
    def accepted(self) -> list[Proposal]:
        return [proposal for proposal in self.proposals if proposal.verdict != "rejected"]


def judge_draft(files: DraftFiles, material: Material, advance: Callable[[float], None]) -> JudgedDraft:
    base, names = load(*material.base), [name for name in files.texts if _is_edit(name, files)]
    own = {name: _edit(name, files) for name in names}  # before the draft's code is loaded, to see which need it
    with plugins_loaded(files.plugins if material.run_code else {}):
        rejected, edits = list[Proposal](), list[Edit]()
        taken, words = rule_names(base), DataWords(material.shown, material.book.text if material.book else "")
        for name, (edit, fault) in own.items():
            if fault and files.plugins:
                edit, fault = _edit(name, files)
                edit = replace(edit, plugins=files.plugins)
                fault += " Its plug-ins were not run, which takes --run-code." * bool(fault and not material.run_code)
            if not fault:
                edit = _described(edit, material, base, len(names))
                fault = next(_faults(edit, material, taken, words), "")
            if fault:
                rejected.append(Proposal(edit, "rejected", fault))
            else:
                edits.append(edit)
                taken |= rule_names(with_edits(Snapshot(), [edit]))
        return _judged_together(edits, rejected, material, base, advance)


def _judged_together(
    edits: list[Edit], rejected: list[Proposal], material: Material, base: Snapshot, advance: Callable[[float], None]
) -> JudgedDraft:
    """One file may lean on another, so after a rejection the rest are judged again without it."""
    hits: dict[str, list[Hit]] = {}
    while True:
        faults, warnings = _checked(edits, material)
        proposals = [Proposal(edit, "rejected", faults[edit.name]) for edit in edits if edit.name in faults]
        if not proposals:
            # The draft may say how actions are written. It may not say which results are errors, as they are evidence.
            reading = with_edits(base, [syntax_of(edit) for edit in edits if "actions" in edit.policy])
            runs = [copied(run, snapshot=reading) for run in material.runs]
            hits |= {edit.name: [] for edit in edits}
            proposals = judge(edits, runs, base, advance, hits.update)
        lost = [proposal for proposal in proposals if proposal.verdict == "rejected"]
        if not lost:
            return JudgedDraft([*proposals, *rejected], hits, warnings)
        rejected = [*rejected, *lost]
        edits = [edit for edit in edits if all(edit.name != each.edit.name for each in lost)]


def _is_edit(name: str, files: DraftFiles) -> bool:
    tests = ".test." in name and name.replace(".test.", ".") in files.texts
    return not (tests or name == REASONS or name.removeprefix("plugins/") in files.plugins)


def _edit(name: str, files: DraftFiles) -> tuple[Edit, str]:
    """The file as an edit, and why it does not load."""
    path, text = Path(name), files.texts[name]
    stem = path.parent.name if path.name.lower() == "skill.md" else path.stem
    edit = Edit(name=name_of(stem, unique=[name, text]), layer="contract", kind="draft", summary=name, source="writer")
    edit = replace(edit, file=name, text=text)
    try:
        if re.match(r"skills/.+\.md$", name):
            edit = replace(edit, layer="skills", skill=text, text="")
            skills = with_edits(Snapshot(), [edit]).library.skills
            return (replace(edit, summary=skills[0].description), "") if skills else (edit, "It is never given.")
        if not re.match(r"policies/.+\.ya?ml$", name):
            return edit, "A draft holds only policies/NAME.yaml, skills/NAME.md and plugins/NAME.py."
        if tests := files.texts.get(beside := str(path.with_suffix(f".test{path.suffix}"))):
            listed = read_yaml(beside, tests).plain()
            text += "\n" + as_yaml({"tests": listed.get("tests") if isinstance(listed, dict) else listed})
        policy = _as_lists(read_policy(stem, text, name).tree.plain())
    except PolicyError as error:
        return edit, f"It does not load: {error}"
    comment = _OPENING_COMMENT.match(text)
    summary = " ".join(comment[1].replace("#", " ").split()) if comment else name
    layer = next((layer for layer in _LAYERS if layer in policy), edit.layer)
    empty = "" if policy.keys() - {"match", "tests", "facts", "let"} else "It does nothing."
    return replace(edit, layer=layer, summary=summary, policy=policy, text=text), empty


def _as_lists(policy: dict[str, Any]) -> dict[str, Any]:
    """Without its version. A file may give one guard where a list is expected."""
    listed = {"guards": [policy["guards"]]} if isinstance(policy.get("guards"), dict) else {}
    return {key: value for key, value in (policy | listed).items() if key != "version"}


def _described(edit: Edit, material: Material, base: Snapshot, tried: int) -> Edit:
    """With what the judge needs to know: the tasks that its writer saw, its quotations, and whom its words reach."""
    shown = tuple({run.task for run in material.shown}) if material.sets_aside else ()
    book, guards = material.book, edit.policy.get("guards", ())
    quoted = [book.quoted_in(str(guard["say"])) for guard in guards] if book else []
    # A book speaks for the guards that quote it, and for no other rule that shares their file.
    quotes = dict.fromkeys(q for some in quoted for q in some) if all(quoted) and "rewrites" not in edit.policy else {}
    edit = replace(edit, mined_from=shown, tried=tried, quotes=tuple(quotes))
    if keys_of(edit.policy) <= _STEPS_IN:
        return edit
    snapshot = with_edits(base, [edit])
    failures = (run for run in material.runs if run.failed or any(move.erred for move in run.moves))
    reached = (run for run in failures if policy_name(edit) in copied(run, snapshot=snapshot).rules.names)
    return replace(edit, seen=tuple(run.place(0) for run in reached))


def _faults(edit: Edit, material: Material, taken: set[str], words: DataWords) -> Iterator[str]:
    alone = with_edits(Snapshot(), [edit])
    if shared := rule_names(alone) & taken:
        yield f"Another rule is already named `{min(shared)}`."
    prose = dumps_text([{**edit.policy, "tests": None}, *(skill.body for skill in alone.library.skills)])
    suspects = words_in(" ".join(NAME_OR_ID.findall(re.sub(r"(?<!\")['@]|\\\"", ": ", prose))))
    if copies := sorted(word for word in suspects if 0 < words.tasks[word] < FEWEST_TASKS):
        yield f"It copies names or ids from the episodes, which every prompt would get: {', '.join(copies)}."
    for sections in (policy.sections for policy in alone.policies):
        if edit.policy.keys() & {"layers", "client_tags"} or sections.extra_calls < Sections(version=1).extra_calls:
            yield "It sets `layers` or `client_tags`, or lowers `extra_calls`, which could weaken your own guards."
        if sections.rule_names() and not sections.tests:
            yield "It has no test."
        if material.book and sections.guards and not (edit.quotes or material.runs):
            yield "Each guard's `say` must quote a whole sentence of the rule book, and the file may hold no rewrite."
        for guard in sections.guards if edit.quotes else ():
            if len({test.expect == "call" for test in sections.tests if test.guard == guard.name}) < 2:
                yield f"`{guard.name}` needs a test in which it fires, and one with `expect: call`, that both name it."


def _checked(edits: Sequence[Edit], material: Material) -> tuple[dict[str, str], list[str]]:
    """What `terret check` and `terret test` hold against each edit, beside the others and the user's own files."""
    with TemporaryDirectory(prefix="terret-") as folder:
        laid = lay_out([Proposal(edit, "kept", "") for edit in edits], material.base, Path(folder), evidence=False)
        report = check(Sources(*laid), material.tools or None)
        results = run_tests(report.snapshot) if report.snapshot and not report.errors else []
    files = {edit.name: edit.file for edit in edits}
    errors = [(Path(each.file).stem, each.line, f"{each.message} {each.fix}") for each in report.errors]
    errors += _failed_tests(results)
    faults: dict[str, str] = {}
    for name, line, said in (error for error in errors if error[0] in files):
        faults[name] = f"{faults.get(name, '')}\n{files[name]}:{line}: {said}".strip()
    if report.errors and not faults:
        raise UserError(f"Your own files do not pass `terret check`: {report.errors[0]}")
    own = ((files.get(Path(each.file).stem), each) for each in report.warnings)
    return faults, [f"{file}:{each.line}: {each.message} {each.fix}" for file, each in own if file]


def _failed_tests(results: Sequence[ExampleResult]) -> Iterator[tuple[str, int, str]]:
    """One guard may fail many of a file's tests, so its words are given only the first time."""
    told = set[tuple[str, str]]()
    for result in (result for result in results if result.failures):
        sentences = [f'The test "{result.name}" fails.']
        for failure in result.failures:
            speaker, says, _ = failure.partition(" says: ")
            sentences.append(
                f"{speaker} says the same as above." if says and (result.file, failure) in told else failure
            )
            told.add((result.file, failure))
        yield Path(result.file).stem, result.line, " ".join(sentences)
