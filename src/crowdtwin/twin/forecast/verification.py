"""Verify each forecast when its time comes, and from the errors calibrate the bands and choose the blend.

Band calibration is adaptive conformal inference (Gibbs and Candès, 2021), for each horizon and zone:

    log scale += gain * (0.8 - inside)

where `inside` is 1 if the count fell within the published band and 0 if not. A miss widens the band four
times as much as a hit narrows it, so it settles where four in five are inside.

It also sums the absolute error of each candidate blend, from which `blending` chooses.
"""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.state import StateDict
from crowdtwin.ingest.times import NEVER, TimeForm, microseconds
from crowdtwin.twin.forecast.blending import CANDIDATES, candidate_errors
from crowdtwin.twin.forecast.job import Corrections
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.state.figures import BAND, Basis, Figures
from crowdtwin.twin.state.rows import BasisName, SkillRow

_VERIFIED, _ERROR, _PERSISTENCE, _INSIDE, _MEASURED, _LOG_SCALE, _BLEND_TIME, _BLEND_ERRORS = range(8)

# All chosen.
_RECENT = 5000  # forecasts that each mean is taken over
_PENDING = 1000  # for each horizon: forecasts closer together than that allows are all but the same
_HORIZONS = 64  # that are remembered
_TRIED_AFTER = 3  # verified forecasts
_BLEND_MEMORY = 500.0  # horizons' worth of time over which blends are compared
_BAND_GAIN = 0.03  # of the log scale, for each miss
_FIRST_GAIN = 0.5  # it falls with age, so that a young twin calibrates its bands within a few forecasts
_SCALES = (np.log(0.4), np.log(5.0))


class _Pending(NamedTuple):
    due: int
    spacing: float  # since the one before, in horizons, up to 1
    figures: Numbers  # [start, value, low, high, then `Forecast.by_layer`; zone]


@dataclass(frozen=True)
class Skill:
    """Running means of the errors, as [horizon, quantity, zone]."""

    time: int
    horizons: tuple[float, ...]
    zones: tuple[str, ...]
    table: Numbers

    def rows(self, form: TimeForm) -> Iterator[SkillRow]:
        time = form(self.time)
        for horizon, table in zip(self.horizons, self.table, strict=True):
            for zone, row in zip(self.zones, table.T.round(3).tolist(), strict=True):
                if row[_VERIFIED]:
                    means = row[_ERROR], row[_PERSISTENCE], row[_INSIDE]
                    basis: BasisName = "measured" if row[_MEASURED] >= 0.5 else "inferred"
                    yield SkillRow(time, horizon, zone, int(row[_VERIFIED]), *means, basis)


class _Record:
    """One horizon's forecasts."""

    def __init__(self, zones: int) -> None:
        self.pending: deque[_Pending] = deque()
        self.table = np.zeros((_BLEND_ERRORS + len(CANDIDATES), zones))
        self.last_made = -NEVER

    def verify(self, forecast: _Pending, truth: Figures) -> None:
        start, value, low, high = forecast.figures[:4]
        known = np.flatnonzero(np.isfinite(start + value + truth.value))
        # Bands are published to two decimals.
        inside = (low - 0.005 <= truth.value) & (truth.value <= high + 0.005)
        scores = np.array(
            [abs(value - truth.value), abs(start - truth.value), inside, truth.basis == Basis.MEASURED]
        )
        self.table[_VERIFIED, known] += 1
        means = self.table[_ERROR:_LOG_SCALE]
        means[:, known] += (scores - means)[:, known] / np.minimum(self.table[_VERIFIED, known], _RECENT)

        self._calibrate_band(forecast, truth, known, inside)
        self._score_blends(forecast, truth)

    def _calibrate_band(
        self, forecast: _Pending, truth: Figures, known: NDArray[np.intp], inside: NDArray[np.bool_]
    ) -> None:
        value = forecast.figures[1]
        # An empty zone forecast as empty says nothing of the band. Overlapping forecasts share one error.
        informative = known[np.maximum(value, truth.value)[known] >= 0.5]
        age = 1 + self.table[_VERIFIED, informative] * forecast.spacing  # in horizons
        gain = np.maximum(
            _BAND_GAIN * min(10 * forecast.spacing, 1), _FIRST_GAIN * forecast.spacing / age**0.5
        )
        step = gain * (BAND[1] - BAND[0] - inside[informative])
        self.table[_LOG_SCALE, informative] = np.clip(self.table[_LOG_SCALE, informative] + step, *_SCALES)

    def _score_blends(self, forecast: _Pending, truth: Figures) -> None:
        guesses = forecast.figures[4:]
        compared = (np.isfinite(guesses).sum(axis=0) > 1) & np.isfinite(truth.value)
        self.table[_BLEND_TIME:, compared] *= 1 - forecast.spacing / _BLEND_MEMORY
        self.table[_BLEND_TIME, compared] += forecast.spacing
        errors = candidate_errors(guesses[:, compared], truth.value[compared])
        self.table[_BLEND_ERRORS:, compared] += forecast.spacing * errors


