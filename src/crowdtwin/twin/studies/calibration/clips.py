"""Cut a recording into clips, and simulate them all at once as the members of one ensemble."""

from dataclasses import dataclass, fields
from functools import cached_property
from typing import Self

import numpy as np
import shapely
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Numbers, Points, Records
from crowdtwin.sim.crowd import ABSENT, ARRIVED, NO_GOAL, UNDECIDED, WALKING, Crowd
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Zone
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.studies.calibration.tracks import TICK, SampledTracks

# The numbers below are chosen, not fitted.
RUN_ON = 1.0  # m past the end of a track, so that nobody slows for it or leaves a gap early

_AIM_BEYOND = 0.2  # m past where someone is when the clip ends, for each of its ticks
_MIN_LAST_STEPS = 0.2  # m in the last two ticks: a track that ends with less was lost, and did not leave
_MAX_PACE = 2.5  # standard deviations, as in the simulator

_AIM_CELL = 0.5  # m: aims within one cell share a goal


@dataclass(frozen=True)
class Clips:
    """Arrays of [clip, slot], some with a last axis of ticks. NaN stands for someone out of view."""

    place: Points
    velocity: Points
    aim: Points
    walks_out: NDArray[np.bool_]  # their aim is just past where they walked out of view
    pace: Numbers  # standard deviations by which their free speed is above the mean; 0 if unknown
    simulated: NDArray[np.bool_]  # False: they stop by choice, so they keep to their track and are not scored

    @classmethod
    def of(cls, tracks: SampledTracks, starts: Indices, ticks: int, layout: Layout) -> Self:
        chosen = [np.flatnonzero((tracks.tick >= start) & (tracks.tick <= start + ticks)) for start in starts]
        shape = len(starts), max(len(np.unique(tracks.person[samples])) for samples in chosen)
        place, velocity = np.full((2, *shape, ticks + 1), complex(np.nan, np.nan))
        aim = np.zeros(shape, complex)
        pace = np.zeros(shape)
        simulated = np.zeros(shape, bool)
        walks_out = np.zeros(shape, bool)
        paces = _paces(tracks.free_speeds)
        for clip, (start, samples) in enumerate(zip(starts, chosen, strict=True)):
            people, slot, seen = np.unique(tracks.person[samples], return_inverse=True, return_counts=True)
            cells = (clip, slot, tracks.tick[samples] - start)
            used = (clip, slice(len(people)))
            place[cells] = _on_floor(layout, tracks.place[samples])
            velocity[cells] = tracks.velocity[samples]
            lasts = samples[seen.cumsum() - 1]
            bounds = (_bound_for(tracks, last, ticks * _AIM_BEYOND) for last in lasts)
            aims, walks_out[used] = zip(*bounds, strict=True)
            aim[used] = _on_floor(layout, np.array(aims))
            pace[used] = paces[people]
            simulated[used] = (seen > 1) & (np.bincount(slot, tracks.lingering[samples]) <= 1)
        return cls(place, velocity, aim, walks_out, pace, simulated)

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


def _paces(speeds: Numbers) -> Numbers:
    known = speeds[np.isfinite(speeds)]
    if len(known) < 2 or not known.std():
        return np.zeros(len(speeds))
    paces: Numbers = np.nan_to_num((speeds - known.mean()) / known.std())
    return paces.clip(-_MAX_PACE, _MAX_PACE)


def _bound_for(tracks: SampledTracks, sample: int, beyond: float) -> tuple[complex, bool]:
    """Someone's aim, `beyond` metres along their track or just past its end, and whether they walk out."""
    person = tracks.person[sample]
    start, end = tracks.ends[person - 1] if person else 0, tracks.ends[person]
    ahead = tracks.place[sample:end]
    if len(far := ahead[abs(ahead - ahead[0]) >= beyond]):
        return far[0], False
    last_steps = ahead[-1] - tracks.place[max(end - 3, start)]
    walks_out = abs(last_steps) >= _MIN_LAST_STEPS and tracks.tick[end - 1] < tracks.last_tick
    return ahead[-1] + RUN_ON * np.exp(1j * np.angle(last_steps)), walks_out


def _on_floor(layout: Layout, places: Points) -> Points:
    x, y = layout.onto_floor(places.real, places.imag)
    return x + 1j * y


class ClipSimulator:
    """People enter at their recorded position and velocity, and are routed to where their track leads."""

    def __init__(self, layout: Layout, clips: Clips, model: ModelSettings, threads: int = 1) -> None:
        self.clips = clips
        self._threads = threads
        cells, cell_of = np.unique(np.round(clips.aim[clips.simulated] / _AIM_CELL), return_inverse=True)
        x, y, storeys = layout.plane.to_plan(cells.real * _AIM_CELL, cells.imag * _AIM_CELL)
        boxes = (shapely.Point(xy).buffer(_AIM_CELL / 2, cap_style="square") for xy in zip(x, y, strict=True))
        stops = [
            Zone(shape=box, storey=layout.plane.storeys[s]) for box, s in zip(boxes, storeys, strict=True)
        ]
        self._world = layout.world(model, stops)
        self._goal = np.full(clips.simulated.shape, NO_GOAL)
        self._goal[clips.simulated] = sum(not door.is_inner for door in layout.plan.of(Door)) + cell_of

    def run(self, model: ModelSettings, seed: int, *, own_pace: bool = False) -> Points:
        """Everyone's place, as [clip, slot, tick]. Someone who reaches their aim is taken to walk on.

        Free speeds are drawn, or with `own_pace` lie as far from the mean as each person's own does.
        """
        clips = self.clips
        simulator = Simulator(self._world, model)
        crowd = Crowd.of(clips.simulated.shape[1], model, members=len(clips), seed=seed)
        people = crowd.people
        seen = clips.seen
        first = clips.first
        people["goal"] = self._goal
        if own_pace:
            people["free_speed"] = model.free_speed + model.free_speed_spread * clips.pace
        places = np.zeros_like(clips.place)
        velocity = np.zeros(people.shape, complex)
        for tick in range(clips.ticks):
            people["status"][~clips.simulated] = ABSENT
            put = seen[..., tick] & (~clips.simulated | (first == tick))
            places[put, tick] = clips.place[put, tick]
            velocity[put] = clips.velocity[put, tick]
            people[put] = _placed(people[put], places[put, tick], velocity[put])
            simulator.advance(crowd, round(TICK / model.step), threads=self._threads)
            people["status"][people["waypoint"] == ARRIVED] = ABSENT
            on = people["status"] == WALKING
            velocity[on] = (people["x"] + 1j * people["y"] - places[..., tick])[on] / TICK
            places[..., tick + 1] = places[..., tick] + velocity * TICK
        return np.where(np.arange(clips.ticks + 1) == first[..., None], clips.place, places)


def _placed(people: Records, place: Points, velocity: Points) -> Records:
    heading = np.exp(1j * np.angle(velocity))
    people["x"], people["y"] = place.real, place.imag
    people["vx"] = velocity.real
    people["vy"] = velocity.imag
    people["desired_speed"] = abs(velocity)
    people["heading_x"], people["heading_y"] = heading.real, heading.imag
    people["status"] = WALKING
    people["waypoint"] = UNDECIDED
    people["wall_slack"] = 0
    return people
