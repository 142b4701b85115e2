"""The benchmark hall, with its simulator."""

from crowdtwin.sim.hall import hall as hall_world
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.simulator import Simulator


def hall(people, *, members=1, walls=False):
    settings = ModelSettings()
    world, crowd = hall_world(people, settings, members=members, walls=walls)
    return Simulator(world, settings), crowd
