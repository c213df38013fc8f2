"""`terret test`."""

import sys
from pathlib import Path

import click

from terret.cli.options import path_argument, policies_option, skills_option
from terret.cli.output import counted, echo_indented
from terret.cli.skill_embeddings import config_option, searching, skill_embeddings_option
from terret.core.errors import UserError
from terret.core.printable import printable
from terret.offline.authoring.sources import Sources, sources_at
from terret.offline.authoring.suite import run_tests, stray_tests, untested_guards


@click.command("test")
@path_argument
@policies_option
@skills_option
@skill_embeddings_option
@config_option
def command(path: Path | None, policies: Path, skills: Path, skill_embeddings: str, config: Path | None) -> None:
    """Run policies' tests through the engine, and skills' retrieval examples. No model is asked.

    PATH is one policy or one folder to test, in place of --policies and --skills.
    """
    sources = sources_at(path) if path else Sources(policies, skills)
    snapshot = sources.load()
    with searching(skill_embeddings, config) as near:
        results = [*run_tests(snapshot, near), *stray_tests(snapshot, sources.example_files())]
    if not results:
        fix = "Write them under `tests:` in a policy or in NAME.test.yaml; `terret init` writes an example."
        raise UserError(f"There are no tests in {sources}. {fix}")
    failed = [result for result in results if result.failures]
    for result in failed:
        place = f"{result.file}:{result.line}" if result.line else result.file
        click.echo(f"{click.style('FAIL', fg='red', bold=True)} {printable(f'{place}: {result.name}')}")
        echo_indented("\n".join(result.failures) + "\n", 2)
    if untested := untested_guards(snapshot):
        click.echo(printable(f"No test expects these guards to fire: {', '.join(untested)}."))
    click.echo(f"{counted(len(results), 'test')}: {len(results) - len(failed)} passed, {len(failed)} failed.")
    sys.exit(1 if failed else 0)
