"""Run the flow model from the present state, under any controls."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from math import ceil
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.twin.forecast.flow.controls import Control, Diversion, DoorControl, EntryControl, ExtraArrivals
from crowdtwin.twin.forecast.flow.network import NONE, Cohorts, Demand, Network
from crowdtwin.twin.forecast.flow.propagation import UNLIMITED, Graph, Inputs, discretise_stays, propagate
from crowdtwin.twin.forecast.flow.routing import StageRoutes, find_routes

_STEPS = 180  # of a run by default: 5 s for a quarter of an hour; chosen
_SHORTEST_STEP = 2.5  # s; chosen


class Member(NamedTuple):
    """One case of what is not known, as quantiles between 0 and 1."""

    demand: float
    capacity: float
    lateness: Numbers  # [entry]
    load: Numbers  # [entry]


@dataclass(frozen=True, kw_only=True)
class Trajectory:
    """One run. Arrays are in people, and their first axis is `times`."""

    network: Network
    times: Numbers  # s from now, evenly spaced from 0
    regions: Numbers  # [time, region]
    outside: Numbers  # [time]: waiting to come in
    cut_off: Numbers  # [time, region]: with no open way to their destination
    passed: Numbers  # [time, link]: since now
    queued: Numbers  # [time, link]; waiting for a schedule entry is not queueing
    turned_away: float  # by diversions, in all

    @cached_property
    def zones(self) -> Numbers:
        """[time, zone]"""
        counts: Numbers = (self.network.zones @ self.regions.T).T
        return counts

    @property
    def delay(self) -> float:
        """Person-seconds spent in queues, inside and outside."""
        return float(np.trapezoid(self.queued.sum(axis=1), self.times))

    @property
    def people(self) -> Numbers:
        """[time]: on the site, or waiting to come in."""
        return np.asarray(self.regions.sum(axis=1) + self.outside)

    def at(self, values: Numbers, seconds: Sequence[float] | Numbers) -> Numbers:
        """Interpolate one of this run's [time, column] arrays to [second, column]."""
        position = np.asarray(seconds) / self.times[1]
        before = position.astype(np.intp).clip(max=len(self.times) - 2)
        weight = (position - before)[:, None]
        between: Numbers = (1 - weight) * values[before] + weight * values[before + 1]
        return between


