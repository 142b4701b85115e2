"""One site's running twin: its engine, inputs, outputs and API."""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.actions import log_action
from crowdtwin.twin.service.http.app import create_app
from crowdtwin.twin.service.influx.output import InfluxOutput
from crowdtwin.twin.service.inputs.cameras import live_cameras
from crowdtwin.twin.service.inputs.devices import Devices
from crowdtwin.twin.service.inputs.gtfs import TimetableFollower, cancel_other_feeds
from crowdtwin.twin.service.inputs.polling import Poller
from crowdtwin.twin.service.inputs.schedule import ScheduleFile
from crowdtwin.twin.service.mqtt.actions import action_connection
from crowdtwin.twin.service.mqtt.connection import MqttConnection, SubscriptionLog
from crowdtwin.twin.service.mqtt.publisher import Publisher
from crowdtwin.twin.service.mqtt.sensors import sensor_connection
from crowdtwin.twin.service.outlook.runner import Outlook
from crowdtwin.twin.service.outputs.outbox import Output
from crowdtwin.twin.service.outputs.recorder import KEPT_DAYS, Recorder
from crowdtwin.twin.service.outputs.routes.dispatcher import RouteDispatcher
from crowdtwin.twin.service.outputs.webhook import Webhook
from crowdtwin.twin.service.public.feed import PublicFeed
from crowdtwin.twin.service.runtime import forecast_scheduler
from crowdtwin.twin.service.runtime.checkpointer import Checkpointer
from crowdtwin.twin.service.runtime.clock import WallClock
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.runtime.pipeline import InputPipeline
from crowdtwin.twin.service.runtime.tuning import trim_heap
from crowdtwin.twin.service.runtime.warmup import warm_up
from crowdtwin.twin.service.status import SiteStatus, status_of
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.utilisation.weekly import WeeklyReports
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.renaming import Renaming
from crowdtwin.twin.state.rewrite import set_back
from crowdtwin.twin.state.situation import ExpectSensors

log = logging.getLogger(__name__)

_BROKER_TIMEOUT = 0.3  # s that the start waits for a broker which neither answers nor refuses; chosen


@dataclass(frozen=True, kw_only=True)
class SiteOptions:
    """The service's options that apply to each of its sites."""

    state: Path
    record: Path | None = None
    record_days: int = KEPT_DAYS
    threads: int = 1


