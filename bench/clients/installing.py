"""Installing clients in a folder of their own. What is there already is left as it is."""

import json
import subprocess
import sys
from collections.abc import Iterable
from importlib.metadata import distributions
from pathlib import Path

from bench.clients.roster import Client

FOLDERS = {"pypi": "py", "npm": "node"}


def install(clients: Iterable[Client], scratch: Path) -> None:
    missing: dict[str, list[str]] = {}
    for client in clients:
        absent = [package for package in client.packages if not version(client.registry, package, scratch)]
        missing.setdefault(client.registry, []).extend(absent)
    venv, prefix = scratch / FOLDERS["pypi"], scratch / FOLDERS["npm"]
    if packages := missing.get("pypi"):
        _run(sys.executable, "-m", "venv", venv)
        _run(venv / "bin" / "python", "-m", "pip", "install", "--quiet", *packages)
    if packages := missing.get("npm"):
        _run("npm", "install", "--no-audit", "--no-fund", "--prefix", prefix, *packages)


def version(registry: str, package: str, scratch: Path) -> str:
    """Empty if the package is not installed."""
    folder = scratch / FOLDERS[registry]
    if registry == "npm":
        manifest = folder / "node_modules" / package / "package.json"
        return json.loads(manifest.read_text(encoding="utf-8"))["version"] if manifest.exists() else ""
    sites = [str(site) for site in folder.glob("lib/*/site-packages")]
    return next((found.version for found in distributions(name=package.partition("[")[0], path=sites)), "")


def _run(*command: object) -> None:
    print(*command, file=sys.stderr)
    subprocess.run(list(map(str, command)), check=True, stdout=sys.stderr)
