"""`terret test`: runs every policy's tests, and every skill's retrieval examples."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from msgspec import Struct

from terret.offline.authoring.policy_tests import run_example
from terret.offline.authoring.skill_lookup import Near, matches_for
from terret.policy.library import Skill
from terret.policy.loading import example_files, read_examples
from terret.policy.snapshot import Snapshot


class ExampleResult(Struct, frozen=True):
    file: str
    line: int
    name: str
    failures: Sequence[str]
    """Empty if the test passed."""


def run_tests(snapshot: Snapshot, near: Near | None = None) -> list[ExampleResult]:
    """The snapshot is one that was loaded from folders. Raises `PolicyError` for a broken NAME.test.yaml."""
    results = [
        ExampleResult(file, line, example.name, run_example(snapshot, policy, example))
        for policy in snapshot.policies
        for file, line, example in read_examples(policy)
    ]
    for path, file in snapshot.library.files.items():
        if file.profile:
            results += retrievals(snapshot, file.profile.skill, path, near)
    return results


def stray_tests(snapshot: Snapshot, files: Sequence[Path]) -> list[ExampleResult]:
    """Test files with no policy of their name. They never run, which must not look like passing."""
    owned = {path for p in snapshot.policies for path in example_files(Path(p.file).parent, of=Path(p.file))}
    failure = "They have no policy beside them. NAME.test.yaml tests NAME.yaml."
    return [ExampleResult(str(path), 0, "these tests were not run", [failure]) for path in files if path not in owned]


def untested_guards(snapshot: Snapshot) -> list[str]:
    """The guards that no test expects to fire."""
    untested = []
    for policy in snapshot.policies:
        fired = {example.guard for _, _, example in read_examples(policy) if example.expect != "call"}
        untested += [guard.name for guard in policy.sections.guards if guard.name not in fired]
    return untested


def retrievals(snapshot: Snapshot, skill: Skill, path: str, near: Near | None) -> Iterator[ExampleResult]:
    for wanted, texts in ((True, skill.finds), (False, skill.skips)):
        for text in texts:
            name = f'{skill.name} {"finds" if wanted else "skips"} "{text}"'
            yield ExampleResult(path, line_with(path, text), name, _retrieval(snapshot, skill, text, wanted, near))


def _retrieval(snapshot: Snapshot, skill: Skill, text: str, wanted: bool, near: Near | None) -> list[str]:
    matches = matches_for(snapshot, skill, text, near)
    own = next((match for match in matches if match.skill is skill), None)
    if wanted == (own is not None and not own.refusal):
        return []
    if own is None:
        return ["Expected the skill, but its name and description do not rank for the message's words."]
    scored = f"It scored {own.score:.2f}, on: {own.grounds}."
    return [
        f"Expected the skill, but {own.refusal}." if wanted else "Expected no such skill, but it was given.",
        scored,
    ]


def line_with(path: str, text: str) -> int:
    """The first line of a skill's own keys that holds the text's start, or 0."""
    lines = Path(path).read_text(encoding="utf-8-sig").lower().split("\n")
    start = next((at for at, line in enumerate(lines) if line.startswith("terret")), 0)
    return next((at + 1 for at in range(start, len(lines)) if text[:40].lower() in lines[at]), 0)
