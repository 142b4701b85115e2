"""What the service asks of each place that it reports to."""

from contextlib import AbstractContextManager
from typing import Protocol

from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.service.links.health import LinkHealth


class Output(Protocol):
    name: str

    def announce(self, event: AlertEvent) -> None:
        """Take an alert event, also before `running`. The engine's thread calls this: never block."""

    def running(self) -> AbstractContextManager[None]:
        """Deliver while entered. The server need not be there."""

    def health(self) -> list[LinkHealth]: ...
