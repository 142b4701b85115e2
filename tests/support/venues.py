"""A site with behaviours, read from its files, and people on it."""

import numpy as np
from support.sites import write_site

from crowdtwin.sim.behaviours.minds import activities
from crowdtwin.sim.crowd import LEFT, NO_GOAL, WALKING, Crowd
from crowdtwin.sim.settings import DECISION_INTERVAL
from crowdtwin.twin.site.reader import load_site


class Venue:
    """`door` is one id or one for each person, and None is no goal. `mover` can be replaced at any time."""

    def __init__(
        self, folder, features, points, door="east", *, speed=1.3, appear=0, members=1, **behaviours
    ):
        self.space = space = load_site(write_site(folder, features, behaviours=behaviours)).space
        self.mover, model = space.simulator, space.settings.model
        self.crowd = Crowd.of(len(points), model, members=members)
        self.people = people = self.crowd.people
        people["x"], people["y"] = space.plane.from_plan(*np.transpose(points), 0)
        people["status"], people["appears"] = WALKING, np.round(np.divide(appear, model.step))
        doors = np.broadcast_to(door, len(points))
        people["goal"] = [self.mover.world.goal_ids.index(door) if door else NO_GOAL for door in doors]
        if speed is not None:
            people["free_speed"] = speed
        self._frames = []

    def run(self, seconds):
        """Go on for so long, or until everyone has left. The first member is kept at each decision."""
        for _ in range(round(seconds / DECISION_INTERVAL)):
            self.mover.advance(self.crowd, self.space.settings.model.steps_per_decision)
            self._frames.append((self.people[0].copy(), activities(self.crowd)[0]))
            if (self.people["status"] == LEFT).all():
                break
        self.history, self.activities = map(np.array, zip(*self._frames, strict=True))
        self.x, self.y, _ = self.space.plane.to_plan(self.history["x"], self.history["y"])
        self.speeds = np.hypot(self.history["vx"], self.history["vy"])
        gone = self.history["status"] == LEFT
        self.left_at = np.where(gone[-1], gone.argmax(axis=0) * DECISION_INTERVAL, np.inf)
        return self

    def seconds_in(self, activity):
        return ((self.activities == activity) & (self.history["status"] != LEFT)).sum(0) * DECISION_INTERVAL

    def began(self, activity):
        """When each person first took up an activity."""
        doing = self.activities == activity
        return np.where(doing.any(axis=0), doing.argmax(axis=0) * DECISION_INTERVAL, np.inf)
