"""Slow work that is kept off the engine's thread."""

import math
import time

from crowdtwin.twin.service.runtime.driver import Driver

_FORECAST_EVERY = 1.0  # s, while input comes
_IDLE_FORECAST_EVERY = 10.0  # s
_THINNED_FORECAST_EVERY = 30.0  # s, while the engine is behind its input
_REST_PER_WORK = 7  # forecasts take an eighth of the time at most


class Forecasts:
    """Always forecasts from the newest state, and less often when a forecast is slow."""

    def __init__(self, driver: Driver, threads: int) -> None:
        self._driver, self._threads = driver, threads
        self._inputs_seen, self._made_at = 0, -math.inf

    def step(self) -> float:
        """Returns the seconds to rest."""
        driver, began = self._driver, time.monotonic()
        age = began - self._made_at
        if driver.inputs_taken == self._inputs_seen and age < _IDLE_FORECAST_EVERY:
            return _FORECAST_EVERY / 5
        if driver.governor.load.thinning and age < _THINNED_FORECAST_EVERY:
            driver.governor.skipped_forecasts += 1
            return _FORECAST_EVERY
        self._inputs_seen, self._made_at = driver.inputs_taken, began
        job = driver.ask(lambda engine: engine.forecast_job(glimpses=True))
        driver.inbox.put(job.run(self._threads))
        took = time.monotonic() - began
        return max(_FORECAST_EVERY - took, _REST_PER_WORK * took)
