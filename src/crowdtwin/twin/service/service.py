"""A live twin of one site."""

import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service import chores
from crowdtwin.twin.service.cameras import live_cameras
from crowdtwin.twin.service.devices import Devices
from crowdtwin.twin.service.driver import Driver
from crowdtwin.twin.service.health import LinkHealth
from crowdtwin.twin.service.http.app import create_app
from crowdtwin.twin.service.http.guard import Guard
from crowdtwin.twin.service.http.server import listen, serving, url_of
from crowdtwin.twin.service.influx.output import InfluxOutput
from crowdtwin.twin.service.mqtt.actions import action_connection
from crowdtwin.twin.service.mqtt.connection import Connection
from crowdtwin.twin.service.mqtt.publisher import Publisher
from crowdtwin.twin.service.mqtt.sensors import sensor_connection
from crowdtwin.twin.service.outputs import Output
from crowdtwin.twin.service.polling import Poller
from crowdtwin.twin.service.recorder import Recorder
from crowdtwin.twin.service.schedule import ScheduleFile
from crowdtwin.twin.service.secrets import Secret
from crowdtwin.twin.service.state import StateFolder
from crowdtwin.twin.service.tuning import low_latency
from crowdtwin.twin.service.warmup import warm_up
from crowdtwin.twin.service.webhook import Webhook
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.memory import Memory

_BROKER_PATIENCE = 0.3  # s that the start waits for a broker which neither answers nor refuses


class Service:
    """Runs on threads of its own while entered, and is ready as soon as it has been entered.

    Port 0 picks a free one; `url` tells which. Without a `state` folder nothing is kept between runs.
    With a `record` folder, all input is kept there for `replay`.
    """

    url: str

    def __init__(
        self,
        site: Site,
        *,
        host: str = "127.0.0.1",
        port: int = 8000,
        state: str | Path | None = None,
        record: str | Path | None = None,
        threads: int = 1,
    ) -> None:
        self.site = site
        self._host, self._port, self._threads = host, port, threads
        self._folder = StateFolder(Path(state), site.name) if state else None
        self._workers, self._driver, self._ready = Workers(), Driver(site), threading.Event()
        self._devices = Devices(self._driver)
        self._inputs = _inputs(self._driver, self._workers, self._devices)
        self._cameras = live_cameras(self._driver, self._workers)
        self._pollers = [Poller(device, self._driver, self._workers) for device in site.settings.polled]
        self._recorders = [Recorder(Path(record), site)] if record else []
        self._outputs = _outputs(self._driver, self._workers)
        self._driver.listeners += [output.announce for output in self._outputs]

    def __enter__(self) -> Self:
        with ExitStack() as parts:
            self._start(parts)
            self._parts = parts.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        """Stop the input, finish what was taken in, save the memory and empty the outputs."""
        self._parts.close()
        self._workers.check()

    def latest(self) -> Snapshot:
        return self._driver.latest()

    def wait(self, timeout: float | None = None) -> None:
        """Block for `timeout` seconds, or for ever. Raises WorkerError as soon as a thread dies."""
        self._workers.failed.wait(timeout)
        self._workers.check()

    def _start(self, parts: ExitStack) -> None:
        """Parts stop in the reverse of this order."""
        driver, workers, token = self._driver, self._workers, Secret.TOKEN.read()
        listener = parts.enter_context(listen(self._host, self._port, token=token))
        self.url = url_of(listener)
        memory = parts.enter_context(self._folder).load() if self._folder else Memory()
        schedule = ScheduleFile(driver, memory)
        schedule.load()
        self._devices.recall(memory)
        app = create_app(
            driver,
            self._devices,
            threads=self._threads,
            is_ready=self._is_ready,
            is_alive=self._is_alive,
            links=self._links,
        )
        parts.enter_context(serving(Guard(app, token=token, is_ready=self._is_ready), listener, workers))
        warm_up(self.site, driver.clock())
        for recorder in self._recorders:
            driver.taps.append(recorder.take)
            parts.enter_context(recorder.running(workers, memory))
        engine = Engine(self.site, memory)
        driver.prepare(engine)
        parts.enter_context(low_latency())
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
        self._ready.set()
        parts.callback(self._ready.clear)

    @contextmanager
    def _driving(self, engine: Engine, schedule: ScheduleFile) -> Iterator[None]:
        driver, workers, folder = self._driver, self._workers, self._folder

        def save(learned: Callable[[], Memory]) -> float:
            if folder:  # the inputs first, so that the engine has been told of all that are saved
                told = {**schedule.remember().sections, **self._devices.remember().sections}
                chores.save(folder, Memory({**told, **learned().sections}))
            return chores.SAVE_EVERY

        def drive() -> None:
            driver.run(engine)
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

    def _is_alive(self) -> bool:
        return not self._workers.failed.is_set()

    def _is_ready(self) -> bool:
        return self._ready.is_set() and self._is_alive()

    def _links(self) -> list[LinkHealth]:
        inputs = [connection.link.health for connection in self._inputs]
        inputs += [camera.link.health for camera in self._cameras]
        inputs += [part.health() for part in self._pollers] + [part.health() for part in self._recorders]
        return inputs + [link for output in self._outputs for link in output.health()]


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
