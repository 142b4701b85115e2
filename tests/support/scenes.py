"""A plan with people on it, run through the simulator in plan coordinates."""

import numpy as np
import shapely

from crowdtwin.sim.crowd import ANY_EXIT, LEFT, WALKING, Crowd
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Plan
from crowdtwin.sim.settings import DECISION_INTERVAL, ModelSettings
from crowdtwin.sim.simulator import Simulator


def line(*numbers):
    return shapely.LineString(np.reshape(numbers, (-1, 2)))


def spread(count, left, bottom, right, top):
    """Points on a slightly shaken lattice that fills a box."""
    columns = int(np.ceil(np.sqrt(count * (right - left) / (top - bottom))))
    rows = int(np.ceil(count / columns))
    cells = np.array(np.divmod(np.arange(count), rows)).T + np.random.default_rng(0).uniform(
        0.35, 0.65, (count, 2)
    )
    return (left, bottom) + cells * ((right - left) / columns, (top - bottom) / rows)


class Scene:
    """`goal` is a door's id, one for each person, or None for any exit."""

    def __init__(self, features, points, goal=None, *, storey=0, speed=None, settings=None, stops=(), seed=0):
        self.settings = settings or ModelSettings()
        self.layout = Layout(Plan(tuple(features)))
        self.simulator = Simulator(self.layout.world(self.settings, stops), self.settings)
        self.crowd = Crowd.of(len(points), self.settings, seed=seed)
        self.people = people = self.crowd.people[0]
        people["x"], people["y"] = self.layout.plane.from_plan(*np.transpose(points), storey)
        ids = self.simulator.world.goal_ids
        people["status"] = WALKING
        people["goal"] = [
            ids.index(door) if door else ANY_EXIT for door in np.broadcast_to(goal, len(points))
        ]
        if speed is not None:
            people["free_speed"] = speed
        self.left_at = np.full(len(points), np.inf)
        self.frames = [self.people.copy()]

    def set_doors(self, **states):
        self.simulator = self.simulator.with_doors(states)
        return self

    def run(self, seconds):
        """Go on for so long, or until everyone has left. A frame is kept at each decision."""
        for _ in range(round(seconds / DECISION_INTERVAL)):
            self.simulator.advance(self.crowd, self.settings.steps_per_decision)
            self.frames.append(self.people.copy())
            gone = self.people["status"] == LEFT
            self.left_at[gone & np.isinf(self.left_at)] = self.crowd.step * self.settings.step
            if gone.all():
                break
        return self

    @property
    def history(self):
        """Records by frame and person."""
        return np.array(self.frames)

    @property
    def tracks(self):
        """x, y and storey, by frame and person."""
        return self.layout.plane.to_plan(self.history["x"], self.history["y"])

    @property
    def exits_taken(self):
        return np.array(self.simulator.world.goal_ids)[self.people["goal"]]

    @property
    def flow(self):
        """People leaving a second, between the 10th and the 90th percentile."""
        return 0.8 * len(self.people) / np.diff(np.percentile(self.left_at, [10, 90]))[0]

    def stays_on_the_floor(self):
        walking = self.history[self.history["status"] == WALKING]
        return shapely.contains_xy(self.layout.floor.buffer(0.005), walking["x"], walking["y"]).all()
