"""Keep presence and the day's forecast up to date, on threads of their own."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from crowdtwin.ingest.times import MINUTE, SECOND, TimeForm
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.forecast.presence import PresenceModel
from crowdtwin.twin.service.outlook.day import DayForecast, day_job
from crowdtwin.twin.service.outlook.presence import Presence, PresenceRow, PresenceSwitch
from crowdtwin.twin.service.outputs.tables import TABLES, PublishedTable
from crowdtwin.twin.service.runtime.driver import Driver
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.state.situation import Situation

# All chosen.
_INTERVAL = 1.0  # s between updates of presence, and between looks at whether the rest is due
_RENEW_AFTER = 5 * MINUTE
_STALE_AFTER = 15 * MINUTE  # of a model or a day's forecast that could not be renewed
_SILENT_AFTER = 30 * SECOND  # of a snapshot or of presence, when the thread that makes it is stuck
_REST_PER_WORK = 19  # renewals take a twentieth of the time at most


class Outlook:
    """What is not up to date is unknown. Any thread may read it."""

    def __init__(self, driver: Driver) -> None:
        site = driver.site
        settings = site.settings
        control = settings.building_control
        self.zones = np.flatnonzero([*map(control.covers, site.zone_ids)])  # of building control
        self.windows = control.windows
        self.tables = (*TABLES, PublishedTable("presence", PresenceRow, self.presence_rows))
        self._driver = driver
        self._needs_day = bool(settings.public or (len(self.zones) and (settings.mqtt or settings.influxdb)))
        self._switch = PresenceSwitch(site)
        self._model: PresenceModel | None = None
        self._presence: Presence | None = None
        self._day: DayForecast | None = None
        self._renewed_at = 0
        self._situation: Situation | None = None  # at that time
        self._was_known = np.zeros(len(site.zones), bool)  # likewise

    @contextmanager
    def running(self, workers: Workers) -> Iterator[None]:
        with workers.repeating("outlook", self._renew), workers.repeating("presence", self._update_presence):
            yield

    def snapshot(self) -> Snapshot | None:
        """The latest, unless the engine is stuck."""
        latest = self._driver.latest()
        return latest if self._driver.clock() < latest.time + _SILENT_AFTER else None

    def day(self) -> DayForecast | None:
        day = self._day
        return day if day and self._driver.clock() < day.made + _STALE_AFTER else None

    def presence_rows(self, snapshot: Snapshot, form: TimeForm) -> Iterator[PresenceRow]:
        presence = self._presence
        if presence is None or self._driver.clock() >= presence.time + _SILENT_AFTER:
            unknown = np.full((len(self.windows), len(snapshot.zones)), np.nan)
            presence = Presence(snapshot.time, self.windows, unknown, np.zeros(unknown.shape, bool))
        return presence.rows(snapshot.zones, self.zones, form)

    def _update_presence(self) -> float:
        snapshot = self._driver.latest()
        if self._model and snapshot.time < self._renewed_at + _STALE_AFTER:
            self._presence = self._switch.update(snapshot, self._model)
        return _INTERVAL

    def _renew(self) -> float:
        """Early when the schedule, the mode or a door has changed, or a zone's count has become known."""
        began = time.monotonic()
        snapshot = self._driver.latest()
        is_known = np.isfinite(snapshot.occupancy.value)
        has_changed = snapshot.situation is not self._situation or (is_known & ~self._was_known).any()
        is_due = has_changed or snapshot.time >= self._renewed_at + _RENEW_AFTER
        if not (is_due and (len(self.zones) or self._needs_day)):
            return _INTERVAL
        past = self._driver.ask(Engine.past_and_schedule)
        self._model = past.presence_model(self.windows, self._switch.wholes)
        if self._needs_day:
            self._day = DayForecast.of(self._driver.ask(day_job), past)
        self._renewed_at = snapshot.time
        self._situation = snapshot.situation
        self._was_known = is_known
        return min(max(_INTERVAL, _REST_PER_WORK * (time.monotonic() - began)), _RENEW_AFTER / SECOND)
