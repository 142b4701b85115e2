"""Fill an ensemble with the people present and those to come, each with a reference trajectory.

Draws are stratified across the members, so the mean of a few members is as steady as that of many.
A wait that nobody has been seen to end lasts (its length so far + 90 s) (1/u - 1), for u uniform in (0, 1).
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Floats, Indices, Integers, Mask, Numbers, Records
from crowdtwin.sim.crowd import ABSENT, WALKING, Crowd, Person
from crowdtwin.sim.jit import FAR, ZERO, f32, kernel, scalar
from crowdtwin.sim.random import uniform
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.forecast.agents.arrivals import AHEAD, ArrivalStream
from crowdtwin.twin.forecast.agents.path_following import REFERENCES, lead_of
from crowdtwin.twin.forecast.agents.reference import REFERENCE, Reference, advance_reference, start_reference
from crowdtwin.twin.forecast.agents.samples import LEAVES, NONE, STRIDE, TrailSample, blank_samples

# All chosen.
_RATE_SPREAD = 0.3  # the spread of an origin's rate between members, as a share of it
_RECENT_TRAILS = 25  # an origin's latest trails
_RECENT_SHARE = 0.5  # of its draws, that go to those
_REROUTE_LEAD = 15.0  # s before reaching something shut, at which people turn elsewhere
_MAX_STRIDES = 1500  # strides of a trail that are looked through for its door
_STANDING = 0.4  # m/s
_MEDIAN_WAIT = 90.0  # s: the median wait of someone who has just stopped, until the site shows otherwise
_STAY_STREAM = 40  # the random stream from which waits are drawn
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


@dataclass(frozen=True, kw_only=True)
class EnsembleInitialiser:
    """Draws the members' initial states. One seed gives the same draws under any what-if."""

    samples: Records
    blocked: Mask  # by sample: it is at something shut
    entry_points: tuple[Numbers, ...]  # by door: [point, axis] in it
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
        _initialise(parts, references, self.samples, self.blocked, f32(lead_of(model)), f32(model.step))

        order = parts.member.argsort(kind="stable")
        sizes = np.bincount(parts.member, minlength=members)
        is_used = np.arange(max(sizes.max(), 1)) < sizes[:, None]
        rows = np.full(is_used.shape, -1)  # a member with fewer people is filled up with nobody
        rows[is_used] = order
        people = np.concatenate([parts.people, Crowd.of(1, model).people[0]])
        return Crowd(people.take(rows), states={REFERENCES: references.take(rows)})

    def _present_people(self, present: InitialState, members: int) -> AgentRows:
        count = len(present.lag)
        random = np.random.default_rng(self.seed)
        strata = random.permuted(np.tile(np.arange(members), (2, count, 1)), axis=2)
        route, presence_draw = (strata + random.random((2, count, 1))) / members
        below = present.probabilities.cumsum(axis=1)[:, :-1]
        choice = (route[:, :, None] >= below[:, None, :]).sum(axis=2)
        row = np.tile(np.arange(count), members)
        people = Crowd.of(count, self.settings, members=members, seed=self.seed).people.reshape(-1)
        people["status"] = np.where(presence_draw.T.ravel() < present.presence[row], WALKING, ABSENT)
        nowhere = np.full(len(row), NONE, np.int32)
        return AgentRows(
            member=np.repeat(np.arange(members), count),
            motion=present.motion.take(row),
            state=present.state[row],
            analog=np.take_along_axis(present.analogs, choice, axis=1).T.ravel(),
            appears=-present.lag[row],
            entry=nowhere,
            door=nowhere,
            people=people,
        )

    def _newcomers(self, stream: ArrivalStream, starts: Indices, members: int, seconds: float) -> AgentRows:
        """One even flow for the whole ensemble, dealt out at random: in each member it is Poisson."""
        random = np.random.default_rng([self.seed, stream.seed])
        due = np.arange(random.random(), np.interp(seconds, AHEAD, stream.arrived) * members) / members
        if not len(starts) and (
            stream.origin >= len(self.entry_points) or not len(self.entry_points[stream.origin])
        ):
            due = due[:0]
        count = len(due)
        if stream.is_certain:
            member = np.arange(count) % members
        else:
            shares = random.gamma(_RATE_SPREAD**-2, size=members)
            member = random.choice(members, count, p=shares / shares.sum())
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
                motion["x"], motion["y"] = random.choice(self.entry_points[stream.origin], count).T
                doors = len(self.entry_points)
                door[:] = (stream.origin + random.integers(1, max(doors, 2), count)) % doors
        state = np.stack([motion[name] for name in ("x", "y", "vx", "vy")], axis=1).astype(float)
        appears = np.interp(due, stream.arrived, AHEAD)
        entry = np.full(count, stream.origin, np.int32)
        return AgentRows(member, motion, state, analog, appears, entry, door, people)


@kernel
def _initialise(
    parts: AgentRows,
    references: Records,
    samples: Records,
    blocked: Mask,
    lead: float,
    step: float,
) -> None:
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
        start_reference(reference, parts.motion[row], samples, parts.analog[row])
        _look_ahead(
            reference, parts.motion[row], samples, blocked, appears, uniform(person.seed, 0, _STAY_STREAM)
        )
        if reference.sample == NONE:
            reference.x, reference.y = person.x, person.y
            reference.vx, reference.vy = person.vx, person.vy
            appears = ZERO
        if parts.door[row] != NONE:
            reference.door = parts.door[row]
            reference.leads_until = ZERO
        advance_reference(reference, samples, lead - min(appears, ZERO))


@scalar
def _look_ahead(
    reference: Reference,
    last: TrailSample,
    samples: Records,
    blocked: Mask,
    start: float,
    draw: float,
) -> None:
    """Find the door that a trail leaves by, and until when it can be followed."""
    reference.door = NONE
    reference.leads_until = FAR
    index = reference.sample
    trail = NONE
    time = start
    seen_until = start
    for strides in range(_MAX_STRIDES):
        if index < 0:
            break
        sample: TrailSample = samples[index]
        if strides == 0 or sample.trail == trail:
            last = sample
            trail = sample.trail
            seen_until = time
        if blocked[index]:
            reference.leads_until = min(reference.leads_until, time - _REROUTE_LEAD)
        if sample.onward == LEAVES:
            reference.door = sample.exit
            return
        index = sample.onward
        time = time + STRIDE / reference.pace
    # Nobody has been seen to end a wait like this: it is as likely as not to last as long again.
    if index >= 0 or math.hypot(last.course_x, last.course_y) < _STANDING:
        wait = (math.exp(last.stood) + _MEDIAN_WAIT) * (1 / draw - 1)
        reference.leads_until = min(reference.leads_until, seen_until + wait)
