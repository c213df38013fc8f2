"""`terret init`: copies the starter, or shipped packs, into a project. No file is ever overwritten."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from terret.core.errors import UserError
from terret.offline.authoring import editor_schema
from terret.policy.problems import suggestion

_PACKAGE = Path(__file__).parents[2]
_STARTER = Path(__file__).with_name("starter")


def packs_folder() -> Path:
    """A wheel holds the packs. An editable install finds them in its checkout."""
    return _PACKAGE / "packs" if (_PACKAGE / "packs").is_dir() else _PACKAGE.parents[1]


def pack_names() -> list[str]:
    return sorted(path.stem for path in (packs_folder() / "policies").glob("*.yaml") if "." not in path.stem)


def init_project(policies: Path, skills: Path, plugins: Path, packs: Sequence[str]) -> Iterator[tuple[Path, bool]]:
    """Each file, and whether it was written. With no pack, the starter's."""
    known = pack_names()
    for pack in packs:
        if pack not in known:
            raise UserError(f"There is no pack `{pack}`. {suggestion(pack, known)}".rstrip())
    files = {policies / editor_schema.FILE: editor_schema.schema_text().encode()}
    for root, name, shelf in [(packs_folder(), pack, pack) for pack in packs] or [(_STARTER, "shop", "")]:
        policy, tests = (root / "policies" / f"{name}{ending}" for ending in (".yaml", ".test.yaml"))
        files[policies / policy.name] = policy.read_bytes()
        # Our tests would fail against somebody else's policy of that name.
        if (theirs := _existing(policies / policy.name)) is None or _same(theirs, policy):
            files[policies / tests.name] = tests.read_bytes()
        for skill in sorted((root / "skills" / shelf).rglob("*.md")):
            files[skills / skill.relative_to(root / "skills")] = skill.read_bytes()
        for plugin in sorted((root / "plugins" / name).glob("*.py")):
            files[plugins / plugin.name] = plugin.read_bytes()
    for path, content in files.items():
        yield (kept, False) if (kept := _existing(path)) else (_written(path, content), True)


def _existing(path: Path) -> Path | None:
    """`Shop.yml` and `shop.yaml` would be one policy twice."""
    names = {path.name.lower(), path.name.lower().replace(".yaml", ".yml")}
    return next((other for other in path.parent.glob("*") if other.name.lower() in names), None)


def _same(theirs: Path, ours: Path) -> bool:
    try:
        return theirs.read_bytes() == ours.read_bytes()
    except OSError:
        return False


def _written(path: Path, content: bytes) -> Path:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            file.write(content)
    except OSError as error:
        raise UserError(f"{path} cannot be written ({error.strerror}).") from None
    return path
