"""Decode messages for the site's `sources`, and report the broker's state to the engine."""

from collections.abc import Callable, Sequence

from crowdtwin.ingest.observations import Decoded, DeviceReport
from crowdtwin.twin.sensors.routing import route_payload, route_status
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.store.receipts import Delivery
from crowdtwin.twin.site.settings.sources import SourceEntry

_LINK_CHECK_INTERVAL = 0.5  # s; chosen


class Devices:
    def __init__(self, driver: Driver) -> None:
        self._driver = driver
        self.sources = driver.site.settings.sources
        self._had_broker: bool | None = None

    def decode(
        self, sources: Sequence[SourceEntry], delivery: Delivery, *, topic: str = "", retained: bool = False
    ) -> Decoded:
        """A message for the `sources` that listen where it came."""
        return route_payload(
            sources,
            delivery.body,
            received=self._driver.clock(),
            timezone=self._driver.site.timezone,
            topic=topic,
            retained=retained,
        )

    def take_status(self, sources: Sequence[SourceEntry], body: bytes) -> None:
        if sources:
            self._driver.inbox.put(*route_status(sources, body, received=self._driver.clock()))

    def check_link(self, has_broker: Callable[[], bool]) -> float:
        """Tell the engine when the broker comes or goes. Returns the seconds until the next call."""
        if (is_up := has_broker()) != self._had_broker:
            self._had_broker = is_up
            now = self._driver.clock()
            published = (source.id for source in self.sources if source.topic or source.status)
            self._driver.inbox.put(
                *(DeviceReport(source=name, time=now, received=now, link_is_up=is_up) for name in published)
            )
        return _LINK_CHECK_INTERVAL
