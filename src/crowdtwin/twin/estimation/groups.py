"""Who walks with whom: a graph over the people in view, weighted by the log-odds of being companions.

Each person keeps a tie to a few neighbours. With r the neighbour's offset (m), u the recent mean difference
of their velocities and s their speed (m/s), a tie's log-odds L is a sequential probability ratio (Wald 1945):

    L' = L + w (_PLACE_WEIGHT ln(f(r) / strangers) + ln(t(u; σ(s)) / t(u; a wider σ(s))))
    w = metres walked / _STRIDE
    f(r) = _ABREAST t(r ± _SPACING across the way; _IN_LINE) + (1 - _ABREAST) t(r; _LOOSE)

where t is a bivariate Student density, and σ grows with the speed. Companions tend to walk abreast and at one
velocity (Moussaïd et al., 2010). `strangers` is the density of people who go the same way, taken ahead and
behind at a distance that no party spans. Where those also have this person's very velocity, and are denser
than f, the tie fades. So a stream or a moving queue explains its own closeness, and a compact party does not.

Evidence comes by the metre, so standing neither makes nor breaks a tie, and the frame rate does not matter.
Running well above one's own pace makes none. That pace starts at no more than the site's mean, so that this
also holds for those who come into view at a run. A group is a connected part of the ties that are likely
from both ends, unless it is too large for a party.
"""

import math
from collections import deque

import numpy as np

from crowdtwin.base.arrays import Indices, Points, Records
from crowdtwin.detectors.evidence import ALONE, SCAN_INTERVAL
from crowdtwin.detectors.sampling.samples import length
from crowdtwin.ingest.times import NEVER, SECOND
from crowdtwin.sim.jit import brief, inlined, routine
from crowdtwin.twin.estimation.tracks.association import Keys
from crowdtwin.twin.state.people import People

MAX_GROUP = 50  # people; chosen: a coach party

_SPACING = 0.75  # m between two who walk abreast; cited: Zanlungo, Ikeda and Kanda (2014)

# Fitted on the first half of the ETH walking pedestrians (Pellegrini et al., 2009), together with
# simulated strangers, overtakers and parties.
_ABREAST = 0.27  # share of companions who walk side by side
_IN_LINE = 0.2  # m: scale of their offset from that place
_LOOSE = 0.95  # m: scale of the offset of the others
_SPREAD = 0.025  # m/s: scale of companions' difference in velocity, at rest
_SPREAD_BY_SPEED = 0.11  # what each m/s of speed adds to that
_STRANGER_SPREAD = 0.25  # the same for strangers who go the same way
_DENSITY = 0.027  # people/m² of such strangers, where none is seen
_PRIOR = -0.9  # log-odds of a new tie
_STRIDE = 1.7  # m of walking that make one independent observation
_MAX_AGAINST = 1.7  # log-odds that one observation can take away, so that a tracker's jump parts nobody
_DRIFT_METRES = 0.85  # walked, over which the difference of velocities is averaged
_PLACE_WEIGHT = 0.85  # of the evidence of the offset, which changes little from one observation to the next
_TRAFFIC_WEIGHT = 2.8  # of the strangers seen, since they keep to lanes

# Chosen.
_MIN_LOG_ODDS = -4.0
_MAX_LOG_ODDS = 8.0
_FADE_IN_STREAM = 0.3  # log-odds that a stream takes from a tie in one observation, at most
_TIES = 8  # for each person
_REACH = 2.5  # m within which a tie begins
_PARTED = 6.0  # m at which a likely tie ends
_PROBE = 7.5  # m ahead and behind at which a stream is looked for, in discs of radius _REACH
_PASSERS_BY = 2.0  # people in those discs who do not yet make a stream
_STREAM_AREA = 8.0  # m² of such a disc that a narrow stream covers
_MAX_NEAR = 160  # people in such a disc: 8 to the m²
_STREAM_METRES = 6.0  # walked, over which the estimate of a stream decays
_STANDING = 0.35  # m/s
_WALKING_PACE = 1.3  # m/s: the least that is taken for someone's own pace
_RUNNING = 1.45  # times their pace
_MAX_PACE = 2.4  # m/s
_SETTLING = 2.0  # s of a new track from which its pace is taken
_PACE_SECONDS = 60.0  # time constant of the pace after that
_SITE_PACE_SECONDS = 300.0  # of walking in view, over which the site's mean pace is taken
_COMPACT = 9  # people within _REACH
_VELOCITY_SPAN = 3 * SECOND // 4  # over which a velocity is measured: more than a step's sway
_MAX_STEP = 2.5  # s that one update can stand for
# A huge crowd is updated less often, and in turns, so that it costs a bounded share of the time.
_SECONDS_PER_PERSON = 1e-5
_WEIGHED_PER_SECOND = 8000  # people

