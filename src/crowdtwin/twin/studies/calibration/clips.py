"""Cut a recording into clips, and simulate them all at once as the members of one ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Numbers, Points, Records
from crowdtwin.sim.crowd import ABSENT, ARRIVED, NO_GOAL, UNDECIDED, WALKING, Crowd
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.metering import buckets
from crowdtwin.sim.plan import Door, Zone
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.simulator import Simulator
from crowdtwin.sim.world import World
from crowdtwin.twin.studies.calibration.excerpts import Excerpt
from crowdtwin.twin.studies.calibration.tracks import TICK, SampledTracks

# The numbers below are chosen, not fitted.
RUN_ON = 1.0  # m past the end of a track, so that nobody slows for it or leaves a gap early

_AIM_BEYOND = 0.2  # m past where someone is when the clip ends, for each of its ticks
_MIN_LAST_STEPS = 0.2  # m in the last two ticks: a track that ends with less was lost, and did not leave
_MAX_PACE = 2.5  # standard deviations, as in the simulator

_AIM_CELL = 0.5  # m: aims within one cell share a goal

_MIN_QUEUE = 4  # people, within _QUEUE_REACH of an opening's middle and slower than _QUEUE_SPEED
_QUEUE_REACH = 2.0  # m
_QUEUE_SPEED = 0.7  # m/s
_QUEUE_CREDIT = 0.6  # s of its flow that such an opening has in hand: the least at which nobody slows


@dataclass(frozen=True)
class Clips:
    """Arrays of [clip, slot], some with a last axis of ticks. NaN stands for someone out of view."""

    place: Points
    velocity: Points
    aim: Points
    walks_out: NDArray[np.bool_]  # their aim is just past where they walked out of view
    pace: Numbers  # standard deviations by which their free speed is above the mean; 0 if unknown
    simulated: NDArray[np.bool_]  # the others keep to their track, and are not scored
    stops: NDArray[np.bool_]  # they are not simulated because they stop by choice

    @classmethod
    def of(cls, tracks: SampledTracks, excerpts: Sequence[Excerpt], ticks: int, layout: Layout) -> Self:
        shape = len(excerpts), max(len(np.unique(tracks.person[one.samples])) for one in excerpts)
        place, velocity = np.full((2, *shape, ticks + 1), complex(np.nan, np.nan))
        aim = np.zeros(shape, complex)
        pace = np.zeros(shape)
        walks_out, simulated, stops = np.zeros((3, *shape), bool)
        paces = _paces(tracks.free_speeds)
        for clip, (start, samples, in_patch) in enumerate(excerpts):
            people, slot, seen = np.unique(tracks.person[samples], return_inverse=True, return_counts=True)
            cells = (clip, slot, tracks.tick[samples] - start)
            used = (clip, slice(len(people)))
            place[cells] = _on_floor(layout, tracks.place[samples])
            velocity[cells] = tracks.velocity[samples]
            lasts = seen.cumsum() - 1
            aims, walks_out[used] = _aims(tracks, samples[lasts], ticks * _AIM_BEYOND)
            aim[used] = _on_floor(layout, aims)
            pace[used] = paces[people]
            is_judged = in_patch[lasts] & (seen > 1)
            stops[used] = is_judged & (np.bincount(slot, tracks.lingering[samples]) > 1)
            simulated[used] = is_judged & ~stops[used]
        return cls(place, velocity, aim, walks_out, pace, simulated, stops)

    def __len__(self) -> int:
        return len(self.place)

    def take(self, clips: Indices) -> Self:
        return type(self)(*(getattr(self, field.name)[clips] for field in fields(self)))

    @staticmethod
    def at(array: Points, ticks: Indices) -> Points:
        """Each slot's value at a tick of its own."""
        return np.take_along_axis(array, ticks[..., None], -1)[..., 0]

    @property
    def ticks(self) -> int:
        return int(self.place.shape[-1]) - 1

    @cached_property
    def seen(self) -> NDArray[np.bool_]:
        return ~np.isnan(self.place)

    @cached_property
    def first(self) -> Indices:
        """[clip, slot]: the tick at which they come into view."""
        return np.asarray(self.seen.argmax(axis=-1))

    @cached_property
    def scored(self) -> NDArray[np.bool_]:
        return self.seen & self.simulated[..., None] & (np.arange(self.ticks + 1) > self.first[..., None])

    @cached_property
    def entries(self) -> list[tuple[Indices, Points, Points]]:
        """[tick]: who is put on their track, as flat slots, with their place and velocity."""
        puts = (self.seen[..., tick] & (~self.simulated | (self.first == tick)) for tick in range(self.ticks))
        return [
            (np.flatnonzero(put), self.place[put, tick], self.velocity[put, tick])
            for tick, put in enumerate(puts)
        ]


def _paces(speeds: Numbers) -> Numbers:
    known = speeds[np.isfinite(speeds)]
    if len(known) < 2 or not known.std():
        return np.zeros(len(speeds))
    paces: Numbers = np.nan_to_num((speeds - known.mean()) / known.std())
    return paces.clip(-_MAX_PACE, _MAX_PACE)