class LiveSite:
    """Runs once. The constructor starts nothing, and raises InputError for a missing secret or extra."""

    def __init__(
        self,
        site: Site,
        options: SiteOptions,
        workers: Workers,
        clock: WallClock,
        *,
        reload: Callable[[Renaming], None],
        status: Callable[[], SiteStatus],
    ) -> None:
        self.site = site
        self._threads = options.threads
        record = options.record
        self._store = Store(options.state, site)
        self.workers = workers
        self._driver = Driver(site, clock)
        self._pipeline = InputPipeline(self._driver, self._store)
        self._devices = Devices(self._driver)
        self._subscriptions = SubscriptionLog(self._store)
        self._inputs = _inputs(self._pipeline, self.workers, self._devices, self._subscriptions)
        self._cameras = live_cameras(self._driver, self.workers)
        self._pollers = [Poller(device, self._driver, self.workers) for device in site.settings.polled]
        self._timetables = [TimetableFollower(feed, self._driver, workers) for feed in site.settings.gtfs]
        self._recorders = [Recorder(record, site, options.record_days)] if record else []
        self._outlook = Outlook(self._driver)
        public = site.settings.public
        self._public = PublicFeed(site, public, clock(), np.random.default_rng()) if public else None
        self._outputs = _outputs(self._driver, self._store, self.workers, self._outlook)
        self.routes = RouteDispatcher(site, self._store, workers, clock, self._driver.latest_if_any)
        if site.settings.routes:
            self._outputs.append(self.routes)
        self._checkpointer = Checkpointer(self._pipeline, self._store, self._outputs, workers)
        self._driver.listeners.append(self._checkpointer.announce)
        self.app = create_app(
            self._pipeline,
            self._store,
            self._devices,
            cameras=self._cameras,
            threads=self._threads,
            workers=workers,
            status=status,
            reload=reload,
            routes=self.routes,
            tables=self._outlook.tables,
            public=self._public,
        )

    def warm_up(self) -> None:
        warm_up(self.site, self._driver.clock())

    @contextmanager
    def running(self) -> Iterator[None]:
        """On leaving, stop the input, finish what was taken in, save the memory and empty the outputs."""
        with ExitStack() as stack:
            self._start(stack)
            yield

    def log_reload(self, before: Site, *, via: str) -> None:
        """Log which keys of the site file have changed, and whether the plan has."""
        changed = [
            key for key, value in vars(self.site.settings).items() if value != getattr(before.settings, key)
        ]
        if self.site.drawing != before.drawing and "plan" not in changed:
            changed.append("plan")
        log_action(self._pipeline, "reload", {"changed": changed}, by=via, via=via)

    def latest(self) -> Snapshot:
        return self._driver.latest()

    def status(self) -> SiteStatus:
        links = [one.link.health for one in self._inputs] + [one.link.health for one in self._cameras]
        links += [one.health() for one in self._pollers] + [one.health() for one in self._recorders]
        links += [link for timetable in self._timetables for link in timetable.health()]
        links += [link for output in self._outputs for link in output.health()]
        links.append(self._store.writer.health())
        return status_of(self._driver, self.workers, links)

    def _start(self, stack: ExitStack) -> None:
        """Start each part on `stack`, which stops them in reverse order."""
        driver = self._driver
        workers = self.workers
        memory = stack.enter_context(self._store.opened(workers))
        self._store.drop_unused_spools()
        memory = self._align_with_clock(memory)
        schedule = ScheduleFile(driver, memory)
        schedule.load()
        self._pipeline.receipts.load_state(memory)
        self._subscriptions.load_state(memory)
        self._checkpointer.state_dicts += [driver.clock.state_dict, schedule.state_dict]
        for recorder in self._recorders:
            driver.taps.append(workers.bulkhead("recording input").guard(recorder.take))
            stack.enter_context(recorder.running(workers, memory))
        engine = Engine(self.site, memory, keeps_usage=True)
        engine.sensors.listeners.append(self._pipeline.note_outcome)
        driver.prepare(engine)
        if self._devices.sources or self._cameras or self._pollers:
            driver.inbox.put(ExpectSensors(received=driver.clock()))
        for output in self._outputs:
            stack.enter_context(output.running())
        stack.enter_context(self._checkpointer.driving(engine))
        stack.enter_context(workers.repeating("trimming", trim_heap))
        stack.enter_context(workers.repeating("schedule", schedule.step))
        stack.enter_context(
            workers.repeating("forecast", forecast_scheduler.ForecastScheduler(driver, self._threads).step)
        )
        stack.enter_context(
            workers.repeating("advice", lambda: forecast_scheduler.advise(driver, self._threads))
        )
        stack.enter_context(self._outlook.running(workers))
        if public := self._public:
            stack.enter_context(workers.repeating("public page", lambda: public.follow(self._outlook)))
        weekly = WeeklyReports(self.site, self._store, self.routes, driver.clock)
        if weekly.reports:
            stack.enter_context(workers.repeating("weekly report", weekly.step))
        for connection in self._inputs:
            stack.enter_context(connection.running())
            connection.tried.wait(_BROKER_TIMEOUT)
        if self._devices.sources:
            stack.enter_context(
                workers.repeating("sources", lambda: self._devices.check_link(self._has_broker))
            )
        for camera in self._cameras:
            stack.enter_context(camera.running())
        for poller in self._pollers:
            stack.enter_context(poller.running())
        cancel_other_feeds(driver, self.site.settings.gtfs)
        for timetable in self._timetables:
            stack.enter_context(timetable.running())

    def _align_with_clock(self, memory: Memory) -> Memory:
        """Start the clock. A memory from its future is set back, or newer counts would pass for stale."""
        # After a crash, the counts in the journal are later than the last checkpoint.
        stopped = max(int(memory.section(name).get("time", 0)) for name in ("clock", "zones"))
        now = self._driver.clock.resume(stopped)
        if now < stopped:
            log.warning(
                "%s: the clock was %.0f s ahead, which is made good", self.site.name, (stopped - now) / SECOND
            )
            memory = set_back(memory, stopped, now)
            self._store.save(memory)
        return memory

    def _has_broker(self) -> bool:
        return all(connection.is_connected() for connection in self._inputs[:1])


def _inputs(
    pipeline: InputPipeline, workers: Workers, devices: Devices, session: SubscriptionLog
) -> list[MqttConnection]:
    if not (mqtt := pipeline.driver.site.settings.mqtt):
        return []
    return [
        sensor_connection(mqtt, pipeline, workers, devices, session),
        action_connection(mqtt, pipeline, workers),
    ]


def _outputs(driver: Driver, store: Store, workers: Workers, outlook: Outlook) -> list[Output]:
    settings = driver.site.settings
    outputs: list[Output] = []
    if settings.mqtt:
        outputs.append(Publisher(settings.mqtt, driver, store, workers, outlook))
    if settings.influxdb:
        outputs.append(InfluxOutput(settings.influxdb, driver, store, workers, outlook))
    if settings.webhook:
        outputs.append(Webhook(settings.webhook, driver.site, store, workers))
    return outputs
