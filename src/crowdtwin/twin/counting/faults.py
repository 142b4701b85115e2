"""Counters and level sensors that are silent, stuck, or at odds with the others."""

from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.state import StateDict, Stored
from crowdtwin.ingest.observations import Numbers
from crowdtwin.ingest.times import HOUR, NEVER
from crowdtwin.twin.counting.census import Census
from crowdtwin.twin.counting.graph import Graph
from crowdtwin.twin.counting.sensors import Sensor

_MISSED = np.array([80.0, 200.0])  # people not counted, going by the neighbours and by the usual
_HABIT_MARGIN = 2.0  # on the most that a way has missed and then counted again
_HABIT_KEPT = 0.98  # each day
_SETTLED = 72 * HOUR  # of watching a counter, before its habits are known
_STUCK = (8, 4 * HOUR)  # readings, and time, without a change
_GARBLED_FOR = HOUR
_GAINS = (0.67, 1.5)  # beyond these a counter is broken, not biased

_SILENT = "has been silent for longer than it usually is: check its power and its connection"
_FROZEN = "has repeated the same reading for hours: restart it"
_GARBLED = "has sent a count that no door could pass, which was left out: check it"
_IDLE = (
    "counts nobody going {} while the doors beside it are busy: check that it is not blocked",
    "has counted nobody going {} for far longer than usual: check that it is not stuck",
)
_SKEWED = "counts far too {} people going {}, against the other counts: check its position"


class Faults(Stored):
    ROWS: ClassVar = {"missed": "missed", "habit": "habit", "idle": "idle"}

    def __init__(self, graph: Graph, census: Census, memory: StateDict) -> None:
        self.ids, self._graph, self._census = graph.ways, graph, census
        self.missed, self.habit = np.zeros((2, len(graph.ways), 2))  # [way, by neighbours or by the usual]
        self.idle = np.zeros((len(graph.ways), 2), bool)
        self.load_state(memory)
        self._counted = np.zeros(len(graph.ways))  # since the last slot ended
        self._name_causes()
        self.found: tuple[tuple[str, str], ...] = ()
        self.next_due = NEVER

    def counted(self, door: int, people: tuple[float, float]) -> None:
        self._counted[2 * door : 2 * door + 2] += people

    def step(self, time: int, usual: Numbers, in_use: NDArray[np.bool_]) -> None:
        """End a slot, in which `usual` people [way] were expected on the ways `in_use`."""
        census, limit = self._census, np.maximum(_MISSED, _HABIT_MARGIN * self.habit)
        settled = np.repeat([time - counter.pulse.first > _SETTLED for counter in census.counters], 2)
        moved = self._counted > 0
        # An outage raises the habit only a little.
        survived = np.where(settled[:, None], np.minimum(self.missed, limit * 0.6), self.missed)
        self.habit[moved] = np.maximum(self.habit, survived)[moved]
        # A few people at a side door say little of the main one.
        share = np.minimum(census.traffic / (self._graph.beside @ census.traffic + 1), 1)
        beside = share * (self._graph.beside @ self._counted)
        expected = np.column_stack([beside, np.nan_to_num(usual) * np.repeat(census.clocked, 2)])
        self.missed = (self.missed + expected * in_use[:, None]) * ~moved[:, None]
        self.missed[:, 0] *= np.repeat(
            ~(moved[::2] | moved[1::2]), 2
        )  # a door may serve one way only for a while
        self._counted[:] = 0
        self.idle = (self.missed > limit) & (settled & in_use)[:, None]
        self._name_causes()

    def _name_causes(self) -> None:
        """By door."""
        idle, gain = np.argwhere(self.idle)[::-1].tolist(), self._census.bias.gain
        self._idle = {way // 2: _IDLE[by].format(_direction(way)) for way, by in idle}
        self._skewed = {
            way // 2: _SKEWED.format("few" if gain[way] > 1 else "many", _direction(way))
            for way in np.flatnonzero((gain < _GAINS[0]) | (gain > _GAINS[1])).tolist()
        }

    def age_a_day(self) -> None:
        self.habit *= _HABIT_KEPT

    def review(self, now: int) -> None:
        """Bring `found` up to date, and tell the census which sensors not to trust."""
        graph, census = self._graph, self._census
        doors = [
            _own_fault(counter, now) or self._door_fault(door, now)
            for door, counter in enumerate(census.counters)
        ]
        zones = [_own_fault(gauge, now) for gauge in census.gauges]
        suspects = [cause is not None for cause in doors], [cause == _FROZEN for cause in zones]
        if suspects != (census.suspect_doors.tolist(), census.suspect_zones.tolist()):
            census.distrust(np.array(suspects[0], bool), np.array(suspects[1], bool))
        causes = [*(cause or self._skewed.get(door) for door, cause in enumerate(doors)), *zones]
        self.found = tuple(
            (name, f"The counter {'at' if index < len(doors) else 'in'} {name} {cause}.")
            for index, (name, cause) in enumerate(zip(graph.doors + graph.zones, causes, strict=True))
            if cause
        )
        due = [sensor.pulse.fails_at for sensor in (*census.counters, *census.gauges)]
        due += [counter.garbled_at + _GARBLED_FOR for counter in census.counters]
        self.next_due = min((time for time in due if time > now), default=NEVER)

    def _door_fault(self, door: int, now: int) -> str | None:
        garbled = now < self._census.counters[door].garbled_at + _GARBLED_FOR
        return _GARBLED if garbled else self._idle.get(door)


def _own_fault(sensor: Sensor, now: int) -> str | None:
    if now >= sensor.pulse.fails_at:
        return _SILENT
    return _FROZEN if sensor.is_steady(*_STUCK) else None


def _direction(way: int) -> str:
    return "out" if way % 2 else "in"
