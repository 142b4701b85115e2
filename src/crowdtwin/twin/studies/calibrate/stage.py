"""Let the simulator act out clips: all at once, as the members of one ensemble."""

import numpy as np
import shapely

from crowdtwin.base.arrays import Points, Records
from crowdtwin.sim.crowd import ABSENT, ARRIVED, NO_GOAL, UNDECIDED, WALKING, Crowd
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Zone
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.studies.calibrate.clips import Clips
from crowdtwin.twin.studies.calibrate.tracks import TICK

_AIM_CELL = 0.5  # m: aims within one cell share a goal


class Stage:
    """People come on where and as fast as they were recorded, and the router leads them to their aim."""

    def __init__(self, layout: Layout, clips: Clips, model: ModelSettings, threads: int = 1) -> None:
        self.clips, self._threads = clips, threads
        cells, cell_of = np.unique(np.round(clips.aim[clips.acted] / _AIM_CELL), return_inverse=True)
        x, y, storeys = layout.plane.to_plan(cells.real * _AIM_CELL, cells.imag * _AIM_CELL)
        boxes = (shapely.Point(xy).buffer(_AIM_CELL / 2, cap_style="square") for xy in zip(x, y, strict=True))
        stops = [
            Zone(shape=box, storey=layout.plane.storeys[s]) for box, s in zip(boxes, storeys, strict=True)
        ]
        self._world = layout.world(model, stops)
        self._goal = np.full(clips.acted.shape, NO_GOAL)
        self._goal[clips.acted] = sum(not door.is_inner for door in layout.plan.of(Door)) + cell_of

    def act(self, model: ModelSettings, seed: int, *, own_pace: bool = False) -> Points:
        """Everyone's place, as [clip, slot, tick]. Someone who reaches their aim is taken to walk on.

        Free speeds are drawn, or with `own_pace` lie as far from the mean as each person's own does.
        """
        clips, simulator = self.clips, Simulator(self._world, model)
        crowd = Crowd.of(clips.acted.shape[1], model, members=len(clips), seed=seed)
        people, seen, first = crowd.people, clips.seen, clips.first
        people["goal"] = self._goal
        if own_pace:
            people["free_speed"] = model.free_speed + model.free_speed_spread * clips.pace
        places, velocity = np.zeros_like(clips.place), np.zeros(people.shape, complex)
        for tick in range(clips.ticks):
            people["status"][~clips.acted] = ABSENT
            put = seen[..., tick] & (~clips.acted | (first == tick))
            places[put, tick], velocity[put] = clips.place[put, tick], clips.velocity[put, tick]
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
    people["vx"], people["vy"], people["desired_speed"] = velocity.real, velocity.imag, abs(velocity)
    people["heading_x"], people["heading_y"] = heading.real, heading.imag
    people["status"], people["waypoint"], people["wall_slack"] = WALKING, UNDECIDED, 0
    return people
