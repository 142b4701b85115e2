"""The forecast for the next 24 hours, which is made only while someone asks for it."""

import threading
from dataclasses import replace

from crowdtwin.ingest.times import MINUTE
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.service.runtime.driver import Driver

_HORIZONS = tuple(1800.0 * step for step in range(1, 49))  # s
_FRESH_FOR = MINUTE


class DayAhead:
    """Any number of callers share one forecast, which is made on the thread of the first."""

    def __init__(self, driver: Driver) -> None:
        self._driver, self._turn = driver, threading.Lock()
        self._made: Forecast | None = None

    def forecast(self) -> Forecast:
        with self._turn:
            if self._made is None or self._driver.latest().time >= self._made.time + _FRESH_FOR:
                job = self._driver.ask(lambda engine: engine.forecast_job(_HORIZONS))
                # Simulated people say nothing of half an hour ahead, so the rhythms alone are asked.
                self._made = replace(job, ensemble=None).run()
            return self._made
