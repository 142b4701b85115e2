"""What the flow model runs on: a network, the people in it now, and those to come.

A *region* is a piece of the site that lies wholly inside or outside each zone. A *link* is one direction of
a door or an open boundary between two regions. A *stage* is a region together with whatever decides what
people do next there, such as their destination. People stay in a stage for a time, and then make one of
its *moves*, queueing if the move's link is at capacity. Times are seconds from now.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from crowdtwin.base.arrays import Indices, Mask, Numbers

OUTSIDE = -1  # as a region, and as the stage after a move that leaves the site
NONE = -1  # as a link, or a group of moves

# Seconds in a stage at which survival is given: 0, then steps of a third from 1 s to over two days.
AGES = np.append(0.0, (4 / 3) ** np.arange(43))


@dataclass(frozen=True, kw_only=True)
class FlowLinks:
    """Arrays are [link]. A service point is a link from a region to itself."""

    door: tuple[str, ...]  # the id of a door, stairs or service point; "" for an open boundary
    inward: Mask  # whether this is the door's direction `in`
    source: Indices  # region, or OUTSIDE
    target: Indices
    capacity: Numbers  # people a second; may be infinite
    capacity_error: Numbers  # standard deviation of its logarithm

    @cached_property
    def by_door(self) -> dict[str, Indices]:
        """The links of each door. A door that borders several regions has several in each direction."""
        found: dict[str, list[int]] = {}
        for link, door in enumerate(self.door):
            if door:
                found.setdefault(door, []).append(link)
        return {door: np.array(links) for door, links in found.items()}

    @cached_property
    def doors(self) -> list[str]:
        """The keys of `by_door` that lead somewhere, which a service point does not."""
        return [door for door, own in self.by_door.items() if (self.source[own] != self.target[own]).any()]

    def ways(self, door: str) -> tuple[Indices, Indices]:
        """A door's links in, and its links out."""
        own = self.by_door[door]
        return own[self.inward[own]], own[~self.inward[own]]


@dataclass(frozen=True, kw_only=True)
class Stages:
    """Arrays are [stage]. Those who have yet to pass an outer door are in a stage OUTSIDE, with no stay."""

    region: Indices
    destination: Indices  # a label; people who are diverted to another entrance keep theirs
    survival: Numbers  # [stage, age]: the share who stay longer than each of AGES, queueing left out
    is_held: Mask  # after their stay, people wait until a schedule entry releases them


@dataclass(frozen=True, kw_only=True)
class Moves:
    """Arrays are [move], in order of `stage`. A move with no share is a detour, taken only when needed."""

    stage: Indices
    link: Indices  # NONE for a change of stage within a region
    next_stage: Indices  # OUTSIDE at the destination
    share: Numbers  # those of one stage add up to 1, or to 0 for "by the shortest way"
    group: Indices  # people change between the queues of a stage's moves in one group; or NONE
    is_loss: Mask  # people whom the sensors lose: the share is fixed, and it is no way out


@dataclass(frozen=True, kw_only=True)
class Network:
    """A site as the flow model sees it."""

    zones: csr_array  # [zone, region]: 1 where the region is part of the zone
    storage: Numbers  # [region]: the most people that fit; may be infinite
    links: FlowLinks
    stages: Stages
    moves: Moves

    @cached_property
    def first_move(self) -> Indices:
        """[stage + 1]: the moves of stage s are `first_move[s]:first_move[s + 1]`."""
        return np.searchsorted(self.moves.stage, np.arange(len(self.stages.region) + 1))

    @cached_property
    def balance(self) -> csr_array:
        """[zone, link]: what one person who passes a link adds to a zone's count."""
        links = self.links
        regions = np.concatenate([links.target, links.source])
        columns = np.tile(np.arange(len(links.door)), 2)
        signs = np.repeat([1.0, -1.0], len(links.door))
        inside = regions != OUTSIDE
        shape = len(self.storage), len(links.door)
        return csr_array(
            self.zones @ csr_array((signs[inside], (regions[inside], columns[inside])), shape=shape)
        )

    @cached_property
    def has_service_queue(self) -> Mask:
        """[zone]"""
        regions = self.links.source[self.links.source == self.links.target]
        return np.asarray(self.zones @ np.bincount(regions, minlength=len(self.storage)) > 0)

    @cached_property
    def entrance(self) -> Indices:
        """[stage]: the link that most people of a stage OUTSIDE come in by; NONE for other stages."""
        moves = self.moves
        entrance = np.full(len(self.stages.region), NONE)
        outer = np.flatnonzero(self.stages.region[moves.stage] == OUTSIDE)
        outer = outer[moves.share[outer].argsort(kind="stable")]
        entrance[moves.stage[outer]] = moves.link[outer]
        return entrance


@dataclass(frozen=True, kw_only=True)
class Cohorts:
    """The people present now. Arrays are [cohort]."""

    stage: Indices
    age: Numbers  # s in the stage so far; NaN if unknown, for the ages of a steady state
    people: Numbers


@dataclass(frozen=True, kw_only=True)
class EntryFlow:
    """What one schedule entry (a train, a show) brings and takes away."""

    entry: str  # its id
    start: float  # as scheduled; negative if that has passed
    lateness: Numbers  # equally likely values in s, ascending
    offsets: Numbers  # [offset]: s from the actual start, ascending
    stages: Indices  # where its people arrive
    people: Numbers  # [as `stages`]: in all, with those who have come already
    people_error: float  # standard deviation of the logarithm
    arrived: Numbers  # [offset]: the share who have come by then
    releases: Indices  # the held stages whose people it takes
    hazard: Numbers  # [offset]: cumulative, so that exp(-hazard) of those waiting are left


@dataclass(frozen=True)
class Splits:
    """Split shares that change with time, in place of `Moves.share`."""

    starts: Numbers  # [span], ascending from 0
    share: Numbers  # [span, move]


@dataclass(frozen=True, kw_only=True)
class Demand:
    """The people to come. `arrived` leaves out those whom `entries` bring."""

    stages: Indices  # [source], each once
    times: Numbers  # [time], ascending from 0 to at least the end of the run
    arrived: Numbers  # [source, time]: cumulative
    error: Numbers  # [time]: standard deviation of the logarithm of `arrived`, beyond counting noise
    dispersion: float = 1.0  # variance over mean of the arrivals in a minute; 1 if people come at random
    entries: tuple[EntryFlow, ...] = ()
    hazard: Numbers | None = None  # [held stage, time]: cumulative; it releases people besides the entries'
    splits: Splits | None = None


def exponential_stay(mean: Numbers) -> Numbers:
    """[stage, age]: the survival of stays with these means in seconds, which may be 0."""
    survival: Numbers = np.exp(-AGES / np.maximum(mean, 1e-9)[:, None]) * (mean > 0)[:, None]
    return survival