_NOBODY = -1
_LINE_PITCH = 1237  # between lines of cells in a hash table
_MEMBER = np.dtype(
    [
        ("age", np.float32),  # s in view
        ("pace", np.float32),  # m/s
        ("stream", np.float32),  # people/m² with this velocity
        ("traffic", np.float32),  # people/m² who go the same way
        ("walked", np.float32, _TIES),  # m over which the drift is averaged
        ("drift", np.complex64, _TIES),  # m/s: the mean difference of velocities
        ("partner", np.int32, _TIES),  # rows, or _NOBODY
        ("log_odds", np.float32, _TIES),
    ]
)


class GroupGraph:
    """The ties between the people now present. Nothing of it is stored."""

    def __init__(self) -> None:
        self._time = -NEVER
        self._updates = 0
        self._site_pace = _MAX_PACE  # m/s
        self._site_seconds = 0.0  # that it rests on
        self._past: deque[People] = deque()  # back to _VELOCITY_SPAN ago
        self._key: Keys = np.zeros(0, np.int64)
        self._labels: Keys = np.zeros(0, np.int64)
        self._members: Records = np.zeros(0, _MEMBER)

    def follow(self, people: People) -> None:
        """Update from the twin's people. Those who are only inferred keep their ties, and gain none."""
        if not self._is_due(people.time, len(people.key)):
            return
        # The filter's estimates hold the model's repulsion, which pushes a compact party apart. So where
        # people are close, their measurements are used as they are.
        place = people.measured_x + 1j * people.measured_y
        velocity = people.vx + 1j * people.vy
        estimated = people.x + 1j * people.y
        is_close = people.seen & (_neighbour_counts(estimated) >= _COMPACT)
        while len(self._past) > 1 and self._past[1].time <= people.time - _VELOCITY_SPAN:
            self._past.popleft()
        if self._past and np.count_nonzero(is_close):
            past = self._past[0]
            rows = _rows_of(people.key, past.key)
            known = np.flatnonzero(is_close & (rows != _NOBODY))
            rows = rows[known]
            seconds = (people.measured_at[known] - past.measured_at[rows]) / SECOND
            step = place[known] - (past.measured_x[rows] + 1j * past.measured_y[rows])
            is_timely = (seconds > 0) & (seconds <= _MAX_STEP)
            velocity[known[is_timely]] = step[is_timely] / seconds[is_timely]
        self._past.append(people)
        place = np.where(is_close, place, estimated)
        self.update(people.time, people.key, place, np.where(people.seen, velocity, np.nan))

    def update(self, time: int, key: Keys, place: Points, velocity: Points) -> None:
        """Weigh how people move now. A call that comes too soon after the last does nothing.

        Args:
            time: µs.
            key: one for each person, ascending. Whoever is missing loses their ties.
            place: x + iy in m.
            velocity: in m/s; NaN for someone who is not measured now, whose ties stand as they are.
        """
        seconds = (time - self._time) / SECOND
        if not self._is_due(time, len(key)):
            return
        members = _carried_over(self._members, _rows_of(self._key, key), np.zeros(len(key), _MEMBER))
        is_new = _rows_of(key, self._key) == _NOBODY  # so their velocity is not known yet
        turns = int(len(key) / (_WEIGHED_PER_SECOND * self._interval(len(key)))) + 1
        due = ((key + self._updates) % turns == 0).nonzero()[0]
        velocity = np.where(is_new, np.nan, velocity)
        if pace := _weigh(members, due, place, velocity, min(seconds * turns, _MAX_STEP), self._site_pace):
            step = min(seconds, _MAX_STEP)
            self._site_seconds = min(self._site_seconds + step, _SITE_PACE_SECONDS)
            self._site_pace += (pace - self._site_pace) * step / self._site_seconds
        self._updates += 1
        self._time = time
        self._key = key
        self._members = members
        self._labels = _components(members, key)

    def labels(self, key: Keys) -> Keys:
        """For each of the ascending keys, the smallest key in that person's group, or ALONE."""
        return _labels_of(_rows_of(key, self._key), self._labels)

    def _is_due(self, time: int, people: int) -> bool:
        return (time - self._time) / SECOND >= self._interval(people)

    @staticmethod
    def _interval(people: int) -> float:
        return max(SCAN_INTERVAL, _SECONDS_PER_PERSON * people)


@brief
def _rows_of(wanted: Keys, key: Keys) -> Indices:
    """Where each of `wanted` is in `key`, or _NOBODY. Both ascend."""
    rows = np.full(len(wanted), _NOBODY)
    row = 0
    for index in range(len(wanted)):
        while row < len(key) and key[row] < wanted[index]:
            row += 1
        if row < len(key) and key[row] == wanted[index]:
            rows[index] = row
    return rows


