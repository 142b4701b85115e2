"""Run forecasts and advice in the background, off the engine's thread."""

import math
import time

from crowdtwin.twin.advice.advisor import likely_overloads
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.service.runtime.driver import Driver

# Chosen values.
_FORECAST_INTERVAL = 1.0  # s, while input comes
_IDLE_FORECAST_INTERVAL = 10.0  # s
_THINNED_FORECAST_INTERVAL = 30.0  # s, while the engine is behind its input
_ADVICE_INTERVAL = 0.5  # s between looks at whether any is due
_REST_PER_WORK = 7  # forecasts take an eighth of the time at most


class ForecastScheduler:
    """Always forecasts from the newest state, and less often when a forecast is slow."""

    def __init__(self, driver: Driver, threads: int) -> None:
        self._driver = driver
        self._threads = threads
        self._inputs_seen = 0
        self._made_at = -math.inf

    def step(self) -> float:
        """Returns the seconds until the next call."""
        driver = self._driver
        began = time.monotonic()
        age = began - self._made_at
        if driver.inputs_taken == self._inputs_seen and age < _IDLE_FORECAST_INTERVAL:
            return _FORECAST_INTERVAL / 5
        if driver.shedder.load.thinning and age < _THINNED_FORECAST_INTERVAL:
            driver.shedder.skipped_forecasts += 1
            return _FORECAST_INTERVAL
        self._inputs_seen = driver.inputs_taken
        self._made_at = began
        job = driver.ask(lambda engine: engine.forecast_job(playback=True))
        driver.inbox.put(job.run(self._threads))
        took = time.monotonic() - began
        return max(_FORECAST_INTERVAL - took, _REST_PER_WORK * took)


def advise(driver: Driver, threads: int) -> float:
    """Run the advice job if one is due. It has a thread of its own. Returns the seconds to the next call."""
    began = time.monotonic()
    latest = driver.latest()
    if (latest.alerts or likely_overloads(latest.forecast)) and (job := driver.ask(Engine.advice_job)):
        driver.inbox.put(job.run(threads))
    return max(_ADVICE_INTERVAL, time.monotonic() - began)
