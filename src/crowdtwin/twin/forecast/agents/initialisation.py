"""Fill an ensemble with the people present and those to come, each with a reference trajectory.

Draws are stratified across the members, so the mean of a few members is as steady as that of many.
A wait that nobody has been seen to end lasts (its length so far + 90 s) (1/u - 1), for u uniform in (0, 1).
The people of a group share every draw, so that they stay together.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Floats, Indices, Integers, Mask, Numbers, Records
from crowdtwin.sim.crowd import ABSENT, WALKING, Crowd, Person
from crowdtwin.sim.jit import FAR, ZERO, f32, kernel, scalar
from crowdtwin.sim.random import uniform
from crowdtwin.sim.routes import Routes, distance, nearest_in_goal
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.walls import sight
from crowdtwin.twin.forecast.agents.arrivals import AHEAD, ArrivalStream
from crowdtwin.twin.forecast.agents.destinations import (
    HAZARDS,
    PLATFORM_REACH,
    BoardingTimetable,
    lateness_by_member,
)
from crowdtwin.twin.forecast.agents.path_following import REFERENCES, lead_of
from crowdtwin.twin.forecast.agents.reference import REFERENCE, Reference, advance_reference, start_reference
from crowdtwin.twin.forecast.agents.samples import LEAVES, NONE, STRIDE, UNKNOWN, TrailSample, blank_samples

# All chosen.
_RECENT_TRAILS = 25  # an origin's latest trails
_RECENT_SHARE = 0.5  # of its draws, that go to those
_REROUTE_LEAD = 15.0  # s before reaching something shut, at which people turn elsewhere
_MAX_STRIDES = 1500  # strides of a trail that are looked through for its door
_STANDING = 0.4  # m/s
_MEDIAN_WAIT = 90.0  # s: the median wait of someone who has just stopped, until the site shows otherwise
_STAY_STREAM = 40  # the random stream from which waits are drawn
_LAST_STEPS = 3  # strides to a timetabled door, before which someone waits who never stood still
_MAX_LAST_STEPS = 12  # likewise, from where they last stood
_WALKING_PACE = 0.8  # m/s, from which someone's speed is taken as their free speed


@dataclass(frozen=True, kw_only=True)
class InitialState:
    """The people on the site, by row."""

    motion: Records  # as last measured
    lag: Numbers  # s since then
    state: Numbers  # [x, y, vx, vy] now, on the floor
    presence: Numbers
    analogs: Integers  # [row, choice]; NONE is keeping straight on
    probabilities: Floats
    leader: Indices  # the row whose draws each shares: their own, unless they are in a group


class AgentRows(NamedTuple):
    """Some of the ensemble's people, in a flat list."""

    member: Indices
    motion: Records  # where and how each starts
    state: Numbers
    analog: Integers
    appears: Numbers  # s from now; negative for those last measured before now
    entry: Integers
    door: Integers  # to make for at once, without a reference, or NONE
    people: Records


class _Site(NamedTuple):
    samples: Records
    blocked: Mask
    routes: Routes
    hazard_rows: Integers