@brief
def _labels_of(rows: Indices, labels: Keys) -> Keys:
    found = np.full(len(rows), ALONE)
    for index, row in enumerate(rows):
        if row != _NOBODY:
            found[index] = labels[row]
    return found


@brief
def _carried_over(old: Records, new_rows: Indices, new: Records) -> Records:
    for row in range(len(new)):
        for tie in range(_TIES):
            new[row]["partner"][tie] = _NOBODY
    for old_row, row in enumerate(new_rows):
        if row != _NOBODY:
            new[row] = old[old_row]
            partners = new[row]["partner"]
            for tie in range(_TIES):
                if partners[tie] != _NOBODY:
                    partners[tie] = new_rows[partners[tie]]
    return new


@routine
def _weigh(
    members: Records, due: Indices, place: Points, velocity: Points, seconds: float, site_pace: float
) -> float:
    """Update the ties of those who are due. Returns the mean speed of the walkers among them, or 0."""
    walkers = 0
    speeds = 0.0
    grid = _hash_grid(place)
    near = np.empty(_MAX_NEAR, np.int64)
    for row in due:
        member = members[row]
        if math.isnan(velocity[row].real):
            continue
        speed = length(velocity[row])
        if member["age"] < _SETTLING:
            member["pace"] = max(min(speed, site_pace, _MAX_PACE), _WALKING_PACE)
        elif speed > _WALKING_PACE:
            member["pace"] += (min(speed, _MAX_PACE) - member["pace"]) * seconds / _PACE_SECONDS
        member["age"] += seconds
        if speed > _STANDING:
            walkers += 1
            speeds += speed
            _begin_ties(member, row, place, near[: _within_reach(grid, place, place[row], near)])
            stream, traffic = _strangers(grid, place, velocity, row, near)
            decay = math.exp(-speed * seconds / _STREAM_METRES)
            member["stream"] = max(stream, member["stream"] * decay)
            member["traffic"] = max(traffic, member["traffic"] * decay)
        partners = member["partner"]
        log_odds = member["log_odds"]
        for tie in range(_TIES):
            other = partners[tie]
            if other == _NOBODY or math.isnan(velocity[other].real):
                continue
            offset = place[other] - place[row]
            faster = max(speed, length(velocity[other]))
            if length(offset) > (_PARTED if log_odds[tie] > 0 else _REACH):
                partners[tie] = _NOBODY
            elif faster > _STANDING:
                metres = faster * seconds
                walked = min(member["walked"][tie], _DRIFT_METRES) + metres
                drift = member["drift"][tie]
                drift += (velocity[other] - velocity[row] - drift) * metres / walked
                member["walked"][tie] = walked
                member["drift"][tie] = drift
                evidence = _log_ratio(member, offset, (velocity[row] + velocity[other]) / 2, drift)
                if speed > _RUNNING * member["pace"]:
                    evidence = min(evidence, 0.0)
                total = log_odds[tie] + evidence * metres / _STRIDE
                log_odds[tie] = min(max(total, _MIN_LOG_ODDS), _MAX_LOG_ODDS)
    return speeds / max(walkers, 1)


@inlined
def _log_ratio(member: Records, offset: complex, common: complex, drift: complex) -> float:
    """ln(companions / strangers) of one observation. `common` is the two people's mean velocity."""
    speed = max(length(common), _STANDING)
    offset *= common.conjugate() / length(common) if length(common) else 1.0
    abreast = (_student(offset - _SPACING * 1j, _IN_LINE) + _student(offset + _SPACING * 1j, _IN_LINE)) / 2
    closeness = _ABREAST * abreast + (1 - _ABREAST) * _student(offset, _LOOSE)
    spread = _SPREAD + _SPREAD_BY_SPEED * speed
    alike = _student(drift, spread)
    by_place = math.log(closeness / (_DENSITY + _TRAFFIC_WEIGHT * member["traffic"]))
    by_velocity = math.log(alike / _student(drift, _SPREAD + _STRANGER_SPREAD * speed))
    in_the_open = max(_PLACE_WEIGHT * by_place + by_velocity, -_MAX_AGAINST)
    in_the_stream = math.log(closeness * alike / (member["stream"] * _student(0j, spread) + 1e-9))
    return min(in_the_open, max(in_the_stream, -_FADE_IN_STREAM))


@inlined
def _student(value: complex, scale: float) -> float:
    """The density of an isotropic bivariate Student distribution with 6 degrees of freedom."""
    return 1 / ((1 + _squared(value) / (6 * scale**2)) ** 4 * 2 * math.pi * scale**2)


