"""A user's folder, and the command line run in it."""

import json
from contextlib import chdir
from dataclasses import dataclass
from pathlib import Path
from textwrap import dedent

from click.testing import CliRunner

from terret.cli.main import main

ROOT = Path(__file__).parents[2]


@dataclass
class Project:
    folder: Path

    def save(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(content) if isinstance(content, str) else json.dumps(content), encoding="utf-8")

    def run(self, *arguments, status=0):
        with chdir(self.folder):
            done = CliRunner().invoke(main, arguments, catch_exceptions=False)
        assert done.exit_code == status, done.output
        return done.output
