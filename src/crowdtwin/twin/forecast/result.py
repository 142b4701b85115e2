"""A forecast, and the rows that it is published as."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtr

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.forecast.layer_forecast import Paths, PlaybackFrame
from crowdtwin.twin.site.zone_facts import ZoneFacts
from crowdtwin.twin.state.figures import BAND_DEVIATIONS, Figures
from crowdtwin.twin.state.rows import CapacityRow, FlowRow, ForecastRow, WaitRow, cells, numbers

_DIRECTIONS: tuple[Literal["in", "out"], ...] = ("in", "out")
_LEAST_SPREAD = 0.3  # people


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """The fields after `occupancy` are those of `Outlook`."""

    time: int  # when it was made
    horizons: tuple[float, ...]  # s, ascending
    facts: ZoneFacts
    start: Numbers  # [zone]: the counts when it was made
    by_layer: Numbers  # [rhythms or ensemble, horizon, zone]: the guesses that were blended
    is_tried: NDArray[np.bool_]  # [horizon, zone]: earlier ones have been verified, so it may raise an alert
    occupancy: Figures  # [horizon, zone]
    flows: Mapping[str, Figures] = field(default_factory=dict)
    waits: Mapping[str, Figures] = field(default_factory=dict)
    peak_density: Figures | None = None
    time_to_clear: Figures | None = None
    paths: Paths | None = None
    playback: tuple[PlaybackFrame, ...] = ()

    @property
    def zones(self) -> tuple[str, ...]:
        return self.facts.ids

    @cached_property
    def chance_over_capacity(self) -> Numbers:
        """[horizon, zone], taking each side of the band for half of a normal distribution."""
        ahead = self.occupancy
        room = np.floor(self.facts.capacity) + 0.5 - ahead.value
        spread = np.where(room > 0, ahead.high - ahead.value, ahead.value - ahead.low) / BAND_DEVIATIONS
        chance: Numbers = ndtr(-room / np.maximum(spread, _LEAST_SPREAD))
        return chance

    @cached_property
    def seconds_to_capacity(self) -> Numbers:
        """[zone]: when the best guess first passes capacity, between two horizons by a straight line."""
        times = np.array([0, *self.horizons])
        over = np.vstack([self.start, self.occupancy.value]) - np.floor(self.facts.capacity) - 0.5
        first, zones = (over > 0).argmax(axis=0), np.arange(len(self.zones))
        before, after = over[(first - 1).clip(min=0), zones], over[first, zones]
        share = np.divide(after, after - before, out=np.zeros_like(after), where=after > before)
        seconds = times[first] - share * (times[first] - times[(first - 1).clip(min=0)])
        return np.where(after > 0, seconds, np.nan)

    def rows(self, form: TimeForm) -> Iterator[ForecastRow]:
        time, keys = form(self.time), product(self.horizons, self.zones)
        density, chance = (
            numbers(self.occupancy.value / self.facts.area, 3),
            numbers(self.chance_over_capacity),
        )
        rows = zip(keys, cells(self.occupancy), density, chance, strict=True)
        for (horizon, zone), cell, per_area, over in rows:
            yield ForecastRow(time, horizon, zone, *cell, per_area, over)

    def capacity_rows(self, form: TimeForm) -> Iterator[CapacityRow]:
        chances, seconds = (
            numbers(np.fmax.reduce(self.chance_over_capacity)),
            numbers(self.seconds_to_capacity, 0),
        )
        for zone, capacity, chance, lead in zip(
            self.zones, numbers(self.facts.capacity), chances, seconds, strict=True
        ):
            if capacity is not None:
                yield CapacityRow(
                    form(self.time), zone, capacity, chance, lead, "unknown" if chance is None else "inferred"
                )

    def flow_rows(self, form: TimeForm) -> Iterator[FlowRow]:
        time = form(self.time)
        for place, flow in self.flows.items():
            for (horizon, direction), cell in zip(
                product(self.horizons, _DIRECTIONS), cells(flow), strict=True
            ):
                yield FlowRow(time, horizon, place, direction, *cell)

    def wait_rows(self, form: TimeForm) -> Iterator[WaitRow]:
        time = form(self.time)
        for service, wait in self.waits.items():
            for horizon, cell in zip(self.horizons, cells(wait), strict=True):
                yield WaitRow(time, horizon, service, *cell)