@routine
def _strangers(
    grid: tuple[Indices, Indices], place: Points, velocity: Points, row: int, near: Indices
) -> tuple[float, float]:
    """People/m² ahead or behind who move as this person does, and those who only go the same way."""
    speed = length(velocity[row])
    spread = _SPREAD + _SPREAD_BY_SPEED * speed
    most_alike = 0.0
    same_way = 0
    for distance in (-_PROBE, _PROBE):
        alike = 0.0
        for index in range(_within_reach(grid, place, place[row] + distance / speed * velocity[row], near)):
            other = near[index]
            if _squared(velocity[other] - velocity[row]) < (speed / 2) ** 2:
                same_way += 1
                alike += _student(velocity[other] - velocity[row], 2 * spread) / _student(0j, 2 * spread)
        most_alike = max(most_alike, alike - _PASSERS_BY)
    return most_alike / _STREAM_AREA, same_way / (2 * math.pi * _REACH**2)


@inlined
def _begin_ties(member: Records, row: int, place: Points, near: Indices) -> None:
    """Tie to the nearest neighbours. A likely tie is never given up for a nearer one."""
    partners = member["partner"]
    log_odds = member["log_odds"]
    furthest = -1
    limit = 0.0
    for other in near:
        if furthest < 0:
            limit = 0.0
            for tie in range(_TIES):
                if partners[tie] == _NOBODY:
                    furthest = tie
                    limit = math.inf
                elif log_odds[tie] <= 0 and _squared(place[partners[tie]] - place[row]) > limit:
                    furthest = tie
                    limit = _squared(place[partners[tie]] - place[row])
        if other != row and _squared(place[other] - place[row]) < limit and _tie_to(partners, other) < 0:
            partners[furthest] = other
            log_odds[furthest] = _PRIOR
            member["walked"][furthest] = 0
            furthest = -1


@inlined
def _tie_to(partners: Indices, other: int) -> int:
    for tie in range(_TIES):
        if partners[tie] == other:
            return tie
    return -1


@routine
def _squared(offset: complex) -> float:
    return offset.real**2 + offset.imag**2


@routine
def _hash_grid(place: Points) -> tuple[Indices, Indices]:
    """Linked lists of the people in square cells: the first of each bucket, and the next of each person."""
    size = 64
    while size < 2 * len(place):
        size *= 2
    first = np.full(size, _NOBODY)
    following = np.empty(len(place), np.int64)
    for row in range(len(place)):
        bucket = _bucket(math.floor(place[row].real / _REACH), math.floor(place[row].imag / _REACH), first)
        following[row] = first[bucket]
        first[bucket] = row
    return first, following


@inlined
def _bucket(column: int, line: int, first: Indices) -> int:
    """The table's length is a power of two. In none of them do cells that touch share a bucket."""
    return (column + line * _LINE_PITCH) & (len(first) - 1)


@inlined
def _within_reach(grid: tuple[Indices, Indices], place: Points, centre: complex, near: Indices) -> int:
    """Fill `near` with the rows of those within _REACH of a point, and return their number."""
    first, following = grid
    count = 0
    column = math.floor(centre.real / _REACH)
    line = math.floor(centre.imag / _REACH)
    for cell in range(9):
        row = first[_bucket(column + cell % 3 - 1, line + cell // 3 - 1, first)]
        while row != _NOBODY and count < len(near):
            near[count] = row
            count += _squared(place[row] - centre) < _REACH**2
            row = following[row]
    return count


@routine
def _neighbour_counts(place: Points) -> Indices:
    """For each person, how many are within _REACH, with themselves, up to _COMPACT."""
    grid = _hash_grid(place)
    near = np.empty(_COMPACT, np.int64)
    counts = np.empty(len(place), np.int64)
    for row in range(len(place)):
        counts[row] = _within_reach(grid, place, place[row], near)
    return counts


@routine
def _components(members: Records, key: Keys) -> Keys:
    """Each person's label, by union-find over the likely ties."""
    parent = np.arange(len(key))
    for row in range(len(key)):
        for tie in range(_TIES):
            other = members[row]["partner"][tie]
            if other < row or members[row]["log_odds"][tie] <= 0:
                continue
            back = _tie_to(members[other]["partner"], row)
            if back >= 0 and members[other]["log_odds"][back] > 0:
                roots = _root(parent, row), _root(parent, other)
                parent[max(roots)] = min(roots)
    size = np.zeros(len(key), np.int64)
    for row in range(len(key)):
        parent[row] = parent[parent[row]]  # a parent is an earlier row, so it already names its root
        size[parent[row]] += 1
    labels = np.full(len(key), ALONE)
    for row in range(len(key)):
        if 1 < size[parent[row]] <= MAX_GROUP:
            labels[row] = key[parent[row]]
    return labels


@inlined
def _root(parent: Indices, row: int) -> int:
    while parent[row] != row:
        parent[row] = parent[parent[row]]
        row = parent[row]
    return row
