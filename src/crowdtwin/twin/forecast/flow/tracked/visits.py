"""Follow people from region to region. A visit lasts from one link to the next.

Only what is seen counts. Someone who walks out of sight goes on into the region ahead, and stays there until
`stitching` joins them to a person who comes into sight.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers, Records
from crowdtwin.detectors.records import end_to_end, whole
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.forecast.flow.network import NONE, OUTSIDE
from crowdtwin.twin.forecast.flow.tracked.regions import WALKING_SPEED, Regions
from crowdtwin.twin.forecast.flow.tracked.stitching import join, renamed
from crowdtwin.twin.state.people import People

# All chosen.
_HYSTERESIS = 0.5  # m from one change of region to the next, so that standing on a line is no traffic
_SLOW = 0.7  # of the walking speed, below which someone is being delayed
_QUEUE_LENGTH = 5.0  # m: time lost further back than this was not lost in a queue for the next link
_MISSED_FOR = 3.5  # s for which a tracker may miss someone who is in view
_EXTRAPOLATION = 2.5  # s of walking from the last sight of someone to the place that hides them
_UNSEEN_FOR = 20.0  # s, and three times as long as it takes to cross the region, before one is given up

VISIT = np.dtype(
    [
        ("key", np.int64),
        ("region", np.intp),
        ("link", np.intp),  # by which they entered it
        ("since", float),  # s since the epoch
        ("is_whole", bool),  # its beginning was seen
        ("delay", float),  # s lost to walking slowly, over the last few metres
        ("is_slow", bool),  # at the last look
        ("was_slow", bool),  # at the one before
        ("seen_at", float),
        ("place", complex),
        ("velocity", complex),
        ("ahead", np.intp),  # for someone just out of sight, the region that they were heading for
        ("entered_at", complex),
    ]
)


class Passages(NamedTuple):
    """People who passed a link since the last look. Arrays are [passage]."""

    link: Indices
    before: Indices  # the link that began the visit which this ended; NONE if that was not seen
    stay: Numbers  # s that the visit lasted
    delay: Numbers
    was_slow: Mask  # just before the link


@dataclass(frozen=True)
class Visits:
    """The visits under way at one look."""

    seen: Records  # in order of key
    unseen: Records  # the oldest first

    @property
    def all(self) -> Records:
        return end_to_end(self.seen, self.unseen)


NO_VISITS = Visits(np.zeros(0, VISIT), np.zeros(0, VISIT))
_NO_PASSAGES = Passages(
    np.zeros(0, np.intp), np.zeros(0, np.intp), np.zeros(0), np.zeros(0), np.zeros(0, bool)
)


class Look:
    """What has happened between the visits of the last look and the people now."""

    def __init__(
        self, before: Visits, people: People, counts: Numbers, regions: Regions, is_idle: Mask
    ) -> None:
        """Tracks that begin or end at a door whose links `is_idle` marks are put down to the tracker."""
        self._people = people
        self._regions = regions
        self._is_idle = is_idle
        self._now = people.time / SECOND
        last = before.seen["seen_at"][0] if len(before.seen) else -np.inf
        self._half = min(self._now - last, _MISSED_FOR) / 2  # of the time between two looks
        self._log = [_NO_PASSAGES]
        self.exits = np.zeros(0, np.intp)  # the links in by the doors at which tracks ended, idle or not
        keys = people.key[people.seen]
        old = before.seen["key"].searchsorted(keys)
        is_old = np.append(before.seen["key"], -1)[old] == keys
        is_gone = np.ones(len(before.seen), bool)
        is_gone[old[is_old]] = False
        if is_gone.any() and not is_old.all():
            gone = np.flatnonzero(is_gone)
            new = np.flatnonzero(~is_old)
            expected = before.seen["place"][gone] + before.seen["velocity"][gone] * (self._now - last)
            ended, begun = renamed(expected, (people.x + 1j * people.y)[people.seen][new])
            old[new[begun]] = gone[ended]
            is_old[new[begun]] = True
            is_gone[gone[ended]] = False
        rows = np.zeros(len(keys), VISIT)
        rows["region"] = NONE
        whole(rows)[is_old] = whole(before.seen)[old[is_old]]
        found = self._move_on(rows, is_old)
        unseen = before.unseen
        if is_gone.any():
            unseen = end_to_end(unseen, self._lose(before.seen.compress(is_gone)))
        if not is_old.all():
            unseen = self._welcome(rows, np.flatnonzero(~is_old), found, unseen)
        self._walk(rows, found)
        self.visits = Visits(
            rows, self._give_up(self._go_on(unseen), found, counts) if len(unseen) else unseen
        )

    @property
    def passages(self) -> Passages:
        return Passages(*map(np.concatenate, zip(*self._log, strict=True)))

    def _move_on(self, rows: Records, is_old: Mask) -> Indices:
        """Bring `rows` up to the people in sight, and return the regions that they are in."""
        people = self._people
        places = (people.x + 1j * people.y)[people.seen]
        elapsed = (self._now - rows["seen_at"]) * is_old
        walked = abs(places - rows["place"])
        lost = elapsed - walked / WALKING_SPEED
        rows["was_slow"] = rows["is_slow"]
        rows["is_slow"] = lost > (1 - _SLOW) * elapsed
        rows["delay"] = rows["delay"] * np.exp(-walked / _QUEUE_LENGTH) + rows["is_slow"] * lost
        rows["key"] = people.key[people.seen]
        rows["seen_at"] = self._now
        rows["place"] = places
        rows["velocity"] = (people.vx + 1j * people.vy)[people.seen]
        found = self._regions.locate(places, rows["region"])
        return np.where(is_old & (abs(places - rows["entered_at"]) < _HYSTERESIS), rows["region"], found)

    def _lose(self, gone: Records) -> Records:
        """End the visits of those whose tracks have ended, and return those who are only out of sight."""
        regions = self._regions
        people = self._people
        is_hidden = np.isin(gone["key"], people.key[~people.seen])
        if is_hidden.any() or regions.is_stairs.any():
            gone["ahead"] = regions.beside(gone["place"] + _EXTRAPOLATION * gone["velocity"], gone["region"])
            is_hidden |= regions.is_stairs[gone["ahead"]]
        ended = self._leave_by_doors(gone.compress(~is_hidden))
        self._pass(ended, np.arange(len(ended)), regions.vanishing[ended["region"]])
        return gone.compress(is_hidden)

    def _leave_by_doors(self, rows: Records) -> Records:
        """End the visits of those who were last seen going to an outer door, and return the others."""
        doors, metres = self._regions.entrance_near(rows["place"])
        if (doors == NONE).all():
            return rows
        ahead = rows["place"] + rows["velocity"]
        walks_away = self._regions.entrance_near(ahead)[1] > metres + _SLOW * WALKING_SPEED
        doors[walks_away & self._regions.is_on_floor(ahead)] = NONE
        self.exits = np.append(self.exits, doors[doors != NONE])
        has_left = (doors != NONE) & ~self._is_idle[doors]
        left = rows.compress(has_left)
        self._walk(left, self._regions.target[doors[has_left]])
        self._pass(left, np.arange(len(left)), doors[has_left] + 1)
        return rows.compress(~has_left)

    def _go_on(self, unseen: Records) -> Records:
        """Take those who were not just missed for a moment out by their door, or into the region ahead."""
        is_due = (unseen["ahead"] != NONE) & (self._now - unseen["seen_at"] > _MISSED_FOR)
        if not is_due.any():
            return unseen
        due = self._leave_by_doors(unseen.compress(is_due))
        self._walk(due, due["ahead"])
        due["ahead"] = NONE
        rows = end_to_end(unseen.compress(~is_due), due)
        return rows.take(rows["seen_at"].argsort(kind="stable"))

    def _welcome(self, rows: Records, new: Indices, found: Indices, unseen: Records) -> Records:
        """Begin or resume the visits of those who have come into sight, and return those still unseen."""
        regions = self._regions
        people = self._people
        doors, metres = regions.entrance_near(rows["place"][new])
        arrived = people.arrived[people.seen][new]
        has_entered = (doors != NONE) & ~self._is_idle[doors] & arrived
        is_first = np.ones(len(new), bool)
        if len(unseen):
            back, hidden = join(
                rows.take(new), found[new], np.where(has_entered, metres, np.inf), unseen, regions
            )
            is_first[back] = False
            resumed = unseen.take(hidden)
            has_crossed = (resumed["ahead"] != NONE) & (resumed["region"] != found[new[back]])
            self._walk(resumed, np.where(has_crossed, resumed["ahead"], resumed["region"]))
            for name in ("region", "link", "since", "is_whole", "delay"):
                rows[name][new[back]] = resumed[name]
            unseen = np.delete(unseen, hidden)
        links = np.where(has_entered, doors, regions.appearance[found[new]])
        self._pass(rows, new[is_first & arrived], links[is_first & arrived])
        self._enter(rows, new[is_first & ~arrived], links[is_first & ~arrived], is_whole=False)
        return unseen

    def _give_up(self, unseen: Records, seen_in: Indices, counts: Numbers) -> Records:
        """End the visits of those long unseen, beyond as many as the twin believes to be hidden there."""
        regions = self._regions
        people = self._people
        patience = _UNSEEN_FOR + 3 * regions.length[unseen["region"]] / WALKING_SPEED
        is_late = self._now - unseen["seen_at"] > patience
        if not is_late.any():
            return unseen
        hidden = ~people.seen
        where = regions.locate((people.x + 1j * people.y)[hidden], np.full(hidden.sum(), regions.count))
        carried = np.bincount(where, people.presence[hidden], regions.count + 1)[:-1]
        in_sight = np.bincount(seen_in, minlength=regions.count)
        believed = regions.fitted((in_sight + carried).astype(float), counts) - in_sight
        order = unseen["region"].argsort(kind="stable")
        younger = np.empty(len(unseen))
        ordered = unseen["region"][order]
        younger[order] = ordered.searchsorted(ordered, side="right") - 1 - np.arange(len(unseen))
        is_lost = is_late & (younger + 0.5 > 1.5 * believed[unseen["region"]])
        lost = unseen.compress(is_lost)
        self._pass(lost, np.arange(len(lost)), regions.vanishing[lost["region"]])
        return unseen.compress(~is_lost)

    def _walk(self, rows: Records, ends: Indices) -> None:
        """Take each of `rows` to its region in `ends`."""
        regions = self._regions
        moving = np.flatnonzero(rows["region"] != ends)
        pairs = rows["region"][moving] * regions.count + ends[moving]
        legs: dict[int, list[tuple[Indices, Indices]]] = {}
        for pair in set(pairs.tolist()):
            who = moving[pairs == pair]
            start, end = divmod(pair, regions.count)
            route = regions.route(start, end, rows["place"][who])
            if not route:
                route = [
                    np.full(len(who), link) for link in (regions.vanishing[start], regions.appearance[end])
                ]
            for leg, links in enumerate(route):
                legs.setdefault(leg, []).append((who, links))
        for parts in legs.values():
            self._pass(rows, *map(np.concatenate, zip(*parts, strict=True)))

    def _pass(self, rows: Records, who: Indices, links: Indices) -> None:
        """End the visits of `who` at `links`, and begin their next."""
        if len(who):
            visit = rows.take(who)
            before = np.where(visit["is_whole"] & (visit["region"] != OUTSIDE), visit["link"], NONE)
            stay = (self._time_of(visit["seen_at"]) - visit["since"]).clip(min=0)
            self._log.append(
                Passages(links, before, stay, visit["delay"], visit["is_slow"] | visit["was_slow"])
            )
            self._enter(rows, who, links, is_whole=True)

    def _time_of(self, seen_at: Numbers) -> Numbers:
        """When people passed a link: half a look before they were seen, or after they last were."""
        return np.minimum(seen_at + self._half, self._now - self._half)

    def _enter(self, rows: Records, who: Indices, links: Indices, *, is_whole: bool) -> None:
        rows["region"][who] = self._regions.target[links]
        rows["link"][who] = links
        rows["since"][who] = self._time_of(rows["seen_at"][who])
        rows["is_whole"][who] = is_whole
        rows["delay"][who] = 0
        rows["entered_at"][who] = rows["place"][who]
