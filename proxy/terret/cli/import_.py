"""`terret import`."""

from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import BinaryIO

import click

from terret.cli.options import option, store_option
from terret.cli.output import progress
from terret.cli.store_options import privacy_options
from terret.core.errors import UserError
from terret.core.printable import printable
from terret.offline.importing.formats import Fields
from terret.offline.importing.importer import Counts, Importer
from terret.offline.importing.transcripts import read_tools
from terret.offline.opening import open_store
from terret.store.options import StorageOptions

_FILE = click.Path(exists=True, dir_okay=False, allow_dash=True, path_type=Path)


@click.command("import")
@click.argument("files", nargs=-1, required=True, type=_FILE)
@store_option
@option("--tools", type=_FILE, help="A JSON file with the `tools` of transcripts that list none.")
@option("--messages-field", metavar="PATH", help="Where a record holds its messages, such as run.history.")
@option("--task-field", metavar="PATH", help="Where it names its task.")
@option("--reward-field", metavar="PATH", help="Where it holds its reward: a number, or true or false.")
@privacy_options
def command(
    files: tuple[Path, ...],
    store: str | None,
    tools: Path | None,
    messages_field: str | None,
    task_field: str | None,
    reward_field: str | None,
    storage: StorageOptions,
) -> None:
    """Add transcripts to the store.

    FILES hold JSON or JSON Lines: transcripts in any API's form, Claude Code's or Codex's sessions, OpenTelemetry
    spans, runs of tau-bench, tau2-bench, AgentDojo, SWE-agent or mini-swe-agent, or what `terret export` wrote.
    A transcript of an episode that is already stored gives it its task and reward. Bad records are named and
    skipped, and the exit status is then 1.
    """
    listed = read_tools(tools) if tools else None
    fields = Fields(messages_field or "", task_field or "", reward_field or "")
    size = sum(path.stat().st_size for path in files if path.is_file())
    with open_store(store, create=True, storage=storage) as opened, progress("Importing", size) as advance:
        importer = Importer(opened, listed, lambda problem: click.echo(printable(problem), err=True), fields)
        for path in files:
            with _opened(path) as file:
                importer.read(str(path), _counted(file, advance))
    click.echo(_summary(importer.counts))
    if importer.counts.bad:
        raise SystemExit(1)


def _counted(lines: Iterable[bytes], advance: Callable[[float], None]) -> Iterator[bytes]:
    for line in lines:
        yield line
        advance(len(line))


def _opened(path: Path) -> BinaryIO:
    try:
        return click.open_file(path, "rb")  # type: ignore[return-value]
    except OSError as error:
        raise UserError(f"{printable(str(path))} cannot be read: {error.strerror}.") from None


def _summary(counts: Counts) -> str:
    lines = [f"Episodes added: {counts.added:,}, with {counts.turns:,} turns"]
    others = {
        "Stored episodes given their task and reward": counts.matched,
        "Already in the store": counts.repeated,
        "Bad records skipped": counts.bad,
        "Added without a list of tools, so their calls cannot be checked (see --tools)": counts.toolless,
    }
    return "\n".join(lines + [f"{what}: {count:,}" for what, count in others.items() if count])
