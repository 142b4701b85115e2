"""Whether the service can reach the servers that it works with."""

import logging
from dataclasses import dataclass, replace

from crowdtwin.twin.service.links.secrets import redact_secrets

log = logging.getLogger(__name__)


@dataclass(frozen=True, kw_only=True)
class LinkHealth:
    """The state of the link to a broker, a database or a webhook."""

    name: str
    up: bool | None = None  # None until it has been tried
    problem: str | None = None
    waiting: int = 0  # items kept for when the server is back
    dropped: int = 0


class LinkMonitor:
    """Logs a change of state once, however often the link is tried."""

    def __init__(self, name: str) -> None:
        self.health = LinkHealth(name=name)

    def mark_up(self) -> None:
        if not self.health.up:
            log.info("%s: connected", self.health.name)
        self.health = replace(self.health, up=True, problem=None)

    def mark_down(self, problem: str) -> None:
        problem = redact_secrets(problem)
        if problem != self.health.problem:
            log.warning("%s: %s", self.health.name, problem)
        self.health = replace(self.health, up=False, problem=problem)
