"""Ask the site's BACnet and Modbus devices for their counts."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.polling.points import Client
from crowdtwin.ingest.polling.rounds import read_round
from crowdtwin.twin.service.links.health import LinkHealth, LinkMonitor
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.workers import BusyError, Workers
from crowdtwin.twin.site.settings.polling import PolledDevice

_MAX_PROBLEMS_NAMED = 3  # problems; chosen


class Poller:
    """One device on a thread of its own, so that one which hangs delays no other. Raises InputError."""

    def __init__(self, device: PolledDevice, driver: Driver, workers: Workers) -> None:
        self._link = LinkMonitor(f"{device.protocol} {device.id}")
        self._device = device
        self._wanted = device.wanted
        self._client = client_for(device)
        self._driver = driver
        self._workers = workers

    @contextmanager
    def running(self) -> Iterator[None]:
        with closing(self._client), self._workers.repeating(self._link.health.name, self._step):
            yield

    def health(self) -> LinkHealth:
        return self._link.health

    def _step(self) -> float:
        device = self._device
        driver = self._driver
        began = time.monotonic()
        observations, problems = read_round(self._client, self._wanted, source=device.id, clock=driver.clock)
        if problems:
            others = (
                f"; and {len(problems) - _MAX_PROBLEMS_NAMED} more"
                if len(problems) > _MAX_PROBLEMS_NAMED
                else ""
            )
            self._link.mark_down("; ".join(problems[:_MAX_PROBLEMS_NAMED]) + others)
        else:
            self._link.mark_up()
        with suppress(BusyError):  # the next round's levels and totals say all that these did
            driver.inbox.offer(observations, timeout=0)
        return device.every - (time.monotonic() - began) % device.every


def client_for(device: PolledDevice) -> Client:
    try:
        if device.protocol == "bacnet":
            from crowdtwin.ingest.polling.bacnet import BacnetClient

            return BacnetClient(*device.address, timeout=device.timeout)
        from crowdtwin.ingest.polling.modbus import ModbusClient
    except ModuleNotFoundError as error:
        raise InputError(
            f"polling {device.id} over {device.protocol} needs an extra: pip install 'crowdtwin[polling]'"
        ) from error
    unit = 1 if device.unit is None else device.unit
    word_order = device.word_order or "high-first"
    return ModbusClient(*device.address, unit=unit, word_order=word_order, timeout=device.timeout)
