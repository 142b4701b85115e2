"""A tracked site at one moment, as the flow model's network, cohorts and demand."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers, Records
from crowdtwin.twin.forecast.flow.controls import Control
from crowdtwin.twin.forecast.flow.network import (
    AGES,
    NONE,
    OUTSIDE,
    Cohorts,
    Demand,
    EntryFlow,
    Network,
    exponential_stay,
)
from crowdtwin.twin.forecast.flow.tracked.barriers import queueing_at, with_barriers
from crowdtwin.twin.forecast.flow.tracked.destinations import STREET, Alternatives, Destinations
from crowdtwin.twin.forecast.flow.tracked.regions import WALKING_SPEED, LinkKind, Regions
from crowdtwin.twin.forecast.flow.tracked.services import ServiceQueue, with_queues
from crowdtwin.twin.forecast.flow.tracked.turns import TurnIndex, age_class, estimate_turns

# All chosen.
_ENOUGH_VISITS = 5.0  # ended, at which an approach counts as half learned
_TRUSTED = (0.5, 0.8)  # how far people are in learned places, for no trust and for full
_MAX_LOST = 0.4  # of the tracks that end, beyond which the plan must lack a door
_PRIOR_EXITS = 20.0  # by the doors
_UNEXPLAINED = 0.01  # likelihood that is left to any destination, whatever someone has done so far


@dataclass(frozen=True, kw_only=True)
class FlowEstimate:
    """A `FlowSource`: frozen copies of what the estimator knows. The work of assembly is left to the job."""

    regions: Regions
    index: TurnIndex
    alternatives: Alternatives
    ended: Numbers
    destination_of: Indices  # [link]
    capacity: Numbers
    capacity_error: Numbers
    is_queued: Mask  # [link], or closed
    is_closed: Mask  # [link]
    is_evacuation: bool
    visits: Records
    ages: Numbers  # [visit]
    is_restricted: Mask  # [link]: held or metered, now or a moment ago
    missed: Numbers  # [timetabled door, visit]: the chance of still waiting for it
    counts: Numbers  # [zone]
    times: Numbers
    arrived: Numbers  # [entrance, time]
    error: Numbers
    dispersion: float
    entries: list[tuple[Indices, EntryFlow]]  # with the entrances of their door
    controls: tuple[Control, ...]  # the doors as they are
    queues: tuple[ServiceQueue, ...]  # their links follow those of `regions`

    @cached_property
    def network(self) -> Network:
        """In an evacuation it only tells who has a way out, and by which doors: all take the shortest."""
        usual = self._with_queues[0] if self.queues or self.is_restricted.any() else self.destinations.network
        if not self.is_evacuation:
            return usual
        walk = np.append(self.regions.length / WALKING_SPEED, 0)[usual.stages.region]
        share = usual.moves.share * (usual.stages.region[usual.moves.stage] == OUTSIDE)
        return replace(
            usual,
            stages=replace(usual.stages, survival=exponential_stay(walk)),
            moves=replace(usual.moves, share=share),
        )

    @cached_property
    def is_open(self) -> Mask:
        return np.append(~self.is_closed & ~self._is_loss, np.ones(len(self.queues), bool))

    @property
    def present(self) -> Cohorts:
        return self._with_queues[1]

    @cached_property
    def _with_queues(self) -> tuple[Network, Cohorts]:
        model = self.destinations.network, self._cohorts
        if (is_queueing := self._queueing_at != NONE).any():
            links = self._queueing_at[is_queueing]
            people = np.bincount(links, self._weights[is_queueing], len(self.regions.door))
            model = with_barriers(*model, self._traffic, np.asarray(people, float))
        return with_queues(*model, self.queues) if self.queues else model

    @cached_property
    def _traffic(self) -> Numbers:
        """[move]: the visits that have been seen to end with it."""
        destinations = self.destinations
        network = destinations.network
        stages = destinations.stage(np.arange(len(self.index.way_in))[:, None], np.arange(destinations.count))
        visits = np.zeros(len(network.stages.region))
        visits[stages] = destinations.chances * self._visits_ended[:, None]
        return np.asarray(visits[network.moves.stage] * network.moves.share)

    @cached_property
    def _queueing_at(self) -> Indices:
        """[visit]: a link, or NONE."""
        if not self.is_restricted.any():
            return np.full(len(self.visits), NONE)
        used = self.destinations.network.moves.link[self._traffic > 0]
        is_used = np.isin(np.arange(len(self.is_restricted)), used)
        return queueing_at(self.visits, self.regions, self.is_restricted & is_used)

    @cached_property
    def _followed(self) -> Numbers:
        """[region]"""
        return np.bincount(self.visits["region"], minlength=self.regions.count).astype(float)

    @cached_property
    def _people(self) -> Numbers:
        """[region]"""
        return self.regions.fitted(self._followed, self.counts)

    @cached_property
    def _weights(self) -> Numbers:
        """[visit]: the people that it stands for, so that the zones have their counts."""
        return np.asarray((self._people / np.maximum(self._followed, 1))[self.visits["region"]])

    @cached_property
    def _is_loss(self) -> Mask:
        """[link]: tracks that begin or end away from the doors, unless so many do that it must be real."""
        regions = self.regions
        taken = np.bincount(self.index.link, self.ended.sum(axis=1), len(regions.door))
        anywhere = regions.kind == LinkKind.ANYWHERE
        is_rare = taken[anywhere].sum() < _MAX_LOST * (taken[regions.target == OUTSIDE].sum() + _PRIOR_EXITS)
        return np.asarray(anywhere & is_rare & regions.has_outer_doors)

    @cached_property
    def modelled_zones(self) -> Mask:
        """Not those whose people are known only from counters, and have never been followed."""
        regions = self.regions
        visits = np.bincount(self.index.region, self._visits_ended, regions.count)
        visits += np.bincount(self.visits["region"], minlength=regions.count)
        return np.asarray(regions.covers & ~(regions.zones @ visits < self.counts / 2))

    @cached_property
    def trust(self) -> float:
        """By the share of people who are where visits have been seen to end."""
        if self.is_evacuation:
            return 0.0
        ended = self.index.pooled(self._visits_ended)
        seen = ended[self._approach] if len(self.visits) else ended.max(keepdims=True)
        return float(np.interp(np.mean(seen / (seen + _ENOUGH_VISITS)), _TRUSTED, (0, 1)))

    @cached_property
    def _visits_ended(self) -> Numbers:
        """[approach]"""
        return self.index.by_approach(self.ended.sum(axis=1))

    @cached_property
    def destinations(self) -> Destinations:
        under_way = np.zeros((len(self.index.way_in), len(AGES)))
        np.add.at(under_way, (self._approach, age_class(self._free_ages)), self.visits["is_whole"])
        return Destinations(
            regions=self.regions,
            index=self.index,
            alternatives=self.alternatives,
            turns=estimate_turns(
                self.regions, self.index, self.ended, under_way, self.destination_of != STREET, self._is_loss
            ),
            destination_of=self.destination_of,
            is_loss=self._is_loss,
            capacity=self.capacity,
            capacity_error=self.capacity_error,
        )

    @cached_property
    def bound_for(self) -> Numbers:
        """[visit, destination]: by the way each came, their stay so far, and the entries they let go."""
        destinations = self.destinations
        stages = destinations.stage(self._approach[:, None], np.arange(destinations.count))
        age = age_class(self._free_ages)[:, None]
        likelihood = destinations.network.stages.survival[stages, (age - 1).clip(min=0)]
        if len(self.missed):
            likelihood[:, 1:] = np.where(self._held_stage[:, 1:] != NONE, self.missed.T, likelihood[:, 1:])
        chances = destinations.chances[self._approach] * (likelihood + _UNEXPLAINED)
        normalised: Numbers = chances / chances.sum(axis=1, keepdims=True)
        return normalised

    @cached_property
    def _approach(self) -> Indices:
        return np.asarray(self.index.approach_of[self.visits["link"]])

    @cached_property
    def _free_ages(self) -> Numbers:
        """[visit]: the age less the time lost so far, for those who are mostly bound for a queue."""
        taken = self.ended.sum(axis=1)
        queued = self.index.by_approach(taken * self.is_queued[self.index.link])
        is_queueing = queued > self.index.by_approach(taken) / 2
        return np.asarray((self.ages - self.visits["delay"] * is_queueing[self._approach]).clip(min=0))

    @cached_property
    def _held_stage(self) -> Indices:
        """[visit, destination]: where they would be waiting in their region, or NONE."""
        stages = self.destinations.network.stages
        held = np.full((self.regions.count, self.destinations.count), NONE)
        held[stages.region[stages.is_held], stages.destination[stages.is_held]] = np.flatnonzero(
            stages.is_held
        )
        return np.asarray(held[self.visits["region"]])

    @cached_property
    def _cohorts(self) -> Cohorts:
        """The visits under way that are not in a queue at a barrier, gathered by stage and age."""
        destinations, regions = self.destinations, self.regions
        people = self._people
        stage = destinations.stage(self._approach[:, None], np.arange(destinations.count))
        stage = np.where(self._held_stage != NONE, self._held_stage, stage)
        weight = self.bound_for * (self._weights * (self._queueing_at == NONE))[:, None]
        ages = np.broadcast_to(self._free_ages[:, None], stage.shape)[weight > 0]
        keys, cohort = np.unique(stage[weight > 0] * len(AGES) + age_class(ages), return_inverse=True)
        sizes = np.bincount(cohort, weight[weight > 0])
        # People whom only counters know of are taken to have appeared there.
        unseen = np.flatnonzero((self._followed == 0) & (people > 0))
        return Cohorts(
            stage=np.append(keys // len(AGES), self.index.approach_of[regions.appearance[unseen]]),
            age=np.append(np.bincount(cohort, ages * weight[weight > 0]) / sizes, np.zeros(len(unseen))),
            people=np.append(sizes, people[unseen]),
        )

    @cached_property
    def demand(self) -> Demand:
        destinations = self.destinations
        approaches = self.index.approach_of[self.alternatives.entrances]
        chances = destinations.chances[approaches]
        stages = destinations.entrance_stage(
            np.arange(len(approaches))[:, None], np.arange(destinations.count)
        )
        used = self._visits_ended[approaches] + 1
        entries = []
        for at, flow in self.entries:
            mix = chances[at] * used[at, None] / used[at].sum()
            releases = destinations.held_stages(int(self.destination_of[self.alternatives.entrances[at[0]]]))
            entries.append(
                replace(flow, stages=stages[at].ravel(), people=flow.people * mix.ravel(), releases=releases)
            )
        comes = chances * self.arrived[:, -1:] > 0
        return Demand(
            stages=stages[comes],
            times=self.times,
            arrived=(chances[..., None] * self.arrived[:, None])[comes],
            error=self.error,
            dispersion=self.dispersion,
            entries=tuple(entries),
        )
