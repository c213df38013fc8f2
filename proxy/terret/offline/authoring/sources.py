"""What `check` and `test` work on: two folders, or the one folder or file that was named."""

from pathlib import Path

from msgspec import Struct

from terret.core.errors import UserError
from terret.policy.library import load_library
from terret.policy.loading import example_files, load, load_policy
from terret.policy.snapshot import Snapshot

_YAML = (".yaml", ".yml")


class Sources(Struct, frozen=True):
    policies: Path | None
    """A folder, or one policy."""
    skills: Path | None

    def load(self) -> Snapshot:
        if self.policies is None:
            return Snapshot(library=load_library(self.skills) if self.skills else None)
        return Snapshot([load_policy(self.policies)]) if self.policies.is_file() else load(self.policies, self.skills)

    def example_files(self) -> list[Path]:
        if self.policies and self.policies.is_file():
            return example_files(self.policies.parent, of=self.policies)
        return example_files(self.policies) if self.policies else []

    def __str__(self) -> str:
        return " or ".join(str(path) for path in (self.policies, self.skills) if path)


def sources_at(path: Path) -> Sources:
    """A policy or its tests, a folder of policies or of skills, or the folder above those two."""
    if path.is_file():
        return Sources(_policy_of(path), None)
    if (path / "policies").is_dir() or (path / "skills").is_dir():
        return Sources(path / "policies", path / "skills")
    if any(file.suffix.lower() in _YAML for file in path.iterdir()) or path.resolve().name == "policies":
        return Sources(path, None)
    return Sources(None, path)


def _policy_of(file: Path) -> Path:
    if file.suffix.lower() not in _YAML:
        raise UserError(f"{file} is not a policy. Name a .yaml file, or a folder of policies or skills.")
    name = file.stem.lower().removesuffix(".test")
    beside = (path for path in (file, *file.parent.iterdir()) if path.suffix.lower() in _YAML)
    if policy := next((path for path in beside if path.stem.lower() == name), None):
        return policy
    raise UserError(f"{file} has no policy beside it. Name it after its policy: NAME.test.yaml for NAME.yaml.")