class Verification:
    def __init__(self, zones: tuple[str, ...], memory: StateDict) -> None:
        self._zones = zones
        self.next_due = NEVER
        self._records: dict[float, _Record] = {}
        if "horizons" in memory:
            _, here, there = np.intersect1d(np.array(zones, str), memory["zones"], return_indices=True)
            for horizon, table in zip(memory["horizons"], memory["tables"], strict=True):
                self._record(float(horizon)).table[:, here] = table[:, there]

    def expect(self, forecast: Forecast, now: int) -> None:
        ahead = forecast.occupancy
        for index, horizon in enumerate(forecast.horizons):
            record = self._record(horizon)
            span = microseconds(horizon)
            spacing = min((forecast.time - record.last_made) / span, 1)
            if forecast.time + span > now and spacing >= 1 / _PENDING:
                guess = ahead.value[index], ahead.low[index], ahead.high[index]
                figures = np.array([forecast.start, *guess, *forecast.by_layer[:, index]])
                record.pending.append(_Pending(forecast.time + span, spacing, figures))
                record.last_made = forecast.time
                self.next_due = min(self.next_due, forecast.time + span)

    def verify(self, now: int, truth: Figures) -> None:
        for record in self._records.values():
            while record.pending and record.pending[0].due <= now:
                record.verify(record.pending.popleft(), truth)
        self.next_due = min((r.pending[0].due for r in self._records.values() if r.pending), default=NEVER)

    def corrections(self, horizons: tuple[float, ...]) -> Corrections:
        records = [self._records.get(horizon) or _Record(len(self._zones)) for horizon in horizons]
        tables = np.array([record.table for record in records])
        return Corrections(
            blend_errors=tables[:, _BLEND_ERRORS:],
            blend_samples=tables[:, _BLEND_TIME],
            band_scale=np.exp(tables[:, _LOG_SCALE]),
            is_tried=tables[:, _VERIFIED] >= _TRIED_AFTER,
        )

    def skill(self, now: int) -> Skill:
        horizons = tuple(sorted(self._records))
        return Skill(
            now, horizons, self._zones, np.array([self._records[horizon].table for horizon in horizons])
        )

    def state_dict(self) -> StateDict:
        records = self._records.values()
        return {
            "zones": np.array(self._zones, str),
            "horizons": np.array(list(self._records)),
            "tables": np.array([record.table for record in records]),
        }

    def _record(self, horizon: float) -> _Record:
        """The horizon's record, which becomes the last to be dropped."""
        record = self._records.pop(horizon) if horizon in self._records else _Record(len(self._zones))
        self._records[horizon] = record
        if len(self._records) > _HORIZONS:
            del self._records[next(iter(self._records))]
        return record