@dataclass(frozen=True, kw_only=True)
class EnsembleInitialiser:
    """Draws the members' initial states. One seed gives the same draws under any what-if."""

    samples: Records
    blocked: Mask  # by sample: it is at something shut
    entry_points: tuple[Numbers, ...]  # by door: [point, axis] in it
    routes: Routes
    timetable: BoardingTimetable
    settings: ModelSettings
    seed: int

    def crowd(
        self, present: InitialState, streams: list[ArrivalStream], members: int, seconds: float
    ) -> Crowd:
        """The people present keep their rows as their slots."""
        starts = np.flatnonzero(self.samples["entry"] != NONE)
        origins = self.samples["entry"][starts]
        groups = [self._present_people(present, members)]
        groups += [self._newcomers(s, starts[origins == s.origin], members, seconds) for s in streams]
        parts = AgentRows(*(np.concatenate(part, dtype=part[0].dtype) for part in zip(*groups, strict=True)))
        references = np.zeros(len(parts.member) + 1, REFERENCE)
        model = self.settings
        site = _Site(self.samples, self.blocked, self.routes, self.timetable.rows)
        _initialise(parts, references, site, f32(lead_of(model)), f32(model.step))

        order = parts.member.argsort(kind="stable")
        sizes = np.bincount(parts.member, minlength=members)
        is_used = np.arange(max(sizes.max(), 1)) < sizes[:, None]
        rows = np.full(is_used.shape, -1)  # a member with fewer people is filled up with nobody
        rows[is_used] = order
        people = np.concatenate([parts.people, Crowd.of(1, model).people[0]])
        states = {REFERENCES: references.take(rows), HAZARDS: self.timetable.hazards(members, seconds)}
        return Crowd(people.take(rows), states=states)

    def _present_people(self, present: InitialState, members: int) -> AgentRows:
        count = len(present.lag)
        random = np.random.default_rng(self.seed)
        strata = random.permuted(np.tile(np.arange(members), (2, count, 1)), axis=2)
        route, presence_draw = (strata + random.random((2, count, 1))) / members
        below = present.probabilities.cumsum(axis=1)[:, :-1]
        choice = (route[:, :, None] >= below[:, None, :]).sum(axis=2)
        row = np.tile(np.arange(count), members)
        leader = present.leader
        people = (
            Crowd.of(count, self.settings, members=members, seed=self.seed).people.take(leader, 1).ravel()
        )
        motion = present.motion.copy()
        for name in ("vx", "vy", "course_x", "course_y", "stood", "known"):
            motion[name] = motion[name][leader]
        people["status"] = np.where(presence_draw.T.ravel() < present.presence[row], WALKING, ABSENT)
        nowhere = np.full(len(row), NONE, np.int32)
        return AgentRows(
            member=np.repeat(np.arange(members), count),
            motion=motion.take(row),
            state=present.state[row],
            analog=np.take_along_axis(present.analogs, choice, axis=1)[leader].T.ravel(),
            appears=-present.lag[row],
            entry=nowhere,
            door=nowhere,
            people=people,
        )

    def _newcomers(self, stream: ArrivalStream, starts: Indices, members: int, seconds: float) -> AgentRows:
        """One even flow for the whole ensemble, dealt out at random: in each member it is Poisson."""
        random = np.random.default_rng([self.seed, stream.seed])
        due = np.arange(random.random(), np.interp(seconds, AHEAD, stream.arrived) * members) / members
        if (stream.is_diverted or not len(starts)) and (
            stream.door == NONE or not len(self.entry_points[stream.door])
        ):
            due = due[:0]
        count = len(due)
        if stream.spread:
            shares = random.gamma(stream.spread**-2, size=members)
            member = random.choice(members, count, p=shares / shares.sum())
        else:
            member = np.arange(count) % members
        people = Crowd.of(count, self.settings, seed=int(random.integers(2**31))).people[0]
        people["status"] = WALKING
        analog, door = np.full((2, count), NONE, np.int32)
        if len(starts):
            recent = random.exponential(_RECENT_TRAILS, count).astype(np.intp) % len(starts)
            back = np.where(
                random.random(count) < _RECENT_SHARE, recent, random.integers(len(starts), size=count)
            )
            analog[:] = starts[-1 - back]
            motion = self.samples.take(analog)
            motion["vx"], motion["vy"] = motion["dx"] / STRIDE, motion["dy"] / STRIDE
        else:  # nobody has been seen to come this way: they cross to another door
            motion = blank_samples(count)
            if count:
                motion["x"], motion["y"] = random.choice(self.entry_points[stream.door], count).T
                others = np.setdiff1d(np.flatnonzero(~self.timetable.is_timetabled), stream.door)
                door[:] = random.choice(others, count) if len(others) else stream.door
        state = np.stack([motion[name] for name in ("x", "y", "vx", "vy")], axis=1).astype(float)
        if stream.is_diverted and count:  # far behind their references, they find their own way
            state[:, :2] = random.choice(self.entry_points[stream.door], count)
            state[:, 2:] = 0
        appears = np.interp(due, stream.arrived, AHEAD)
        if stream.entry:
            appears += (lateness_by_member(stream.entry, members) - stream.entry.lateness[0])[member]
        entry = np.full(count, stream.door, np.int32)
        return AgentRows(member, motion, state, analog, appears, entry, door, people)