class FlowModel:
    """A network, its people and its demand, prepared for many runs. It changes none of them."""

    def __init__(
        self, network: Network, present: Cohorts, demand: Demand, duration: float, step: float | None = None
    ) -> None:
        """Prepare runs of `duration` seconds, in steps of `step` seconds."""
        self.network = network
        self.demand = demand
        step = step or max(duration / _STEPS, _SHORTEST_STEP)
        steps = max(ceil(duration / step - 1e-9), 1)
        self.times: Numbers = np.arange(steps + 1, dtype=np.float64) * step
        stages = network.stages
        moves = network.moves
        stay, longest, due = discretise_stays(
            stages.survival, present.stage, present.age, present.people, self.times
        )
        self._graph = Graph(
            step=float(step),
            storage=np.append(network.storage, np.inf).clip(max=UNLIMITED),
            region=stages.region,
            held_row=np.where(stages.is_held, stages.is_held.cumsum() - 1, NONE),
            stay=stay,
            longest_stay=longest,
            present=np.bincount(present.stage, present.people, len(stages.region)).astype(float),
            due=due,
            first_move=network.first_move,
            link=moves.link,
            next_stage=moves.next_stage,
            group=moves.group,
        )
        entrances = np.flatnonzero(network.entrance != NONE)
        self._sources = np.unique(
            np.concatenate([entrances, demand.stages, *(entry.stages for entry in demand.entries)])
        )
        self._usual = np.zeros((len(self._sources), steps + 1))
        for row, arrived in zip(self._sources.searchsorted(demand.stages), demand.arrived, strict=True):
            self._usual[row] = np.interp(self.times, demand.times, arrived)
        self._error = np.interp(self.times, demand.times, demand.error)
        self._hazard = np.zeros((stages.is_held.sum(), steps + 1))
        for row, hazard in enumerate(() if demand.hazard is None else demand.hazard):
            self._hazard[row] = np.interp(self.times, demand.times, hazard)
        starts = demand.splits.starts if demand.splits else np.zeros(1)
        self._split = starts.searchsorted(self.times[:-1] + step / 2, side="right") - 1  # [step]
        self._routes: dict[tuple[int, bytes], StageRoutes] = {}
        halves = np.full(len(demand.entries), 0.5)
        self._median = Member(0.5, 0.5, halves, halves)

    def run(self, controls: Sequence[Control] = (), member: Member | None = None) -> Trajectory:
        """Run under `controls`, by default with the median of everything that is not known.

        Controls of doors and entries that the network lacks have no effect.
        """
        member = member or self._median
        links = self.network.links
        arrivals, release = self._demand(controls, member)
        turned_away = self._redirect(controls, arrivals)
        capacity = links.capacity * np.exp(ndtri(member.capacity) * links.capacity_error)
        controlled, rates = self._rates(controls, capacity)
        period, routes = self._periods(controlled, rates > 0)
        inputs = Inputs(
            sources=self._sources,
            arrivals=arrivals,
            release=release,
            capacity=(np.append(capacity, np.inf) * self._graph.step).clip(max=UNLIMITED),
            controlled=controlled,
            limit=(rates * self._graph.step).clip(max=UNLIMITED),
            period=period,
            share=np.array([one.share for one in routes]),
            is_usable=np.array([one.is_usable for one in routes]),
            is_cut_off=np.array([one.is_cut_off for one in routes]),
        )
        counts, cut_off, passed, queued = propagate(self._graph, inputs)
        return Trajectory(
            network=self.network,
            times=self.times,
            regions=counts[:, :-1].clip(min=0),
            outside=counts[:, -1].clip(min=0),
            cut_off=cut_off[:, :-1].clip(min=0),
            passed=passed[:, :-1],
            queued=queued[:, :-1],
            turned_away=turned_away,
        )

    def _demand(self, controls: Sequence[Control], member: Member) -> tuple[Numbers, Numbers]:
        """`Inputs.arrivals` and `Inputs.release`."""
        arrived = np.maximum.accumulate(self._usual * np.exp(ndtri(member.demand) * self._error), axis=1)
        hazard = self._hazard.copy()
        changes = {control.entry: control for control in controls if isinstance(control, EntryControl)}
        for entry, late, load in zip(self.demand.entries, member.lateness, member.load, strict=True):
            change = changes.get(entry.entry)
            if change and change.cancelled:
                continue
            start = entry.start + entry.lateness[int(late * len(entry.lateness))]
            offsets = self.times - start - (change.delay if change else 0)
            share = np.interp(offsets, entry.offsets, entry.arrived) * np.exp(
                ndtri(load) * entry.people_error
            )
            arrived[self._sources.searchsorted(entry.stages)] += entry.people[:, None] * share
            hazard[self._graph.held_row[entry.releases]] += np.interp(offsets, entry.offsets, entry.hazard)
        return np.diff(arrived), -np.expm1(-np.diff(hazard))

    def _redirect(self, controls: Sequence[Control], arrivals: Numbers) -> float:
        """Add extra arrivals and apply diversions, in place. Returns the people who are turned away."""
        for extra in controls:
            if isinstance(extra, ExtraArrivals) and len(rows := self._rows_at(extra.door)):
                mix = arrivals[rows].sum(axis=1) + 1e-9
                rate = extra.people / extra.duration
                arrivals[rows] += np.outer(mix / mix.sum(), rate * self._graph.step * self._active(extra))
        turned_away = 0.0
        destination = self.network.stages.destination[self._sources]
        for diversion in controls:
            if not isinstance(diversion, Diversion):
                continue
            others = self._rows_at(diversion.to or "")
            for row in self._rows_at(diversion.door):
                diverted = arrivals[row] * diversion.share * self._active(diversion)
                alike = others[destination[others] == destination[row]]
                if diversion.to is None:
                    arrivals[row] -= diverted
                    turned_away += diverted.sum()
                elif len(alike):
                    arrivals[row] -= diverted
                    arrivals[alike[0]] += diverted
        return turned_away

    def _rows_at(self, door: str) -> Indices:
        """The rows of the arrivals that come in by a door."""
        links = self.network.links.by_door.get(door, ())
        return np.flatnonzero(np.isin(self.network.entrance[self._sources], links))

    def _active(self, control: DoorControl | Diversion | ExtraArrivals) -> Numbers:
        """[step]: the share of each step for which a control holds."""
        return np.diff(self.times.clip(control.start, control.start + control.duration)) / self._graph.step

    def _rates(self, controls: Sequence[Control], capacity: Numbers) -> tuple[Indices, Numbers]:
        """The controlled links, and the people a second that each may pass in each step."""
        links = self.network.links
        rates: dict[int, Numbers] = {}
        for control in controls:
            if not isinstance(control, DoorControl) or control.door not in links.by_door:
                continue
            is_active = self._active(control) >= 0.5
            for direction, way in zip(("in", "out"), links.ways(control.door), strict=True):
                if control.direction not in (direction, "both"):
                    continue
                widths = capacity[way].clip(1e-9, 1e9)
                for link, part in zip(way.tolist(), widths / widths.sum(), strict=True):
                    rate = control.rate * part
                    row = rates.setdefault(link, np.full(len(is_active), capacity[link]))
                    row[is_active] = rate if control.sets_capacity else min(rate, capacity[link])
        rows = np.array(list(rates.values())).reshape(len(rates), len(self.times) - 1)
        return np.array(list(rates), np.intp), rows

    def _periods(self, controlled: Indices, is_open: Mask) -> tuple[Indices, list[StageRoutes]]:
        """Number the spans of steps with the same open links and splits, and find the routes of each."""
        is_first = np.append(
            True, (is_open[:, 1:] != is_open[:, :-1]).any(axis=0) | (np.diff(self._split) > 0)
        )
        splits = self.demand.splits
        routes = []
        for step in np.flatnonzero(is_first):
            closed = np.sort(controlled[~is_open[:, step]])
            key = (int(self._split[step]), closed.tobytes())
            if key not in self._routes:
                passable = np.ones(len(self.network.links.door), bool)
                passable[closed] = False
                self._routes[key] = find_routes(
                    self.network, passable, splits.share[key[0]] if splits else None
                )
            routes.append(self._routes[key])
        return is_first.cumsum() - 1, routes
