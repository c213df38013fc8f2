"""How the operator has set the server up."""

from dataclasses import dataclass, field
from pathlib import Path

from terret.core.decisions import Mode
from terret.embeddings.source import EmbeddingSource
from terret.server.access import Access
from terret.server.approvals.signing import Webhook
from terret.server.config_file import ConfigFile
from terret.upstreams.routes import Routes

_KEY_HEADER_WORDS = ("auth", "key", "token", "secret")


@dataclass(frozen=True, slots=True)
class Settings:
    routes: Routes
    policies: Path
    skills: Path
    skill_embeddings: EmbeddingSource | None = None
    host: str = "127.0.0.1"
    port: int = 8484
    access: Access = field(default_factory=Access)
    admin_token: str = field(default="", repr=False)
    allow_writes: bool = False
    """The console may add proposals to the policies and skills, and take them out."""
    mode: Mode = "on"
    emulate_tools: bool = False
    controller: str = "rules"
    """`auto`, the name of a fixed controller, or the path of a learned one."""
    reward_value: float | None = None
    controller_share: float = 1.0
    explore: float | None = None
    routing: Path | None = None
    expert: str = ""
    expert_budget: float | None = None
    holdout: float = 0.0
    max_requests: int = 4096
    guard_model: str = ""
    approval_timeout: float = 300.0
    approval_webhook: Webhook | None = None
    console_url: str = ""
    heartbeat_seconds: float = 10.0
    config: ConfigFile | None = None
    """Where `routes` and `access` came from, to reload them."""

    def secrets(self) -> list[str]:
        """Terret's own, which must reach neither the store nor the log."""
        secrets = [self.admin_token, *self.access.clients.values()]
        if webhook := self.approval_webhook:
            secrets += [webhook.secret, *([str(webhook.url)] if webhook.url.path != "/" else [])]
        embedder = self.skill_embeddings.upstream if self.skill_embeddings else None
        for upstream in filter(None, [*self.routes.upstreams, embedder]):
            secrets += [upstream.key, *(url.password or "" for url in (upstream.url, upstream.proxy) if url)]
            for name, value in upstream.headers.items():
                if any(word in name.lower() for word in _KEY_HEADER_WORDS):
                    secrets.append(value.rpartition(" ")[2])  # without a scheme such as Bearer
        return secrets
