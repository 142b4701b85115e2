"""The forecast at each half hour of the local clock, for the next 24 hours."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import tzinfo
from typing import Self

import numpy as np

from crowdtwin.base.arrays import Indices, Mask
from crowdtwin.ingest.times import DAY, MINUTE, SECOND, TimeForm, microseconds, to_datetime
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.forecast.job import ForecastJob
from crowdtwin.twin.forecast.presence import PastAndSchedule
from crowdtwin.twin.site.settings.forecast import MIN_HORIZON
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.rows import numbers

HALF_HOUR = 30 * MINUTE


@dataclass(frozen=True, slots=True)
class DayRow:
    """People in a zone at `time`, with an 80% band. Each new forecast has the same times."""

    time: float | str
    zone: str
    count: float | None
    low: float | None
    high: float | None
    known: bool


@dataclass(frozen=True, eq=False)
class DayForecast:
    made: int
    zones: tuple[str, ...]
    times: Indices
    counts: Figures  # [time, zone]
    has_precedent: Mask  # [time, zone]: otherwise the forecast only carries the present count on

    @classmethod
    def of(cls, job: ForecastJob, past: PastAndSchedule) -> Self:
        """Run a job from `day_job`."""
        times = job.time + np.array([*map(microseconds, job.horizons)])
        return cls(job.time, job.facts.ids, times, job.run().occupancy, past.has_precedent(times))

    def rows(self, zones: Indices, form: TimeForm) -> Iterator[list[DayRow]]:
        """Those of each of these zones."""
        times = [form(time) for time in self.times.tolist()]
        counts = self.counts
        for zone in zones.tolist():
            figures = (numbers(values[:, zone], 1) for values in (counts.value, counts.low, counts.high))
            yield [
                DayRow(time, self.zones[zone], count, low, high, count is not None)
                for time, count, low, high in zip(times, *figures, strict=True)
            ]


def day_job(engine: Engine) -> ForecastJob:
    """Simulated people do not reach half an hour ahead, so the job has none."""
    now = engine.now
    first = next_multiple(HALF_HOUR, now + microseconds(MIN_HORIZON), engine.site.timezone)
    horizons = np.arange(first - now, DAY + 1, HALF_HOUR) / SECOND
    return replace(engine.forecast_job(horizons.tolist()), ensemble=None)


def next_multiple(step: int, time: int, timezone: tzinfo) -> int:
    """The first moment after `time` at which the local clock shows a multiple of `step`."""
    offset = to_datetime(time, timezone).utcoffset()
    return time + step - (time + microseconds(offset.total_seconds() if offset else 0)) % step