@kernel
def _initialise(parts: AgentRows, references: Records, site: _Site, lead: float, step: float) -> None:
    for row in range(len(parts.people)):
        person: Person = parts.people[row]
        reference: Reference = references[row]
        state = parts.state[row]
        appears = f32(parts.appears[row])
        person.x, person.y = state[0], state[1]
        person.vx, person.vy = state[2], state[3]
        person.appears = math.ceil(max(appears, ZERO) / step)
        reference.entry = parts.entry[row]
        reference.arrives = person.appears
        speed = math.hypot(person.vx, person.vy)
        if speed > _WALKING_PACE:
            person.free_speed = min(speed, 1.5 * person.free_speed)
        start_reference(reference, parts.motion[row], site.samples, parts.analog[row])
        _look_ahead(reference, parts.motion[row], site, appears, uniform(person.seed, 0, _STAY_STREAM))
        if reference.sample == NONE:
            reference.x, reference.y = person.x, person.y
            reference.vx, reference.vy = person.vx, person.vy
            appears = ZERO
        if parts.door[row] != NONE:
            reference.door = parts.door[row]
            reference.leads_until = ZERO
        reference.is_passenger = reference.door != NONE and site.hazard_rows[reference.door] != NONE
        reference.boards_at = FAR
        advance_reference(reference, site.samples, lead - min(appears, ZERO))


@scalar
def _look_ahead(reference: Reference, last: TrailSample, site: _Site, start: float, draw: float) -> None:
    """Find the door that a trail leaves by, until when it can be followed, and where it halts."""
    reference.door = NONE
    reference.leads_until = FAR
    reference.waits_x = FAR
    index = reference.sample
    end = last
    trail = NONE
    time = start
    seen_until = start
    strides = 0
    last_stood = -_MAX_LAST_STEPS - 1
    while index >= 0 and strides < _MAX_STRIDES:
        end = site.samples[index]
        if strides == 0 or end.trail == trail:
            last = end
            trail = end.trail
            seen_until = time
        if site.blocked[index] and reference.last == UNKNOWN:
            reference.leads_until = time - _REROUTE_LEAD
            reference.last = index
        if _is_standing(end):
            last_stood = strides
        index = end.onward
        time = time + STRIDE / reference.pace
        strides += 1
    if index == LEAVES and strides:
        reference.door = end.exit
    if reference.door == NONE and _is_standing(end):
        reference.door = _timetabled_door_near(site, end.x, end.y)
    if reference.door != NONE and site.hazard_rows[reference.door] != NONE:
        has_stood = strides - last_stood <= _MAX_LAST_STEPS
        _wait_after(reference, site.samples, min(last_stood if has_stood else strides, strides - _LAST_STEPS))
    elif (index != LEAVES or not strides) and (index >= 0 or _is_standing(last)):
        # Nobody has been seen to end a wait like this: it is as likely as not to last as long again.
        wait = (math.exp(last.stood) + _MEDIAN_WAIT) * (1 / draw - 1)
        reference.leads_until = min(reference.leads_until, seen_until + wait)


@scalar
def _wait_after(reference: Reference, samples: Records, strides: int) -> None:
    """Make a passenger's reference halt after so many strides, unless a barrier stops it sooner."""
    index = reference.sample
    if index == NONE:
        return
    is_barred = False
    for _ in range(strides):
        is_barred = is_barred or index == reference.last
        index = samples[index].onward
    reference.waits_x, reference.waits_y = samples[index].x, samples[index].y
    if not is_barred:
        reference.last = index
        reference.leads_until = FAR


@scalar
def _timetabled_door_near(site: _Site, x: float, y: float) -> int:
    """The nearest in sight that someone could be waiting for, or NONE."""
    nearest = NONE
    shortest = PLATFORM_REACH
    for door in range(len(site.hazard_rows)):
        if site.hazard_rows[door] != NONE:
            to_x, to_y = nearest_in_goal(site.routes.goals[door], site.routes.edges, x, y)
            away = distance(x, y, to_x, to_y)
            if away < shortest and sight(site.routes.walls, x, y, to_x, to_y, ZERO) >= ZERO:
                nearest = door
                shortest = away
    return nearest


@scalar
def _is_standing(sample: TrailSample) -> bool:
    return math.hypot(sample.course_x, sample.course_y) < _STANDING
