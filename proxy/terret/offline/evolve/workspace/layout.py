"""Laying out a workspace."""

import re
import shlex
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from dataclasses import replace as copied
from functools import cached_property
from pathlib import Path

import msgspec

from terret.core.errors import UserError
from terret.core.jsontext import dumps
from terret.core.tools import Toolset
from terret.offline.evolve.out_folder import Folders, lay_out, plain_errors, write_plugins
from terret.offline.evolve.proposals import Proposal
from terret.offline.evolve.set_aside import fold_of
from terret.offline.evolve.workspace.pages import episode_pages, failure_pages
from terret.offline.evolve.workspace.reference import reference_pages
from terret.offline.evolve.workspace.rule_book import RuleBook
from terret.offline.exporting import exported
from terret.offline.trajectories import Trajectory

BRIEF, DRAFT, HARNESS, CHECK = "BRIEF.md", "draft", "harness", "check"
EPISODES, TOOLS, RULES, RULE_BOOK = "episodes.jsonl", "tools.json", "rules.md", ".rule-book.txt"

_PART = re.compile(r"^<([\w-]+)>\n(.*?)^</\1>\n", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Material:
    """What a workspace is made from, and what its draft is judged by."""

    runs: Sequence[Trajectory]
    base: Folders
    book: RuleBook | None = None
    listed_tools: Toolset | None = None
    run_code: bool = False
    """The user has given leave to run a draft's plug-ins."""
    sets_aside: bool = True
    """False inside a workspace, which holds only the tasks that were shown."""

    @cached_property
    def shown(self) -> list[Trajectory]:
        return [run for run in self.runs if run.moves and (fold_of(run.task) or not self.sets_aside)]

    @cached_property
    def tools(self) -> Toolset:
        offered = dict.fromkeys(move.offered for run in self.shown for move in (run.moves[0], run.moves[-1]))
        return self.listed_tools or Toolset(tool for tools in offered for tool in tools.values())


def require_empty(folder: Path) -> None:
    if any(folder.glob("*")):
        raise UserError(f"{folder} is not empty, and may hold a draft. Choose another folder for the workspace.")


def lay_out_workspace(folder: Path, material: Material, lost: Sequence[Proposal] = ()) -> None:
    require_empty(folder)
    for live in (each for each in material.base if folder.resolve().is_relative_to(each.resolve())):
        raise UserError(f"A draft in {folder} would be served, since that is inside {live}. Choose another folder.")
    shown, book = material.shown, material.book
    tools = [{"name": t.name, "description": t.description, "parameters": t.schema} for t in material.tools.values()]
    files = {f"reference/{name}": text for name, text in reference_pages().items()}
    files[TOOLS] = msgspec.json.format(dumps(tools)).decode()
    files[CHECK] = _check_script(material.run_code)
    if shown:
        files |= episode_pages(shown) | failure_pages(shown)
    if book:
        files |= {RULES: book.numbered(), RULE_BOOK: book.text}
    if lost:
        files["tried.md"] = "\n".join(["# Tried and lost", "", *map(_lost, lost)])
    parts = {"episodes": bool(shown), "rules": bool(book), "tried": bool(lost), "code": material.run_code}
    files[BRIEF] = _brief(Path(__file__).with_name(BRIEF).read_text(encoding="utf-8"), parts)
    with plain_errors():
        for name, text in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(text.rstrip("\n") + "\n", encoding="utf-8", errors="replace")
        (folder / CHECK).chmod(0o755)
        for name in (HARNESS, f"{DRAFT}/policies", f"{DRAFT}/skills", *[f"{DRAFT}/plugins"] * material.run_code):
            (folder / name).mkdir(parents=True)
        lay_out([], material.base, folder / HARNESS)
        write_plugins({}, folder / HARNESS / "plugins")
        with (folder / EPISODES).open("wb") as file:
            # A subagent stands alone here, so it takes its task and reward with it. An answer key would be copied.
            for run in shown:
                file.write(exported(copied(run.episode, task=run.task, reward=run.root.reward, answer_key=None)))


def _check_script(run_code: bool) -> str:
    words = [sys.executable, "-B", "-P", "-m", "terret", "evolve", "--check", ".", "--plugins", f"{HARNESS}/plugins"]
    return f'#!/bin/sh\ncd "$(dirname "$0")" && exec {shlex.join(words)}{" --run-code" * run_code}\n'


def _brief(template: str, parts: dict[str, bool]) -> str:
    """Keeps what stands between `<NAME>` and `</NAME>` if the workspace has that part, and `<no-NAME>` if not."""

    def chosen(part: re.Match[str]) -> str:
        wanted = parts[part[1].removeprefix("no-")] != part[1].startswith("no-")
        return _PART.sub(chosen, part[2]) if wanted else ""

    return _PART.sub(chosen, template)


def _lost(proposal: Proposal) -> str:
    edit = proposal.edit
    return f"## {edit.file}\n\n{proposal.reason}\n\n`````\n{(edit.text or edit.skill).strip()}\n`````\n"
