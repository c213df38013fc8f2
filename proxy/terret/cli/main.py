"""The entry point."""

import gc
from importlib import import_module

import click

from terret import __version__
from terret.core.errors import UserError

# The summaries stand here so that `terret --help` imports no command.
COMMANDS = {
    "serve": "Run the proxy.",
    "doctor": "Test a server and model, and write a policy for them.",
    "demo": "Run one agent with and without Terret, side by side.",
    "init": "Write a starter folder, or copy a shipped pack.",
    "check": "Find errors in policies and skills.",
    "test": "Run the examples written beside policies and skills.",
    "explain": "Show what the model would be sent for a saved request, and why.",
    "import": "Add transcripts to the store.",
    "export": "Write stored episodes as JSON Lines.",
    "replay": "Run policies over stored episodes, with no model.",
    "report": "Say what Terret did, and whether it helped.",
    "train": "Learn a controller from rewarded episodes.",
    "evolve": "Propose policies and skills from failed episodes.",
    "review": "Put the decisions that matter most to an expert.",
    "compare": "Estimate each harness's ceiling and a model's mismatch.",
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        command: click.Command = import_module(f"terret.cli.{'import_' if cmd_name == 'import' else cmd_name}").command
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(COMMANDS.items())

    def invoke(self, ctx: click.Context) -> object:
        gc.set_threshold(20_000)  # imports and turns leave few cycles, and the default collects several times in each
        try:
            return super().invoke(ctx)
        except UserError as error:
            raise click.ClickException(str(error)) from None


@click.group("terret", cls=Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110})
@click.version_option(__version__, prog_name="terret")
def main() -> None:
    """A proxy between an AI agent and its model."""
