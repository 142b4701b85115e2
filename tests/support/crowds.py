"""Small crowds in mid-run that between them use every pass. Each function gives a simulator and a crowd."""

import numpy as np
from shapely import Point, box
from support.scenes import Scene, line, spread
from support.sites import feature, hall
from support.venues import Venue

from crowdtwin.sim.behaviours.groups import form_groups
from crowdtwin.sim.crowd import NO_GOAL, Crowd
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.plan import Door, Escalator, Floor, Lift, Line, Obstacle, Stairs
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.forecast.agents.destinations import HAZARDS, BoardingTimetable
from crowdtwin.twin.forecast.agents.metrics import EnsembleMetrics
from crowdtwin.twin.forecast.agents.path_following import REFERENCES, PathFollowing
from crowdtwin.twin.forecast.agents.reference import REFERENCE
from crowdtwin.twin.forecast.agents.samples import LEAVES, UNKNOWN, blank_samples

ROOM = [
    Floor(shape=box(0, 0, 12, 8)),
    Obstacle(shape=box(6, 0, 6.2, 3.5)),
    Obstacle(shape=box(6, 4.5, 6.2, 6.5)),
    Door(id="gap", shape=line(6.1, 3.5, 6.1, 4.5), from_zone="west"),
    Door(id="back", shape=line(6.1, 6.5, 6.1, 8), from_zone="west"),
    Door(id="west", shape=line(0, 3, 0, 4)),
    Door(id="east", shape=line(12, 3.5, 12, 4.3)),
]


def with_members(scene, members):
    crowd = Crowd.of(len(scene.people), scene.settings, members=members)
    for name in ("x", "y", "status", "goal"):
        crowd.people[name] = scene.people[name]
    return crowd


def after(seconds, simulator, crowd):
    simulator.advance(crowd, round(seconds / simulator.settings.step))
    return simulator, crowd


def doors(_):
    """A queue at an inner door, people leaving through a porch, and others yet to appear."""
    scene = Scene(ROOM, spread(60, 1, 0.5, 5.5, 7.5), ["east"] * 50 + ["west"] * 10)
    crowd = with_members(scene, 2)
    crowd.people["appears"][:, -10:] = np.arange(75, 95, 2)
    return after(8, scene.simulator, crowd)


def shut_door(folder):
    simulator, crowd = doors(folder)
    return simulator.with_doors({"gap": Passage.CLOSED, "west": Passage.IN_ONLY}), crowd


def friction(_):
    settings = ModelSettings(step=0.05, stiffness=100, friction=300, time_gap=0)
    scene = Scene(ROOM, spread(30, 3.5, 2, 5.8, 6), "east", settings=settings)
    return after(2, scene.simulator, scene.crowd)


def storeys(_):
    plan = [
        *(Floor(shape=box(0, 0, 16, 10), storey=storey) for storey in "01"),
        Escalator(id="escalator", shape=line(6, 5, 9, 5), to_storey="1", flow=0.5),
        Stairs(id="stairs", shape=line(6, 9, 9, 9), to_storey="1", width=1),
        Lift(id="lift", shape=box(6, 0, 8, 2), to_storeys=("1",)),
        Door(id="exit", shape=line(16, 4, 16, 5), storey="1"),
    ]
    scene = Scene(plan, spread(30, 0, 0, 5, 10))
    return after(9, scene.simulator, with_members(scene, 2))


def venue(folder, services):
    features = [
        *hall(),
        feature("obstacle", box(14, 6, 15, 10)),
        feature("attraction", Point(16, 12), dwell=4),
        feature("terrain", box(5, 0, 12, 20), friction=0.8),
        feature("lighting", box(10, 0, 25, 20), brightness=0.2),
        *([feature("service", line(10, 12, 4, 12), id="desk", service_time=1)] if services else []),
    ]
    steps = [{"serve": "desk"}] * services + [{"browse": ["left", "right"], "seconds": 2}]
    journeys = [{"id": "visit", "share": 0.5, "steps": steps}]
    keys = {"journeys": journeys, "herding": {}, "evacuation": {"reaction": [0, 1]}}
    site = Venue(folder, features, spread(30, 5, 5, 13, 15), speed=None, members=2, **keys)
    form_groups(site.crowd, [(slot, slot + 1, 0.7) for slot in range(0, 29, 3)])
    after(2, site.mover, site.crowd)
    return site


def behaviours(folder):
    """Journeys, sights, herding, groups, terrain and lighting."""
    site = venue(folder, services=False)
    return site.mover, site.crowd


def queues(folder):
    site = venue(folder, services=True)
    return site.mover, site.crowd


def alarm(folder):
    site = venue(folder, services=False)
    return site.space.evacuation(), site.crowd


def forecast(_):
    """People follow references along trails of two samples, and are counted over a line."""
    scene = Scene([*ROOM, Line(id="count", shape=line(3, 0, 3, 8))], spread(30, 1, 0.5, 3, 7.5))
    crowd, world = with_members(scene, 2), scene.simulator.world
    samples, references = blank_samples(60), np.zeros(crowd.people.shape, REFERENCE)
    samples["x"], samples["y"] = (
        np.r_[scene.people["x"], scene.people["x"] + 1],
        np.tile(scene.people["y"], 2),
    )
    samples["dx"], samples["onward"] = 1, np.r_[30:60, [LEAVES] * 30]
    references["x"], references["y"], references["sample"] = (
        scene.people["x"] + 1,
        scene.people["y"],
        np.arange(30),
    )
    references["pace"], references["door"], references["leads_until"] = 1, 1, np.linspace(0, 5, 30)
    references["last"] = UNKNOWN
    crowd.people["goal"], crowd.states[REFERENCES] = NO_GOAL, references
    timetable = BoardingTimetable(np.zeros(2, bool), departures=())
    crowd.states[HAZARDS] = timetable.hazards(members=2, seconds=10)
    passes = (
        PathFollowing(samples, world.routes, scene.settings, timetable.rows),
        EnsembleMetrics.of(scene.layout),
    )
    return after(1, Simulator(world, scene.settings, passes), crowd)


CROWDS = (doors, shut_door, friction, storeys, behaviours, queues, alarm, forecast)
