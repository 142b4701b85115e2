"""The network of a tracked site, in which everyone has a destination.

Destination 0 is the street: the outer doors with no timetable, which stand in for each other. Each
timetabled door is a destination of its own. With p the learned shares of the turns and h_d(a) the chance
that they lead from approach a to destination d, those bound for d take turn t with the share

    p(t) · h_d(approach after t) / h_d(a)

so all destinations together move as was seen, and each keeps to its own when a door is closed.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import shapely
from scipy.sparse import csc_array, identity
from scipy.sparse.linalg import splu

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.twin.forecast.flow.network import AGES, NONE, OUTSIDE, FlowLinks, Moves, Network, Stages
from crowdtwin.twin.forecast.flow.tracked.regions import LinkKind, Regions
from crowdtwin.twin.forecast.flow.tracked.turns import TurnIndex

STREET = 0

# All chosen.
_LEAST_CHANCE = 0.002  # of a destination
_STAND_INS = 8  # nearest other entrances that arrivals would go round to
_IN_USE = 0.02  # share of a turn, from which people change to it from the queue at a door beside it


class Alternatives:
    """Which ways stand in for each other, from the plan alone."""

    def __init__(self, regions: Regions) -> None:
        self.entrances = np.flatnonzero(regions.source == OUTSIDE)  # links, with those of tracks that appear
        doors = np.flatnonzero(regions.kind[self.entrances] == LinkKind.OUTER_DOOR)
        openings = regions.openings[self.entrances[doors]]
        nearest = [
            doors[
                [other for other in shapely.distance(opening, openings).argsort() if other != own][
                    :_STAND_INS
                ]
            ]
            for own, opening in enumerate(openings)
        ]
        # Pairs of indices into `entrances`.
        self.entrance = np.repeat(doors, [len(others) for others in nearest])
        self.stand_in = np.concatenate([np.zeros(0, np.intp), *nearest])
        # [link]: the same for all that lead into the same zones.
        labels: dict[bytes, int] = {}
        zones = regions.zones.tocsc()
        parts = np.split(zones.indices, zones.indptr[1:-1])
        by_region = [labels.setdefault(part.tobytes(), len(labels)) for part in parts]
        self.group = np.array([*by_region, len(labels)])[regions.target]


@dataclass(frozen=True, kw_only=True)
class Destinations:
    """The stages of each destination are its approaches, then the entrances, then one held stage a region."""

    regions: Regions
    index: TurnIndex
    alternatives: Alternatives
    turns: Numbers  # from `estimate_turns`
    destination_of: Indices  # [link]: that of a timetabled door, both ways; STREET for all other links
    is_loss: Mask  # [link]: passed only through errors of the tracker
    capacity: Numbers  # [link]
    capacity_error: Numbers

    @cached_property
    def count(self) -> int:
        return int(self.destination_of.max()) + 1

    @cached_property
    def chances(self) -> Numbers:
        """[approach, destination]: h."""
        index = self.index
        size = len(index.way_in)
        chances = np.zeros((size, self.count))
        if self.count > 1:
            shares = self._shares(self.turns.sum(axis=1) * ~self._is_loss)
            leaves = self._next == NONE
            np.add.at(
                chances, (index.approach[leaves], self.destination_of[index.link[leaves]]), shares[leaves]
            )
            onward = csc_array(
                (shares[~leaves], (index.approach[~leaves], self._next[~leaves])), (size, size)
            )
            chances = splu(csc_array(identity(size)) - (1 - 1e-9) * onward).solve(chances)
            chances *= chances >= _LEAST_CHANCE
        chances[~chances.any(axis=1), STREET] = 1
        normalised: Numbers = chances / chances.sum(axis=1, keepdims=True)
        return normalised

    def stage(self, approach: Indices, destination: Indices | int) -> Indices:
        return destination * self._stride + approach

    def entrance_stage(self, entrance: Indices, destination: Indices | int) -> Indices:
        """`entrance` indexes `Alternatives.entrances`."""
        return self.stage(len(self.index.way_in) + entrance, destination)

    def held_stages(self, destination: int) -> Indices:
        return np.flatnonzero(self.network.stages.is_held & (self.network.stages.destination == destination))

    @cached_property
    def network(self) -> Network:
        regions = self.regions
        index = self.index
        platforms = regions.source[self._boarding]
        region = np.concatenate([index.region, np.full(len(self.alternatives.entrances), OUTSIDE), platforms])
        is_held = np.zeros((self.count, self._stride), bool)
        is_held[self.destination_of[self._boarding], self._first_held + np.arange(len(platforms))] = True
        survival = np.zeros((self.count, self._stride, len(AGES)))
        parts = []
        for destination in range(self.count):
            survival[destination, : len(index.way_in)], inside = self._inside(destination)
            parts += [inside, self._entering(destination), self._leaving(destination)]
        stage, link, next_stage, share, group, is_loss = map(np.concatenate, zip(*parts, strict=True))
        order = stage.argsort(kind="stable")
        return Network(
            zones=regions.zones,
            storage=regions.storage,
            links=FlowLinks(
                door=regions.door,
                inward=regions.inward,
                source=regions.source,
                target=regions.target,
                capacity=np.where(self.destination_of == STREET, self.capacity, np.inf),
                capacity_error=self.capacity_error,
            ),
            stages=Stages(
                region=np.tile(region, self.count),
                destination=np.repeat(np.arange(self.count), self._stride),
                survival=survival.reshape(-1, len(AGES)),
                is_held=is_held.ravel(),
            ),
            moves=Moves(
                stage=stage[order],
                link=link[order],
                next_stage=next_stage[order],
                share=share[order],
                group=group[order],
                is_loss=is_loss[order],
            ),
        )

    def _inside(self, destination: int) -> tuple[Numbers, tuple[np.ndarray, ...]]:
        """The survival of the approaches, and the columns of their moves."""
        index = self.index
        link = self.index.link
        is_loss = self._is_loss
        leaves = self._next == NONE
        arrives = leaves & ~is_loss & (self.destination_of[link] == destination)
        boards = arrives & (destination != STREET)
        overall = self.turns.sum(axis=1)
        weight = np.where(leaves, arrives, self.chances[self._next, destination])
        lost = index.by_approach(overall * is_loss)[index.approach]
        share = np.where(is_loss, overall, (1 - lost) * self._shares(overall * weight))
        # Where nobody was seen to go there, stays are those of everyone.
        is_seen = index.by_approach(share * ~is_loss)[index.approach] > 0
        scale = np.where(is_seen, share / np.maximum(overall, 1e-300), 1.0)
        survival = index.by_approach(self.turns * (scale * ~boards)[:, None])[:, ::-1].cumsum(axis=1)[:, ::-1]
        survival = np.column_stack([survival[:, 1:], np.zeros(len(survival))]).clip(max=1)
        held = self._first_held + self._boarding.searchsorted(link)
        next_stage = np.where(boards, held, self._next)
        next_stage = np.where(next_stage == NONE, OUTSIDE, self.stage(next_stage, destination))
        is_door = self.regions.kind[link] != LinkKind.BOUNDARY
        stands_in = is_door & ~boards & ~is_loss & (arrives | (share >= _IN_USE))
        columns = (
            self.stage(index.approach, destination),
            np.where(boards, NONE, link),
            next_stage,
            share,
            np.where(stands_in, self.alternatives.group[link], NONE),
            is_loss,
        )
        return survival, tuple(column[~leaves | arrives | is_loss] for column in columns)

    def _entering(self, destination: int) -> tuple[np.ndarray, ...]:
        ways = self.alternatives
        own = np.arange(len(ways.entrances))
        is_street = self.destination_of[ways.entrances] == STREET
        both = is_street[ways.entrance] & is_street[ways.stand_in]
        entrance = np.concatenate([own, ways.entrance[both]])
        link = ways.entrances[np.concatenate([own, ways.stand_in[both]])]
        return (
            self.entrance_stage(entrance, destination),
            link,
            self.stage(self.index.approach_of[link], destination),
            (np.arange(len(link)) < len(own)).astype(float),
            np.zeros(len(link), np.intp),
            np.zeros(len(link), bool),
        )

    def _leaving(self, destination: int) -> tuple[np.ndarray, ...]:
        own = np.flatnonzero(self.destination_of[self._boarding] == destination)
        return (
            self.stage(self._first_held + own, destination),
            self._boarding[own],
            np.full(len(own), OUTSIDE),
            np.ones(len(own)),
            np.full(len(own), NONE),
            np.zeros(len(own), bool),
        )

    def _shares(self, weights: Numbers) -> Numbers:
        return weights / np.maximum(self.index.by_approach(weights), 1e-300)[self.index.approach]

    @cached_property
    def _next(self) -> Indices:
        """[turn]: the approach after it, or NONE if it leaves the site."""
        return np.asarray(self.index.approach_of[self.index.link])

    @cached_property
    def _is_loss(self) -> Mask:
        """[turn]"""
        return np.asarray(self.is_loss[self.index.link])

    @cached_property
    def _boarding(self) -> Indices:
        """The links out by timetabled doors."""
        return np.flatnonzero((self.destination_of != STREET) & (self.regions.target == OUTSIDE))

    @property
    def _first_held(self) -> int:
        return len(self.index.way_in) + len(self.alternatives.entrances)

    @property
    def _stride(self) -> int:
        return self._first_held + len(self._boarding)
