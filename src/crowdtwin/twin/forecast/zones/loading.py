"""Load a counted site's demand onto the flow model, where doors hold people back.

The demand says how many would pass each way if nothing were in their way. Each region is one stage, which
releases the share of its people that the demand takes from it in each span of time, and splits them over
its ways as the demand does. With open, wide doors the flow model therefore gives the demand back. Otherwise:

- Those bound for a closed way take the open ones that stand in for it: the doors between the same two
  places, or else the building's other entrances. A vehicle's door stands in for none, and nor does a door
  that is used only in the other direction.
- If there is none, people on their way out take another route. The others wait at the door, cut off.
- In an evacuation nobody comes, and after the time to react everyone takes the shortest way out.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.forecast.flow.controls import BARRIER, Control, DoorControl
from crowdtwin.twin.forecast.flow.model import FlowModel, Trajectory
from crowdtwin.twin.forecast.flow.network import (
    AGES,
    NONE,
    OUTSIDE,
    Cohorts,
    Demand,
    FlowLinks,
    Moves,
    Network,
    Splits,
    Stages,
)

# All chosen.
_WALK = 20.0  # s through a region that the demand leaves empty
_TRACE = 0.01  # people: fewer than this leave it empty
_ONE_WAY = 0.02  # of the traffic in the other direction, below which a way is not in use
_MIN_TRAFFIC = 100.0  # people that show this
_LONG_STAY = 3 * 3600.0  # s
_FINEST_STEP = 2.5  # s
_STEPS = (60, 720)
_BUDGET = 2_000_000  # links times steps


class LoadedPaths(NamedTuple):
    """What a site does from now on."""

    people: Numbers  # [region, time]
    passed: Numbers  # [way, time], since now


@dataclass(frozen=True, kw_only=True)
class DoorNetwork:
    """The ways as they can be used now. Arrays are [way]."""

    graph: ZoneGraph
    is_enclosed: Mask  # [region]: people come and go only by its doors. Other regions count as outside
    is_open: Mask
    is_berth: Mask  # it leads to or from a vehicle
    traffic: Numbers

    @cached_property
    def source(self) -> Indices:
        return np.where(np.append(self.is_enclosed, False)[self.graph.source], self.graph.source, OUTSIDE)

    @cached_property
    def target(self) -> Indices:
        return self.source.reshape(-1, 2)[:, ::-1].ravel()

    @cached_property
    def building(self) -> Indices:
        """[region, then OUTSIDE]: a label shared by the regions that inner doors join."""
        size = len(self.is_enclosed) + 1
        inner = (self.source != OUTSIDE) & (self.target != OUTSIDE)
        doors = sparse.coo_array(
            (np.ones(inner.sum()), (self.source[inner], self.target[inner])), (size, size)
        )
        return np.asarray(connected_components(doors, directed=False)[1], np.intp)

    @cached_property
    def building_of_way(self) -> Indices:
        return self.building[np.maximum(self.source, self.target)]

    @cached_property
    def is_in_use(self) -> Mask:
        """False for the wrong way through a door that people pass in one direction only."""
        opposite = self.traffic.reshape(-1, 2)[:, ::-1].ravel()
        return (opposite < _MIN_TRAFFIC) | (self.traffic >= _ONE_WAY * opposite)

    @cached_property
    def pair(self) -> Indices:
        """A label shared by the ways from one place to another, vehicles' apart."""
        size = len(self.is_enclosed) + 1
        pairs = np.where(self.is_berth, -1 - np.arange(len(self.source)), self.source % size * size)
        return np.unique(pairs + ~self.is_berth * (self.target % size), return_inverse=True)[1]

    def trapped(self, passable: Mask) -> Mask:
        """[region, then OUTSIDE]: it has doors to the outside, but no `passable` ones."""
        doors = self.graph.doors_to_outside(passable)
        is_trapped: Mask = (
            np.isinf(doors) & np.isfinite(self.graph.depth) & np.append(self.is_enclosed, False)
        )
        return is_trapped

    def diverted(self, passed: Numbers) -> Numbers:
        """`passed` [way, time], with the people of closed ways at the open ones that stand in for them."""
        is_entrance = (self.source == OUTSIDE) & (self.target != OUTSIDE) & ~self.is_berth
        entrances = np.where(is_entrance, self.building_of_way, len(self.building) + np.arange(len(passed)))
        weight = (self.traffic + 1) * (self.is_open & self.is_in_use)
        for group in (self.pair, entrances):
            total = np.bincount(group, weight)[group]
            moving = passed * (~self.is_open & (total > 0))[:, None]
            pooled = np.zeros((group.max(initial=0) + 1, passed.shape[1]))
            np.add.at(pooled, group, moving)
            passed = passed - moving + pooled[group] * (weight / np.maximum(total, 1))[:, None]
        return passed


