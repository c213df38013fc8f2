"""`terret demo`."""

import asyncio
import os
import shutil
import signal
import tempfile
from contextlib import AsyncExitStack, suppress
from pathlib import Path

import click
from rich.console import Console

from terret.cli import demonstration
from terret.cli.demonstration.agent import AgentRun, run_task
from terret.cli.demonstration.client import send_feedback, session
from terret.cli.demonstration.display import score, side_by_side
from terret.cli.demonstration.launch import RunningProxy, listening, serving
from terret.cli.demonstration.shop import TASKS
from terret.cli.demonstration.standin import SCRIPTS, stand_in
from terret.cli.doctor import MOST_CALLS, examine
from terret.cli.options import option
from terret.core.errors import UserError
from terret.offline.doctor.prescription import policy_path, policy_text, write_policy
from terret.offline.doctor.report import verdicts
from terret.offline.models import Models
from terret.upstreams.routes import Routes
from terret.upstreams.upstream import base_url, plain_upstream

FOLDER = Path(demonstration.__file__).resolve().parent
WIDEST = 120

_SCRIPTED = (
    "The proxy is real. The model is scripted to make the usual mistakes, so this shows how Terret works, "
    "not how much it will help your model."
)
_NEXT = """
  terret demo --upstream URL --model NAME   the same tasks on a real model
  terret demo --console                     these episodes in the console
  terret doctor --upstream URL --model NAME a policy for your own model
  terret serve --upstream URL               Terret in front of your own agent"""


@click.command("demo")
@option("--upstream", metavar="URL", help="Use the real model at this base URL. Its key is read from OPENAI_API_KEY.")
@option("--model", metavar="NAME", help="The real model's name.")
@option("--emulate-tools", is_flag=True, help="Have Terret write tools into the prompt, for a model that takes none.")
@option("--console", is_flag=True, help="Leave Terret running afterwards, to look at the episodes in its console.")
def command(upstream: str | None, model: str | None, emulate_tools: bool, console: bool) -> None:
    """Run one agent with and without Terret, side by side."""
    if bool(upstream) != bool(model):
        raise UserError("A real model needs both --upstream and --model (or TERRET_UPSTREAM and TERRET_MODEL).")
    if emulate_tools and not upstream:
        raise UserError("--emulate-tools is for a real model. Name one with --upstream and --model.")
    flags = ["--emulate-tools"] * emulate_tools + ["--store", "none"] * (not console)
    out = Console(markup=False, highlight=False, emoji=False)
    out.width = min(out.width, WIDEST)
    with suppress(asyncio.CancelledError), tempfile.TemporaryDirectory(prefix="terret-demo-") as scratch:
        for name in ("policies", "skills"):  # copies, since the console saves tests beside them
            flags += [f"--{name}", str(shutil.copytree(FOLDER / name, Path(scratch, name)))]
        if upstream and model:
            _prescribe(out, upstream, model, Path(scratch, "policies"))
        asyncio.run(_demo(out, upstream, model, flags, console))


def _prescribe(out: Console, upstream: str, model: str, policies: Path) -> None:
    """The README's way to use a real model: `doctor`, then `serve`."""
    models = Models(Routes(default=plain_upstream(upstream)), MOST_CALLS, _key_for(upstream) or "")
    diagnosis = asyncio.run(examine(models, model))
    write_policy(policy_path(policies, model), policy_text(model, diagnosis))
    out.print(*(f"`terret doctor`: {each.words}" for each in verdicts(diagnosis) if each.sound is False), sep="\n")


def _key_for(upstream: str | None) -> str | None:
    return os.environ.get("OPENAI_API_KEY") if upstream and not base_url(upstream).user else None


async def _demo(out: Console, upstream: str | None, model: str | None, flags: list[str], console: bool) -> None:
    _unwind_on_sigterm()
    async with AsyncExitStack() as stack:
        http = await stack.enter_async_context(session(_key_for(upstream)))
        direct = upstream or await stack.enter_async_context(listening(stand_in()))
        proxy = await stack.enter_async_context(serving(direct, *flags))
        out.print("One agent at a shop's service desk, without Terret and with it.", style="bold")
        out.print(
            f"The model is {model}. Each task runs once, so expect chance to play a part." if model else _SCRIPTED
        )
        without: list[AgentRun] = []
        through: list[AgentRun] = []
        for task in TASKS:
            with out.status(task.request):
                without.append(await run_task(http, direct, model or "scripted", task))
                through.append(await run_task(http, proxy.url, model or "scripted", task))
            out.print()
            out.print(side_by_side("" if model else SCRIPTS[task.name][0], task.request, without[-1], through[-1]))
            if console:
                reward = float(through[-1].succeeded)
                await send_feedback(http, proxy, {"episode": task.name, "task": task.name, "reward": reward})
        out.print()
        out.print(score(without, through))
        out.print(f"Terret had one policy and one skill, which are in {FOLDER}", style="dim", soft_wrap=True)
        if console:
            await _keep_open(out, proxy)
        else:
            out.print(_NEXT)


def _unwind_on_sigterm() -> None:
    """So that the proxy, a child process, ends with the demo."""
    with suppress(NotImplementedError):  # on Windows
        if task := asyncio.current_task():
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)


async def _keep_open(out: Console, proxy: RunningProxy) -> None:
    with tempfile.NamedTemporaryFile("w", prefix="terret-token-") as file:
        print(proxy.token, file=file, flush=True)
        access = f"#token={proxy.token}" if out.file.isatty() else f" (the token is in {file.name})"
        out.print(f"\nThe console is at {proxy.url}/terret/{access}", style="bold", soft_wrap=True)
        out.print("Press Ctrl-C to stop. The demo's episodes are then deleted.")
        await asyncio.Event().wait()
