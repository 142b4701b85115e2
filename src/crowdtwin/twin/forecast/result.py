"""A forecast, and the rows that it is published as."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.forecast.layer_forecast import Paths, PlaybackFrame
from crowdtwin.twin.site.zone_facts import ZoneFacts
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.rows import CapacityRow, FlowRow, ForecastRow, WaitRow, cells, numbers

_DIRECTIONS: tuple[Literal["in", "out"], ...] = ("in", "out")


@dataclass(frozen=True, kw_only=True)
class Forecast:
    """The fields from `flows` on are those of `LayerForecast`."""

    time: int  # when it was made
    horizons: tuple[float, ...]  # s, ascending
    facts: ZoneFacts
    start: Numbers  # [zone]: the counts when it was made
    by_layer: Numbers  # [agents or flow model or rhythms, horizon, zone]: the guesses that were blended
    is_tried: NDArray[np.bool_]  # [horizon, zone]: earlier ones have been verified, so it may raise an alert
    occupancy: Figures  # [horizon, zone]
    peak: Figures  # [horizon, zone]: the highest count from now up to the horizon
    chance_over_by: Numbers  # [horizon, zone]: of being over capacity after now, up to the horizon
    warning_chance: Numbers  # likewise, of an excess that is imminent or lasting
    seconds_to_capacity: Numbers  # [zone]: until the best guess first passes it; NaN if it never does
    cut_off: Numbers  # [horizon, zone]: people with no open way to their destination; NaN where not known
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
        """[horizon, zone]: at the horizon."""
        return self.occupancy.chance_over(self.facts.capacity)

    def rows(self, form: TimeForm) -> Iterator[ForecastRow]:
        time, keys = form(self.time), product(self.horizons, self.zones)
        density, chance = (
            numbers(self.occupancy.value / self.facts.area, 3),
            numbers(self.chance_over_capacity),
        )
        rows = zip(
            keys,
            cells(self.occupancy),
            density,
            chance,
            numbers(self.peak.value),
            numbers(self.cut_off),
            strict=True,
        )
        for (horizon, zone), cell, *others in rows:
            yield ForecastRow(time, horizon, zone, *cell, *others)

    def capacity_rows(self, form: TimeForm) -> Iterator[CapacityRow]:
        is_over_now = self.seconds_to_capacity == 0
        chances = numbers(np.where(is_over_now, 1.0, self.chance_over_by[-1]))
        seconds = numbers(self.seconds_to_capacity, 0)
        for zone, capacity, chance, lead in zip(
            self.zones, numbers(self.facts.capacity), chances, seconds, strict=True
        ):
            if capacity is not None:
                yield CapacityRow(
                    form(self.time), zone, capacity, chance, lead, "unknown" if chance is None else "inferred"
                )

    def flow_rows(self, form: TimeForm) -> Iterator[FlowRow]:
        time = form(self.time)
        if self.flows:
            columns = zip(*(vars(flow).values() for flow in self.flows.values()), strict=True)
            keys = product(self.flows, self.horizons, _DIRECTIONS)
            for (place, horizon, direction), cell in zip(
                keys, cells(Figures(*map(np.array, columns))), strict=True
            ):
                yield FlowRow(time, horizon, place, direction, *cell)

    def wait_rows(self, form: TimeForm) -> Iterator[WaitRow]:
        time = form(self.time)
        for service, wait in self.waits.items():
            for horizon, cell in zip(self.horizons, cells(wait), strict=True):
                yield WaitRow(time, horizon, service, *cell)
