"""The people in each region, from door counts and head counts."""

from collections import deque
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.state import StateDict, Stored, matching
from crowdtwin.ingest.observations import Numbers
from crowdtwin.ingest.times import HOUR, NEVER
from crowdtwin.twin.counting.bias import Bias
from crowdtwin.twin.counting.graph import Graph
from crowdtwin.twin.state.counts import CountIncrement

_PASSINGS_KEPT = 4096  # to bring a late head count up to date
_LESSON = 50.0  # crossings between two levels that are worth learning from


class Balance(Stored):
    """A Kalman filter over the regions. A door moves people between two, and a head count fixes a sum."""

    ROWS: ClassVar = {
        "people": "people",
        "written_off": "written_off",
        "overdrawn": "overdrawn",
        "overdrawn_at": "overdrawn_at",
        "fixed_at": "fixed_at",
        "crossed_at": "crossed_at",
        "entries": "entries",
        "opening": "opening",
        "opening_variance": "opening_variance",
        "gain_doubt": "gain_doubt",
    }
    SQUARES: ClassVar = {"covariance": "covariance"}

    def __init__(self, graph: Graph, bias: Bias, memory: StateDict) -> None:
        self.ids, self._graph, self._bias, regions = graph.zones, graph, bias, len(graph.zones)
        self.people, self.covariance = np.zeros(regions), np.zeros((regions, regions))
        self.written_off = np.zeros(regions)  # counted in, and since taken for errors
        self.overdrawn = np.zeros(regions)  # counted out of an empty region
        self.entries = np.zeros(regions)  # ever
        self.overdrawn_at, self.fixed_at, self.crossed_at = np.full((3, regions), -NEVER)
        # Each zone's books: its last true count (NaN: none), and the signed counts since, [zone, way].
        self.opening, self.opening_variance = np.full(regions, np.nan), np.zeros(regions)
        self.tally = np.zeros_like(graph.zone_ways)
        self.gain_doubt = np.zeros(regions)  # the variance that unknown gains give to each tally
        self._recent: deque[tuple[int, CountIncrement]] = deque(maxlen=_PASSINGS_KEPT)
        self._sides = [[(int(r), side[r]) for r in np.flatnonzero(side)] for side in graph.sides.T]
        self.load_state(memory)
        zones, old_zones = matching(graph.zones, memory)
        ways, old_ways = matching(graph.ways, {"ids": memory["ways"]} if memory else {})
        if memory:
            self.tally[np.ix_(zones, ways)] = memory["tally"][np.ix_(old_zones, old_ways)]

    def state_dict(self) -> dict[str, NDArray[np.generic]]:
        return super().state_dict() | {"ways": np.array(self._graph.ways, str), "tally": self.tally.copy()}

    def variance(self) -> Numbers:
        """[zone]"""
        parts = self._graph.parts
        random: Numbers = ((parts @ self.covariance) * parts).sum(axis=1)
        return np.maximum(random, 0) + self.gain_doubt

    def cross(self, door: int, passing: CountIncrement) -> None:
        ways = slice(2 * door, 2 * door + 2)
        entered, left = self._bias.gain[ways] * passing.people
        noise = self._bias.noise[ways] @ passing.people
        self._recent.append((door, passing))
        # A head count has already seen those who passed before it.
        shares = [sign * passing.share_after(self.fixed_at[region]) for region, sign in self._sides[door]]
        for (region, sign), share in zip(self._sides[door], shares, strict=True):
            self._add(region, share * (entered - left), passing)
            self.entries[region] += abs(share) * (entered if sign > 0 else left)
            if share:
                self.crossed_at[region] = max(self.crossed_at[region], passing.end)
            for (other, _), other_share in zip(self._sides[door], shares, strict=True):
                self.covariance[region, other] += share * other_share * noise
        if shares:
            self.tally[:, ways] += self._graph.zone_ways[:, ways] * passing.people * max(map(abs, shares))

    def fix(self, zone: int, time: int, count: float) -> None:
        """Take a zone's true count at `time`, which may be past."""
        part = self._graph.parts[zone]
        inside = part > 0
        if time < self.fixed_at[inside].max():
            return
        since = self._counted_after(time) * self._graph.zone_ways[zone]
        if np.isnan(self.opening[zone]) or np.abs(self.tally[zone]).sum() >= _LESSON:
            self.tally[zone] -= since
            self.close_books(zone, count, 0.0)
            self.tally[zone] = since
        # With nothing else to go by, a correction is shared in proportion to the people in each region.
        self.covariance += np.diag(part * (self.people + 1) * 1e-3)
        leverage = self.covariance @ part
        total = part @ leverage
        surprise = max(count + since @ self._bias.gain, 0) - part @ self.people
        self.people = np.maximum(self.people + leverage * surprise / total, 0)
        if (held := part @ self.people) > 0:  # a region cannot go below zero, so the others give the rest
            self.people[inside] *= max(count + since @ self._bias.gain, 0) / held
        self.covariance -= np.outer(leverage, leverage) / total
        self.gain_doubt[inside] = self.gain_doubt[zone] = 0
        self.fixed_at[inside], self.written_off[inside], self.overdrawn[inside] = time, 0, 0

    def restart(self, region: int, people: float, variance: float) -> None:
        """Replace a region's estimate with one that owes nothing to the counts so far."""
        self.people[region], self.written_off[region] = people, 0
        self.covariance[region] = self.covariance[:, region] = 0
        self.covariance[region, region] = variance

    def close_books(self, zone: int, count: float, variance: float) -> None:
        """Teach the counters what the zone's count has come to, and start a new tally from it."""
        if not np.isnan(self.opening[zone]):
            change = count - self.opening[zone]
            self._bias.learn(self.tally[zone], change, variance + self.opening_variance[zone])
        self.opening[zone], self.opening_variance[zone], self.tally[zone] = count, variance, 0
        self.gain_doubt[zone] = 0

    def _add(self, region: int, people: float, passing: CountIncrement) -> None:
        at = self.overdrawn_at[region]
        if people > 0 and (passing.start < at or passing.end <= at):
            # Their leaving was reported before their coming.
            repaid = min(people, self.overdrawn[region])
            self.overdrawn[region] -= repaid
            people -= repaid
        short = -(self.people[region] + people)
        self.people[region] = max(-short, 0)
        if short > 0:
            self.written_off[region] = max(self.written_off[region] - short, 0)
            self.overdrawn[region] = short + (self.overdrawn[region] if passing.start - at < HOUR else 0)
            self.overdrawn_at[region] = max(at, passing.end)

    def _counted_after(self, time: int) -> Numbers:
        """[way]"""
        counts = np.zeros((len(self._graph.doors), 2))
        if time < self.crossed_at.max():
            for door, passing in self._recent:
                if share := passing.share_after(time):
                    counts[door] += np.multiply(passing.people, share)
        return counts.ravel()
