"""One site's running twin: its engine, inputs, outputs and API."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service import chores
from crowdtwin.twin.service.cameras import live_cameras
from crowdtwin.twin.service.devices import Devices
from crowdtwin.twin.service.driver import Driver
from crowdtwin.twin.service.http.app import create_app
from crowdtwin.twin.service.influx.output import InfluxOutput
from crowdtwin.twin.service.mqtt.actions import action_connection
from crowdtwin.twin.service.mqtt.connection import Connection
from crowdtwin.twin.service.mqtt.publisher import Publisher
from crowdtwin.twin.service.mqtt.sensors import sensor_connection
from crowdtwin.twin.service.outputs import Output
from crowdtwin.twin.service.polling import Poller
from crowdtwin.twin.service.recorder import Recorder
from crowdtwin.twin.service.schedule import ScheduleFile
from crowdtwin.twin.service.state import StateFolder
from crowdtwin.twin.service.status import SiteStatus, status_of
from crowdtwin.twin.service.warmup import warm_up
from crowdtwin.twin.service.webhook import Webhook
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.memory import Memory

_BROKER_PATIENCE = 0.3  # s that the start waits for a broker which neither answers nor refuses


@dataclass(frozen=True, kw_only=True)
class Provisions:
    """What a service gives each of its sites."""

    state: Path
    record: Path | None = None
    threads: int = 1


class LiveSite:
    """Runs once. Making it starts nothing, and raises InputError for what the site lacks."""

    def __init__(
        self, site: Site, provisions: Provisions, workers: Workers, *, reload: Callable[[], None]
    ) -> None:
        self.site, self._threads, record = site, provisions.threads, provisions.record
        self._folder = StateFolder(provisions.state, site.name)
        self._workers, self._driver = workers, Driver(site)
        self._devices = Devices(self._driver)
        self._inputs = _inputs(self._driver, self._workers, self._devices)
        self._cameras = live_cameras(self._driver, self._workers)
        self._pollers = [Poller(device, self._driver, self._workers) for device in site.settings.polled]
        self._recorders = [Recorder(record, site)] if record else []
        self._outputs = _outputs(self._driver, self._workers)
        self._driver.listeners += [output.announce for output in self._outputs]
        self.app = create_app(
            self._driver,
            self._devices,
            threads=self._threads,
            workers=workers,
            status=self.status,
            reload=reload,
        )

    def warm_up(self) -> None:
        warm_up(self.site, self._driver.clock())

    @contextmanager
    def running(self) -> Iterator[None]:
        """On leaving, stop the input, finish what was taken in, save the memory and empty the outputs."""
        with ExitStack() as parts:
            self._start(parts)
            yield

    def latest(self) -> Snapshot:
        return self._driver.latest()

    def status(self) -> SiteStatus:
        if (snapshot := self._driver.latest_if_any()) is None:
            return SiteStatus(name=self.site.name)
        links = [one.link.health for one in self._inputs] + [one.link.health for one in self._cameras]
        links += [one.health() for one in self._pollers] + [one.health() for one in self._recorders]
        links += [link for output in self._outputs for link in output.health()]
        return status_of(self.site.name, snapshot, self._driver.governor.load, tuple(links))

    def _start(self, parts: ExitStack) -> None:
        """Parts stop in the reverse of this order."""
        driver, workers = self._driver, self._workers
        memory = parts.enter_context(self._folder).load()
        schedule = ScheduleFile(driver, memory)
        schedule.load()
        self._devices.recall(memory)
        for recorder in self._recorders:
            driver.taps.append(recorder.take)
            parts.enter_context(recorder.running(workers, memory))
        engine = Engine(self.site, memory)
        driver.prepare(engine)
        for output in self._outputs:
            parts.enter_context(output.running())
        parts.enter_context(self._driving(engine, schedule))
        parts.enter_context(workers.repeating("schedule", schedule.step))
        parts.enter_context(workers.repeating("forecast", chores.Forecasts(driver, self._threads).step))
        for connection in self._inputs:
            parts.enter_context(connection.running())
            connection.tried.wait(_BROKER_PATIENCE)
        if self._devices.sources:
            parts.enter_context(workers.repeating("sources", lambda: self._devices.restate(self._has_broker)))
        for camera in self._cameras:
            parts.enter_context(camera.running())
        for poller in self._pollers:
            parts.enter_context(poller.running())

    @contextmanager
    def _driving(self, engine: Engine, schedule: ScheduleFile) -> Iterator[None]:
        driver, workers, folder = self._driver, self._workers, self._folder

        def save(learned: Callable[[], Memory]) -> float:
            # The inputs first, so that the engine has been told of all that are saved.
            told = {**schedule.remember().sections, **self._devices.remember().sections}
            chores.save(folder, Memory({**told, **learned().sections}))
            return chores.SAVE_EVERY

        def drive() -> None:
            driver.run(engine, workers)
            save(engine.memory)  # not reached if the engine dies, as its memory may then be unsound

        with (
            workers.running("engine", drive, driver.inbox.close),
            workers.repeating(
                "saving", lambda: save(lambda: driver.ask(Engine.memory)), after=chores.SAVE_EVERY
            ),
        ):
            yield

    def _has_broker(self) -> bool:
        return all(connection.is_connected() for connection in self._inputs[:1])


def _inputs(driver: Driver, workers: Workers, devices: Devices) -> list[Connection]:
    if not (mqtt := driver.site.settings.mqtt):
        return []
    return [sensor_connection(mqtt, driver, workers, devices), action_connection(mqtt, driver, workers)]


def _outputs(driver: Driver, workers: Workers) -> list[Output]:
    settings = driver.site.settings
    outputs: list[Output] = []
    if settings.mqtt:
        outputs.append(Publisher(settings.mqtt, driver, workers))
    if settings.influxdb:
        outputs.append(InfluxOutput(settings.influxdb, driver, workers))
    if settings.webhook:
        outputs.append(Webhook(settings.webhook, driver.site, workers))
    return outputs
