"""How the operator has set the server up."""

from dataclasses import dataclass, field
from pathlib import Path

from terret.core.decisions import Mode
from terret.server.access import Access
from terret.upstreams.routes import Routes


@dataclass(frozen=True, slots=True)
class Settings:
    routes: Routes
    policies: Path
    skills: Path
    host: str = "127.0.0.1"
    port: int = 8484
    access: Access = field(default_factory=Access)
    admin_token: str = field(default="", repr=False)
    mode: Mode = "on"
    emulate_tools: bool = False
    controller: str = "rules"
    """The name of a fixed controller, or the path of a learned one."""
    controller_share: float = 1.0
    explore: float = 0.0
    routing: Path | None = None
    expert: str = ""
    expert_budget: float | None = None
    holdout: float = 0.0
    max_requests: int = 4096
    heartbeat_seconds: float = 10.0