@dataclass(frozen=True, kw_only=True)
class CountedFlowSource:
    """The flow model's inputs for some of a site's regions. Its links are their ways, in order."""

    doors: DoorNetwork
    regions: Indices
    seconds: Numbers  # [time], from 0
    free_flow: LoadedPaths
    capacity: Numbers  # [way], people a second
    capacity_error: Numbers
    reaction: float | None = None  # in an evacuation, s until people set off
    measures: Sequence[Control] = ()

    @cached_property
    def ways(self) -> Indices:
        doors = self.doors
        return np.flatnonzero(np.isin(doors.source, self.regions) | np.isin(doors.target, self.regions))

    @cached_property
    def modelled_zones(self) -> Mask:
        others = np.ones(len(self.doors.is_enclosed))
        others[self.regions] = 0
        modelled: Mask = np.asarray(self.doors.graph.sparse_parts @ others, float) == 0
        return modelled

    @cached_property
    def network(self) -> Network:
        """The stages are the regions, and then a queue outside each entrance."""
        graph = self.doors.graph
        ways = self.ways
        source = self._local(self.doors.source[ways])
        target = self._local(self.doors.target[ways])
        stages = len(self.regions) + len(self._entrances)
        is_inside = np.arange(stages) < len(self.regions)
        links = FlowLinks(
            door=tuple(graph.doors[way // 2] for way in ways.tolist()),
            inward=ways % 2 == 0,
            source=source,
            target=target,
            capacity=self.capacity[ways],
            capacity_error=self.capacity_error[ways],
        )
        moves = Moves(
            stage=self._stage[self._order],
            link=self._order,
            next_stage=target[self._order],
            share=self._shares(self.free_flow.passed[ways, -1:])[0],
            group=np.where(source == OUTSIDE, NONE, self.doors.pair[ways])[self._order],
            is_loss=np.zeros(len(ways), bool),
        )
        return Network(
            zones=graph.sparse_parts[:, self.regions],
            storage=np.full(len(self.regions), np.inf),
            links=links,
            stages=Stages(
                region=np.where(is_inside, np.arange(stages), OUTSIDE),
                destination=np.zeros(stages, np.intp),
                survival=np.zeros((stages, len(AGES))),
                is_held=is_inside,
            ),
            moves=moves,
        )

    @cached_property
    def present(self) -> Cohorts:
        people = self.free_flow.people[self.regions, 0] - self.residents
        return Cohorts(stage=np.arange(len(people)), age=np.zeros(len(people)), people=people)

    @cached_property
    def demand(self) -> Demand:
        passed = self._stepped(self.free_flow.passed[self.ways])
        return Demand(
            stages=self._stage[self._entrances],
            times=self._steps,
            arrived=passed[self._entrances],
            error=np.zeros(len(self._steps)),
            hazard=self._hazard(self._by_stage(np.diff(passed))[: len(self.regions)]),
            splits=Splits(self.seconds[:-1], self._shares(np.diff(self.free_flow.passed[self.ways]))),
        )

    @cached_property
    def controls(self) -> list[Control]:
        doors = self.doors
        ways = self.ways
        is_shut = ~doors.is_open[ways]
        if self.reaction is None:
            is_shut |= (doors.is_berth | ~doors.is_in_use)[ways] & (self.free_flow.passed[ways, -1] < 0.5)
        shut = [
            DoorControl(
                door=doors.graph.doors[way // 2], direction="out" if way % 2 else "in", rate=BARRIER * waits
            )
            for way, waits in zip(ways[is_shut].tolist(), self._is_barrier[is_shut].tolist(), strict=True)
        ]
        # People wait at a door that is held, as they know that it will open again.
        measures = [
            replace(one, rate=BARRIER)
            if isinstance(one, DoorControl) and not one.rate and self.reaction is None
            else one
            for one in self.measures
        ]
        return [*shut, *measures]

    def run(self) -> tuple[LoadedPaths, Numbers]:
        """The paths of its regions and links, and the people [region, time] who are cut off."""
        run = self._trajectory
        people, passed, queued = (
            run.at(one, self.seconds).T for one in (run.regions, run.passed, run.queued)
        )
        people = people + self.residents[:, None]
        waiting = self._by_stage(queued * self._is_barrier[:, None])[: len(self.regions)]
        is_trapped = self.doors.trapped(self.doors.is_open)[self.regions, None]
        return LoadedPaths(people, passed), np.where(is_trapped, people, waiting)

    def time_to_clear(self, remaining: float) -> float:
        """Seconds until fewer than `remaining` people are left; infinite if that is beyond the run."""
        run = self._trajectory
        return float(run.times.min(where=run.regions.sum(axis=1) < remaining, initial=np.inf))

    @cached_property
    def _trajectory(self) -> Trajectory:
        model = FlowModel(self.network, self.present, self.demand, self._steps[-1], self._steps[1])
        return model.run(self.controls)

    @cached_property
    def _steps(self) -> Numbers:
        """[step]: s from now, evenly spaced."""
        steps = np.clip(_BUDGET // len(self.ways), *_STEPS)
        step = _FINEST_STEP * np.ceil(self.seconds[-1] / steps / _FINEST_STEP)
        return np.asarray(np.arange(np.ceil(self.seconds[-1] / step) + 1) * step)

    def _stepped(self, values: Numbers) -> Numbers:
        """[row, step] from [row, time]."""
        position = np.interp(self._steps, self.seconds, np.arange(len(self.seconds)))
        before = position.astype(np.intp).clip(max=len(self.seconds) - 2)
        stepped: Numbers = values[:, before] + (position - before) * np.diff(values)[:, before]
        return stepped

    @cached_property
    def _is_barrier(self) -> Mask:
        """[link]: closed, and those who wanted it have no other way to where they are going."""
        doors = self.doors
        depth = doors.graph.depth
        stuck = doors.trapped(doors.is_open & doors.is_in_use & ~doors.is_berth)[doors.source]
        no_detour = stuck | doors.is_berth | ~(depth[doors.target] < depth[doors.source])
        return (~doors.is_open & no_detour & (self.reaction is None))[self.ways]

    @cached_property
    def _entrances(self) -> Indices:
        """The links from outside."""
        return np.flatnonzero(self.doors.source[self.ways] == OUTSIDE)

    @cached_property
    def _stage(self) -> Indices:
        """[link]: where its people wait."""
        stage = self._local(self.doors.source[self.ways])
        stage[self._entrances] = len(self.regions) + np.arange(len(self._entrances))
        return stage

    @cached_property
    def _order(self) -> Indices:
        """[move]: its link."""
        return self._stage.argsort(kind="stable")

    def _local(self, regions: Indices) -> Indices:
        return np.where(regions == OUTSIDE, OUTSIDE, self.regions.searchsorted(regions))

    def _by_stage(self, flows: Numbers) -> Numbers:
        total = np.zeros((len(self.regions) + len(self._entrances), flows.shape[1]))
        np.add.at(total, self._stage, flows)
        return total

    def _shares(self, flows: Numbers) -> Numbers:
        """[span, move] from `flows` [link, span]. A span without any has the last one's with some."""
        total = self._by_stage(flows)[self._stage]
        latest = np.maximum.accumulate(np.where(total > 1e-6, np.arange(flows.shape[1]), 0), axis=1)
        shares = np.take_along_axis(flows * (total > 1e-6) / np.maximum(total, 1e-6), latest, axis=1)
        shares[self._entrances] = 1
        return np.ascontiguousarray(shares[self._order].T)

    @cached_property
    def residents(self) -> Numbers:
        """[region]: those who stay throughout, such as staff. They are not among the model's people,
        so that a crowd that comes late does not stay on with them.
        """
        last_rate = np.diff(self.free_flow.passed[self.ways, -2:]) / np.diff(self.seconds[-2:])
        leaving = self._by_stage(last_rate)[: len(self.regions), 0]
        fewest = self.free_flow.people[self.regions].min(axis=1)
        staying: Numbers = np.maximum(fewest - leaving * _LONG_STAY, 0)
        return staying * (self.reaction is None)

    def _hazard(self, leaving: Numbers) -> Numbers:
        """[region, step]: cumulative, such that `leaving` [region, step] go if the free flow holds."""
        if self.reaction is None:
            people = self._stepped(self.free_flow.people[self.regions] - self.residents[:, None])
            passing = np.maximum(self._steps[1] / _WALK, leaving > 0)
            share = np.where(people[:, :-1] > _TRACE, leaving / people[:, :-1].clip(min=_TRACE), passing)
        else:
            share = np.broadcast_to(self._steps[:-1] >= self.reaction, leaving.shape) * 1.0
        return np.pad(-np.log1p(-share.clip(0, 1 - 1e-12)).cumsum(axis=1), ((0, 0), (1, 0)))
