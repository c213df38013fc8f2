"""The page on going from logs to a harness, followed from top to bottom in one shell."""

import os
import subprocess
import sys
from pathlib import Path

from tests.support.manual import blocks_of
from tests.support.project import ROOT, Project


def test_the_page_works_as_written(tmp_path):
    blocks = list(blocks_of(ROOT / "docs" / "from-logs.md"))
    for block in (block for block in blocks if block.saved_as):
        Project(tmp_path).save(block.saved_as, block.text)
    lines = [{"sh": block.text, "text": "printf '\\0'"}.get(block.language, "") for block in blocks]
    variables = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    done = subprocess.run(["sh", "-ec", "\n".join(lines)], cwd=tmp_path, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    shown = [block.text.strip() for block in blocks if block.language == "text"]
    assert shown
    for text, output in zip(shown, done.stdout.split("\0")[:-1], strict=True):
        assert text in output