def _aims(tracks: SampledTracks, samples: Indices, beyond: float) -> tuple[Points, NDArray[np.bool_]]:
    """The aim of each, `beyond` metres along their track or just past its end, and whether they walk out."""
    person = tracks.person[samples]
    last = tracks.ends[person] - 1
    first = np.append(0, tracks.ends)[person]
    last_steps = tracks.place[last] - tracks.place[np.maximum(last - 2, first)]
    aims = tracks.place[last] + RUN_ON * np.exp(1j * np.angle(last_steps))
    walks_out = (abs(last_steps) >= _MIN_LAST_STEPS) & (tracks.tick[last] < tracks.last_tick)
    near = np.arange(len(samples))
    ahead = 0
    while len(near := near[samples[near] + ahead < last[near]]):
        ahead += 1
        place = tracks.place[samples[near] + ahead]
        is_far = abs(place - tracks.place[samples[near]]) >= beyond
        aims[near[is_far]] = place[is_far]
        walks_out[near[is_far]] = False
        near = near[~is_far]
    return aims, walks_out


def _on_floor(layout: Layout, places: Points) -> Points:
    x, y = layout.onto_floor(places.real, places.imag)
    return x + 1j * y


@dataclass(frozen=True)
class ClipSimulator:
    """People enter at their recorded position and velocity, and are routed to where their track leads."""

    clips: Clips
    world: World
    goal: Indices  # [clip, slot]
    is_queued: NDArray[np.bool_]  # [clip, opening]: whether a queue stands there when the clip starts
    threads: int

    @classmethod
    def of(cls, layout: Layout, clips: Clips, model: ModelSettings, threads: int = 1) -> Self:
        cells, cell_of = np.unique(np.round(clips.aim[clips.simulated] / _AIM_CELL), return_inverse=True)
        x, y, storeys = layout.plane.to_plan(cells.real * _AIM_CELL, cells.imag * _AIM_CELL)
        half = _AIM_CELL / 2
        boxes = shapely.box(x - half, y - half, x + half, y + half)
        stops = [
            Zone(shape=box, storey=layout.plane.storeys[s]) for box, s in zip(boxes, storeys, strict=True)
        ]
        goal = np.full(clips.simulated.shape, NO_GOAL)
        goal[clips.simulated] = sum(not door.is_inner for door in layout.plan.of(Door)) + cell_of
        world = layout.world(model, stops)
        return cls(clips, world, goal, _queued_openings(clips, world), threads)

    def take(self, clips: Indices) -> Self:
        return replace(
            self, clips=self.clips.take(clips), goal=self.goal[clips], is_queued=self.is_queued[clips]
        )

    def run(self, model: ModelSettings, seed: int, *, own_pace: bool = False) -> Points:
        """Everyone's place, as [clip, slot, tick]. Someone who reaches their aim is taken to walk on.

        Free speeds are drawn, or with `own_pace` lie as far from the mean as each person's own does.
        """
        clips = self.clips
        simulator = Simulator(self.world, model)
        crowd = Crowd.of(clips.simulated.shape[1], model, members=len(clips), seed=seed)
        people = crowd.people
        people["goal"] = self.goal
        bucket = buckets(crowd, self.world)
        bucket["credit"][self.is_queued] = _QUEUE_CREDIT * bucket["flow"][self.is_queued]
        if own_pace:
            people["free_speed"] = model.free_speed + model.free_speed_spread * clips.pace
        people = people.reshape(-1)
        status = people["status"]
        replayed = np.flatnonzero(~clips.simulated)
        places = np.zeros((clips.ticks + 1, len(people)), complex)
        velocity = np.zeros(len(people), complex)
        for tick, (slots, place, entry_velocity) in enumerate(clips.entries):
            status[replayed] = ABSENT
            places[tick, slots] = place
            velocity[slots] = entry_velocity
            _place(people, slots, place, entry_velocity)
            simulator.advance(crowd, round(TICK / model.step), threads=self.threads)
            status[people["waypoint"] == ARRIVED] = ABSENT
            moved = people["x"] + 1j * people["y"] - places[tick]
            velocity = np.where(status == WALKING, moved / TICK, velocity)
            places[tick + 1] = places[tick] + velocity * TICK
        return places.T.reshape(clips.place.shape)


def _queued_openings(clips: Clips, world: World) -> NDArray[np.bool_]:
    """[clip, opening]. Only the first of a crowd pass faster than an opening's capacity, so a clip that
    starts in a queue must not give them that head start again.
    """
    middles = world.openings["x"] + 1j * world.openings["y"]
    queued = np.zeros((len(clips), len(middles)), bool)
    for clip, (place, velocity) in enumerate(zip(clips.place[..., 0], clips.velocity[..., 0], strict=True)):
        slow = place[abs(velocity) < _QUEUE_SPEED]
        queued[clip] = (abs(slow[:, None] - middles) < _QUEUE_REACH).sum(axis=0) >= _MIN_QUEUE
    queued &= world.openings["is_exit"] == 0
    return queued


def _place(people: Records, slots: Indices, place: Points, velocity: Points) -> None:
    heading = np.exp(1j * np.angle(velocity))
    people["x"][slots] = place.real
    people["y"][slots] = place.imag
    people["vx"][slots] = velocity.real
    people["vy"][slots] = velocity.imag
    people["desired_speed"][slots] = abs(velocity)
    people["heading_x"][slots] = heading.real
    people["heading_y"][slots] = heading.imag
    people["status"][slots] = WALKING
    people["waypoint"][slots] = UNDECIDED
    people["wall_slack"][slots] = 0
