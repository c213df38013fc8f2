"""`--skill-embeddings`, which the server and the commands for authors share."""

from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from terret.cli.options import option
from terret.policy.library import Library

if TYPE_CHECKING:
    from terret.offline.authoring.skill_lookup import Near

skill_embeddings_option = option(
    "--skill-embeddings",
    metavar="MODEL",
    default="",
    help="Find skills by meaning too: a model's name on the Hugging Face hub, or its folder.",
)
config_option = option(
    "--config", type=click.Path(dir_okay=False, path_type=Path), help="The config file, for its `skill_embeddings`."
)


@contextmanager
def searching(model: str, config: Path | None) -> Iterator["Near | None"]:
    """What searches by meaning, if the flag or the config file names a model."""
    if not (model or config):
        yield None
        return
    from terret.server.config import embedding_source  # it imports the HTTP libraries

    if (source := embedding_source(model, config)) is None:
        yield None
        return
    with closing(source.load(Library())) as meanings:
        yield meanings.nearness
