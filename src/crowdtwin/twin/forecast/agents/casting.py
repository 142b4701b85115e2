"""Fill an ensemble with the people present and those to come, each with a guide.

Draws are stratified across the members, so the mean of a few members is as steady as that of many.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Floats, Integers, Numbers, Records
from crowdtwin.sim.crowd import ABSENT, WALKING, Crowd, Person
from crowdtwin.sim.jit import FAR, ZERO, f32, kernel, scalar
from crowdtwin.sim.random import uniform
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.forecast.agents.arrivals import AHEAD, Stream
from crowdtwin.twin.forecast.agents.following import GUIDES, lead_of
from crowdtwin.twin.forecast.agents.guides import GUIDE, Guide, set_out, walk_on
from crowdtwin.twin.forecast.agents.samples import LEAVES, NONE, STRIDE, Sample, blank_samples

_BURSTINESS = 0.3  # the spread of a place's rate between members, as a share of it
_RECENT_TRAILS, _RECENT_SHARE = 25, 0.5  # so many of a place's latest trails get this share of its draws
_WARNING = 15.0  # s before reaching something shut, at which people turn elsewhere
_FARTHEST = 1500  # strides of a trail that are looked through for its door
_STANDING = 0.4  # m/s
_PATIENCE = 90.0  # s: the middle wait of someone who has just stopped, until the site shows otherwise
_STAY_STREAM = 40
_WALKING_PACE = 0.8  # m/s, from which someone's speed is taken as their free speed


@dataclass(frozen=True, kw_only=True)
class Present:
    """The people on the site, by row."""

    moments: Records  # as last measured
    lag: Numbers  # s since then
    state: Numbers  # [x, y, vx, vy] now, on the floor
    presence: Numbers
    analogs: Integers  # [row, choice]; NONE is keeping straight on
    chances: Floats


class Parts(NamedTuple):
    """Some of the ensemble's people, in a flat list."""

    member: NDArray[np.intp]
    moments: Records  # where and how each starts
    state: Numbers
    analog: Integers
    appears: Numbers  # s from now; negative for those last measured before now
    entry: Integers
    door: Integers  # to make for at once, without a guide, or NONE
    people: Records


@dataclass(frozen=True, kw_only=True)
class Casting:
    samples: Records
    barred: NDArray[np.bool_]  # by sample: it is at something shut
    spots: tuple[Numbers, ...]  # by door: [point, axis] in it
    settings: ModelSettings
    seed: int

    def crowd(self, present: Present, streams: list[Stream], members: int, seconds: float) -> Crowd:
        """The people present keep their rows as their slots."""
        starts = np.flatnonzero(self.samples["entry"] != NONE)
        places = self.samples["entry"][starts]
        groups = [self._those_present(present, members)]
        groups += [self._newcomers(s, starts[places == s.place], members, seconds) for s in streams]
        parts = Parts(*(np.concatenate(part, dtype=part[0].dtype) for part in zip(*groups, strict=True)))
        guides = np.zeros(len(parts.member) + 1, GUIDE)
        model = self.settings
        _place(parts, guides, self.samples, self.barred, f32(lead_of(model)), f32(model.step))

        order, sizes = parts.member.argsort(kind="stable"), np.bincount(parts.member, minlength=members)
        is_used = np.arange(max(sizes.max(), 1)) < sizes[:, None]
        rows = np.full(is_used.shape, -1)  # a member with fewer people is filled up with nobody
        rows[is_used] = order
        people = np.concatenate([parts.people, Crowd.of(1, model).people[0]])
        return Crowd(people.take(rows), states={GUIDES: guides.take(rows)})

    def _those_present(self, present: Present, members: int) -> Parts:
        count, random = len(present.lag), np.random.default_rng(self.seed)
        strata = random.permuted(np.tile(np.arange(members), (2, count, 1)), axis=2)
        route, chance = (strata + random.random((2, count, 1))) / members
        below = present.chances.cumsum(axis=1)[:, :-1]
        choice = (route[:, :, None] >= below[:, None, :]).sum(axis=2)
        row = np.tile(np.arange(count), members)
        people = Crowd.of(count, self.settings, members=members, seed=self.seed).people.reshape(-1)
        people["status"] = np.where(chance.T.ravel() < present.presence[row], WALKING, ABSENT)
        nowhere = np.full(len(row), NONE, np.int32)
        return Parts(
            member=np.repeat(np.arange(members), count),
            moments=present.moments.take(row),
            state=present.state[row],
            analog=np.take_along_axis(present.analogs, choice, axis=1).T.ravel(),
            appears=-present.lag[row],
            entry=nowhere,
            door=nowhere,
            people=people,
        )

    def _newcomers(self, stream: Stream, starts: NDArray[np.intp], members: int, seconds: float) -> Parts:
        """One even flow for the whole ensemble, dealt out at random: in each member it is Poisson."""
        random = np.random.default_rng([self.seed, stream.seed])
        due = np.arange(random.random(), np.interp(seconds, AHEAD, stream.arrived) * members) / members
        if not len(starts) and (stream.place >= len(self.spots) or not len(self.spots[stream.place])):
            due = due[:0]
        count = len(due)
        if stream.is_certain:
            member = np.arange(count) % members
        else:
            shares = random.gamma(_BURSTINESS**-2, size=members)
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
            moments = self.samples.take(analog)
            moments["vx"], moments["vy"] = moments["dx"] / STRIDE, moments["dy"] / STRIDE
        else:  # nobody has been seen to come this way: they cross to another door
            moments = blank_samples(count)
            if count:
                moments["x"], moments["y"] = random.choice(self.spots[stream.place], count).T
                doors = len(self.spots)
                door[:] = (stream.place + random.integers(1, max(doors, 2), count)) % doors
        state = np.stack([moments[name] for name in ("x", "y", "vx", "vy")], axis=1).astype(float)
        appears, entry = np.interp(due, stream.arrived, AHEAD), np.full(count, stream.place, np.int32)
        return Parts(member, moments, state, analog, appears, entry, door, people)


