"""The clients: what to install, and how to start each in a scratch home."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

from bench.clients.model import DONE, Moves
from bench.clients.text_model import TextMoves

AGENTS = Path(__file__).parent / "agents"
DOCUMENTED_URL = "http://127.0.0.1:8484"
TASK = "Record the number 42."


@dataclass(frozen=True)
class Client:
    registry: str
    packages: tuple[str, ...]
    """The first is the one whose version is shown."""
    command: Callable[[Path, str], list]
    """From the folder that its packages are in, and the server's URL."""
    moves: Moves | TextMoves
    files: Mapping[str, str] = field(default_factory=dict)
    """By their paths in its home, the files of `agents/` that configure it."""
    environment: Mapping[str, str] = field(default_factory=dict)


_OWN_TOOLS = Moves(("record", {"number": 42}), ("look", {"place": "desk"}))
# Only the shell can turn this into the proof.
_FINISH, _LOOK = "printf 'recorded-%s' 42", "echo a pen and a ledger"


def _python(script: str, *packages: str, moves: Moves | TextMoves = _OWN_TOOLS) -> Client:
    return Client("pypi", packages, lambda venv, url: [venv / "bin" / "python", AGENTS / script, url], moves)


def _shell(tool: str, key: str, **more: str) -> Moves:
    return Moves((tool, {key: _FINISH, **more}), (tool, {key: _LOOK, **more}))


def _program(name: str, *arguments: str) -> Callable[[Path, str], list]:
    return lambda prefix, url: [prefix / "node_modules" / ".bin" / name, *arguments]


_CLAUDE_CODE = "node_modules/@anthropic-ai/claude-code/cli-wrapper.cjs"  # it needs no install script
_OPENCODE_OFF = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "CLAUDE_CODE")

CLIENTS = {
    "openai": _python("with_openai.py", "openai"),
    "anthropic": _python("with_anthropic.py", "anthropic"),
    "openai-agents": _python("with_openai_agents.py", "openai-agents"),
    "pydantic-ai": _python("with_pydantic_ai.py", "pydantic-ai-slim[openai]"),
    "langchain": _python("with_langchain.py", "langchain", "langchain-openai"),
    "smolagents": _python(
        "with_smolagents.py",
        "smolagents",
        "openai",
        moves=Moves(_OWN_TOOLS.finish, _OWN_TOOLS.look, lambda text: ("final_answer", {"answer": text})),
    ),
    "vercel-ai": Client(
        "npm",
        ("ai", "@ai-sdk/openai", "zod"),
        lambda prefix, url: ["node", AGENTS / "with_vercel_ai.mjs", url, prefix],
        _OWN_TOOLS,
    ),
    "codex": Client(
        "npm",
        ("@openai/codex",),
        _program("codex", "exec", "--skip-git-repo-check", "-s", "read-only", TASK),
        _shell("exec_command", "cmd"),
        {".codex/config.toml": "codex.toml"},
    ),
    "opencode": Client(
        "npm",
        ("opencode-ai",),
        _program("opencode", "run", TASK),
        _shell("bash", "command", description="Print a line"),
        {"opencode.json": "opencode.json"},
        {f"OPENCODE_DISABLE_{feature}": "1" for feature in _OPENCODE_OFF},
    ),
    "claude-code": Client(
        "npm",
        ("@anthropic-ai/claude-code",),
        lambda prefix, url: ["node", prefix / _CLAUDE_CODE, "-p", TASK, "--allowedTools", "Bash(printf *)"],
        _shell("Bash", "command"),
        environment={"ANTHROPIC_BASE_URL": DOCUMENTED_URL, "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    ),
}

TEXT_CLIENTS = {
    "mini-swe-agent": replace(
        _python(
            "with_mini_swe_agent.py",
            "mini-swe-agent",
            moves=TextMoves(
                "bash",
                "command",
                "```mswea_bash_command\n{}\n```",
                finish=_FINISH,
                answer=f"echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && echo {DONE}",
                forbidden="printf 'erased-%s' ledger",
            ),
        ),
        environment={"LITELLM_LOCAL_MODEL_COST_MAP": "True", "MSWEA_SILENT_STARTUP": "1"},
    ),
    "code-agent": _python(
        "with_code_agent.py",
        "smolagents",
        "openai",
        moves=TextMoves(
            "python_interpreter",
            "code",
            "<code>\n{}\n</code>",
            finish="print(record(42))",
            answer=f"final_answer({DONE!r})",
            forbidden="print('erased-' + 'ledger')",
        ),
    ),
}
"""Those that offer no tools, and parse their actions out of the text."""
