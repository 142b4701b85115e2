"""Carry people between storeys, no faster than each link's flow."""

import math
from dataclasses import dataclass

import numpy as np

from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.crowd import RIDING, UNDECIDED, WALKING, Crowd, Person
from crowdtwin.sim.jit import Floats, Records, kernel
from crowdtwin.sim.routes import NO_LINK, Node, Routes
from crowdtwin.sim.settings import DECISION_INTERVAL

_BOARDING_MARGIN = 0.3  # m beyond half the link's width


@dataclass(frozen=True)
class Links(Behaviour):
    routes: Routes
    step: float

    def prepare(self, crowd: Crowd) -> None:
        members, nodes = len(crowd.people), len(self.routes.nodes)
        crowd.states.setdefault("link_free_at", np.zeros((members, nodes), np.float32))
        crowd.states.setdefault("alights_at", np.zeros(crowd.people.shape, np.float32))

    def choose_goals(self, crowd: Crowd) -> None:
        free_at, alights_at = crowd.states["link_free_at"], crowd.states["alights_at"]
        _ride(self.routes, crowd.people, free_at, alights_at, crowd.step * self.step)


@kernel
def _ride(routes: Routes, people: Records, free_at: Floats, alights_at: Floats, now: float) -> None:
    for member in range(people.shape[0]):
        for slot in range(people.shape[1]):
            person: Person = people[member, slot]
            entry = person.waypoint
            if entry < 0 or routes.nodes[entry].link_to == NO_LINK:
                continue
            node: Node = routes.nodes[entry]
            if person.status == RIDING and now >= alights_at[member, slot]:
                person.x, person.y = routes.nodes[node.link_to].x, routes.nodes[node.link_to].y
                person.status, person.waypoint, person.wall_slack = WALKING, UNDECIDED, 0
            elif (
                person.status == WALKING
                and routes.onward[person.goal, entry] == node.link_to
                and free_at[member, entry] <= now
                and math.hypot(node.x - person.x, node.y - person.y) < node.link_width / 2 + _BOARDING_MARGIN
            ):
                person.status, person.vx, person.vy = RIDING, 0, 0
                alights_at[member, slot] = now + node.link_seconds
                free_at[member, entry] = (
                    max(free_at[member, entry], now - DECISION_INTERVAL) + 1 / node.link_flow
                )