@kernel
def _place(
    parts: Parts, guides: Records, samples: Records, barred: NDArray[np.bool_], lead: float, step: float
) -> None:
    for row in range(len(parts.people)):
        person: Person = parts.people[row]
        guide: Guide = guides[row]
        state, appears = parts.state[row], f32(parts.appears[row])
        person.x, person.y, person.vx, person.vy = state[0], state[1], state[2], state[3]
        person.appears = math.ceil(max(appears, ZERO) / step)
        guide.entry, guide.arrives = parts.entry[row], person.appears
        speed = math.hypot(person.vx, person.vy)
        if speed > _WALKING_PACE:
            person.free_speed = min(speed, 1.5 * person.free_speed)
        set_out(guide, parts.moments[row], samples, parts.analog[row])
        _look_ahead(
            guide, parts.moments[row], samples, barred, appears, uniform(person.seed, 0, _STAY_STREAM)
        )
        if guide.sample == NONE:
            guide.x, guide.y, guide.vx, guide.vy = person.x, person.y, person.vx, person.vy
            appears = ZERO
        if parts.door[row] != NONE:
            guide.door, guide.leads_until = parts.door[row], ZERO
        walk_on(guide, samples, lead - min(appears, ZERO))


@scalar
def _look_ahead(
    guide: Guide, last: Sample, samples: Records, barred: NDArray[np.bool_], start: float, luck: float
) -> None:
    """Find the door that a trail leaves by, and until when it can be followed."""
    guide.door, guide.leads_until = NONE, FAR
    index, trail, time, seen_until = guide.sample, NONE, start, start
    for strides in range(_FARTHEST):
        if index < 0:
            break
        sample: Sample = samples[index]
        if strides == 0 or sample.trail == trail:
            last, trail, seen_until = sample, sample.trail, time
        if barred[index]:
            guide.leads_until = min(guide.leads_until, time - _WARNING)
        if sample.onward == LEAVES:
            guide.door = sample.exit
            return
        index, time = sample.onward, time + STRIDE / guide.pace
    # Nobody has been seen to end a wait like this: it is as likely as not to last as long again.
    if index >= 0 or math.hypot(last.course_x, last.course_y) < _STANDING:
        patience = (math.exp(last.stood) + _PATIENCE) * (1 / luck - 1)
        guide.leads_until = min(guide.leads_until, seen_until + patience)
