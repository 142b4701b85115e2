"""Queues at service points, in the flow model of a tracked site.

A share f of those who enter a service point's region go to it. That is the site's journeys, applied to the
people seen at the outer doors, over the people seen to enter the region. With u the region's inflow and μ the
desks staffed over the service time, the backlog follows Lindley's recursion

    q ← max(q + f·u·dt - μ·dt, 0)

It is at least the people seen standing in its line, and at most the region's count. A learned stay already
has the usual wait in it. So a service point joins the network only while its backlog is long, or its desks
may change. Its users then queue first, and stay as usual afterwards.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import shapely

from crowdtwin.base.arrays import Indices, Mask, Numbers, Records
from crowdtwin.sim.behaviours.features import ServicePoint
from crowdtwin.twin.forecast.flow.network import (
    AGES,
    NONE,
    OUTSIDE,
    Cohorts,
    FlowLinks,
    Moves,
    Network,
    Stages,
)
from crowdtwin.twin.forecast.flow.tracked.regions import LinkKind, Regions
from crowdtwin.twin.site.settings.levers import MeasureKind
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.measures import ControlMeasure

# All chosen.
_LONG_WAIT = 60.0  # s of backlog with every desk staffed, from which it is no longer the usual queue
_LONG_QUEUE = 10  # people, likewise; it takes both
_AFTER_SERVICE = 90.0  # s for which people stay on, on average
_IN_LINE = 1.0  # m from the drawn line
_RATE_ERROR = 0.15  # standard deviation of the logarithm of the rate of service


class ServiceQueue(NamedTuple):
    id: str
    region: int
    share: float  # f
    rate: float  # people a second, with every desk staffed
    people: float  # q


class ServiceQueues:
    """The backlogs are not stored: they are counted afresh after a restart. Arrays are [service point]."""

    def __init__(self, space: Space, regions: Regions) -> None:
        services = list(space.plan.of(ServicePoint))
        journeys = space.settings.behaviours.journeys
        self._ids = [one.id for one in services]
        self.service_times = {one.id: one.service_time for one in services}
        self._rates = np.array([one.servers / one.service_time for one in services])
        lines = np.array([space.layout.shape_of(one) for one in services], object)
        heads = np.array([shapely.get_coordinates(line)[0] @ (1, 1j) for line in lines])
        self._region = regions.locate(heads, np.full(len(heads), NONE)) if services else np.zeros(0, np.intp)
        self._lines = shapely.buffer(lines, _IN_LINE)
        shapely.prepare(self._lines)
        self._entering = regions.target == self._region[:, None]  # [service point, link]
        self._use = np.zeros((len(services), len(journeys)))  # of those whom a journey fits
        for column, journey in enumerate(journeys):
            for step in (step for step in journey.steps if step.serve):
                self._use[:, column] += np.isin(self._ids, step.places) * journey.share / len(step.places)
        is_outer = regions.kind == LinkKind.OUTER_DOOR
        self._ways_out = is_outer & ~regions.inward

        def fitting(doors: Sequence[str], ways: Mask) -> Mask:
            return ways & np.isin(regions.door, doors) if doors else ways

        shape = len(journeys), len(regions.door)
        self._entrances = np.reshape(
            [fitting(j.entrances, is_outer & regions.inward) for j in journeys], shape
        )
        self._exits = np.reshape([fitting(j.exits, self._ways_out) for j in journeys], shape)
        levers = space.settings.levers or ()
        self._has_lever = np.isin(
            self._ids, [at for one in levers if one.kind == MeasureKind.DESKS for at in one.places]
        )
        self._backlog = np.zeros(len(services))

    def add(
        self,
        now: int,
        seconds: float,
        links: Indices,
        seen: Records,
        passed: Numbers,
        people: Numbers,
        measures: Iterable[ControlMeasure[int]],
    ) -> Indices:
        """Take in the `links` passed in the last `seconds`, and return the regions with an unusual queue.

        `seen` has the visits in sight, `passed` [link] everyone so far, and `people` [region] those present.
        """
        rates = self._rates.copy()
        for one in measures:
            if one.desks is not None and one.start <= now < one.end and one.at in self.service_times:
                rates[self._ids.index(one.at)] = one.desks / self.service_times[one.at]
        shares = self._shares(passed)
        joined = shares * self._entering[:, links].sum(axis=1)
        # While desks are shut, those who were served leave, and the users who remain are the queue.
        remaining = (shares * people[self._region] - self._backlog).clip(min=0)
        joined += remaining * (1 - rates / self._rates).clip(min=0) * -np.expm1(-seconds / _AFTER_SERVICE)
        standing = seen["place"][seen["is_slow"] & np.isin(seen["region"], self._region)]
        in_line = shapely.contains_xy(self._lines[:, None], standing.real, standing.imag).sum(axis=1)
        self._backlog = (self._backlog + joined - rates * seconds).clip(in_line, people[self._region])
        return np.asarray(self._region[self._is_long(shares) | (rates < self._rates)])

    def modelled(self, passed: Numbers, measures: Iterable[ControlMeasure[int]]) -> tuple[ServiceQueue, ...]:
        """Those that the network needs, with the `measures` that are in force, to come, or lately over."""
        shares = self._shares(passed)
        is_changed = np.isin(self._ids, [one.at for one in measures if one.desks is not None])
        return tuple(
            ServiceQueue(self._ids[at], self._region[at], shares[at], self._rates[at], self._backlog[at])
            for at in np.flatnonzero(self._is_long(shares) | self._has_lever | is_changed)
        )

    def _is_long(self, shares: Numbers) -> Mask:
        """Where no journey says who joins a queue, the learned stays describe it better."""
        is_long: Mask = (self._backlog > np.maximum(_LONG_WAIT * self._rates, _LONG_QUEUE)) & (shares > 0)
        return is_long

    def _shares(self, passed: Numbers) -> Numbers:
        bound_for = (self._exits @ passed + 1) / (self._ways_out @ passed + 1)
        shares = self._use @ ((self._entrances @ passed + 1) * bound_for) / (self._entering @ passed + 1)
        return np.asarray(shares / np.bincount(self._region, shares)[self._region].clip(min=1))


def with_queues(
    network: Network, present: Cohorts, queues: Sequence[ServiceQueue]
) -> tuple[Network, Cohorts]:
    """Add a link for each queue, after the network's own. The stages keep their numbers.

    Every way into a queue's region gets a stage in which people choose, and one in which they queue.
    """
    stages = network.stages
    moves = network.moves
    home = np.array([queue.region for queue in queues])
    leads_in = (moves.next_stage != OUTSIDE) & (stages.region[moves.stage] != stages.region[moves.next_stage])
    leads_in &= np.isin(stages.region[moves.next_stage], home)
    entered = np.unique(moves.next_stage[leads_in])
    choosing = len(stages.region) + np.arange(len(entered))
    way, queue = np.nonzero(stages.region[entered, None] == home)  # of each stage in which people queue
    queueing = len(stages.region) + len(entered) + np.arange(len(way))
    joining = np.array([one.share for one in queues])[queue]
    redirected = moves.next_stage.copy()
    redirected[leads_in] = choosing[entered.searchsorted(moves.next_stage[leads_in])]
    stage = np.concatenate([moves.stage, choosing, choosing[way], queueing])
    added = len(stage) - len(moves.stage)
    order = stage.argsort(kind="stable")
    copied = np.concatenate([np.arange(len(stages.region)), entered, entered[way]])
    links = network.links
    extended = replace(
        network,
        links=FlowLinks(
            door=(*links.door, *(one.id for one in queues)),
            inward=np.append(links.inward, np.ones(len(queues), bool)),
            source=np.append(links.source, home),
            target=np.append(links.target, home),
            capacity=np.append(links.capacity, [one.rate for one in queues]),
            capacity_error=np.append(links.capacity_error, np.full(len(queues), _RATE_ERROR)),
        ),
        stages=Stages(
            region=stages.region[copied],
            destination=stages.destination[copied],
            survival=np.vstack([stages.survival, np.zeros((len(entered) + len(way), len(AGES)))]),
            is_held=np.append(stages.is_held, np.zeros(len(entered) + len(way), bool)),
        ),
        moves=Moves(
            stage=stage[order],
            link=np.concatenate([moves.link, np.full(added - len(way), NONE), len(links.door) + queue])[
                order
            ],
            next_stage=np.concatenate([redirected, entered, queueing, entered[way]])[order],
            share=np.concatenate(
                [moves.share, (1 - np.bincount(way, joining)).clip(min=0), joining, np.ones(len(way))]
            )[order],
            group=np.append(moves.group, np.full(added, NONE))[order],
            is_loss=np.append(moves.is_loss, np.zeros(added, bool))[order],
        ),
    )
    # The backlog is taken evenly from those who are in the region now.
    in_stage = np.bincount(present.stage, present.people, len(stages.region))[entered]
    in_region = np.bincount(queue, in_stage[way], len(queues))
    backlog = np.array([one.people for one in queues]) / np.maximum(in_region, 1e-9)
    backlog /= np.bincount(home, backlog)[home].clip(min=1)
    staying = np.ones(len(stages.region))
    staying[entered] -= np.bincount(way, backlog[queue])
    return extended, Cohorts(
        stage=np.append(present.stage, queueing),
        age=np.append(present.age, np.zeros(len(way))),
        people=np.append(present.people * staying[present.stage].clip(min=0), in_stage[way] * backlog[queue]),
    )
