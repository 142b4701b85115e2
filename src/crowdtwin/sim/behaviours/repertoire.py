"""The behaviours of one site: those that its settings and its plan ask for, in the order that they run."""

import math
from functools import cached_property

import numpy as np

from crowdtwin.base.arrays import Records
from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.behaviours.attraction import Attraction, Attractors
from crowdtwin.sim.behaviours.automaton import Automaton
from crowdtwin.sim.behaviours.environment import Maps, attractors_of, lattice_of, speed_factors
from crowdtwin.sim.behaviours.floor_field import Lattice
from crowdtwin.sim.behaviours.groups import Groups
from crowdtwin.sim.behaviours.herding import Herding
from crowdtwin.sim.behaviours.minds import GAIT
from crowdtwin.sim.behaviours.services import Services
from crowdtwin.sim.behaviours.settings import BehaviourSettings, GroupSettings
from crowdtwin.sim.behaviours.state_machine import StateMachine
from crowdtwin.sim.behaviours.states import Activity, inherited
from crowdtwin.sim.behaviours.stops import Stops
from crowdtwin.sim.behaviours.terrain import Terrain
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.world import World


class Repertoire:
    """Builds a site's world, its behaviours and its automaton from its plan and settings."""

    def __init__(self, layout: Layout, model: ModelSettings, settings: BehaviourSettings, maps: Maps) -> None:
        """Compiles nothing. Raises ValueError for what cannot work on this plan."""
        self._layout = layout
        self._model = model
        self._settings = settings
        self._stops = Stops(layout, settings.journeys)
        self._gaits = _gaits(model, settings)
        self._factors = speed_factors(layout, maps, settings.lighting)
        self._attractors = attractors_of(layout, maps, settings.attraction)

    @cached_property
    def world(self) -> World:
        return self._layout.world(self._model, self._stops.features())

    @cached_property
    def services(self) -> Services:
        ids = tuple(service.id for service in self._stops.services)
        return Services(self.world, self._model.step, ids, self._stops.desks())

    def behaviours(self, *, minded: bool = False, alarm: bool = False) -> tuple[Behaviour, ...]:
        """`minded` runs the state machine and groups even where nothing on the site asks for them."""
        world = self.world
        settings = self._settings
        gaits = self._gaits
        step = self._model.step
        passes: list[Behaviour] = []
        if self._stops.services:
            passes.append(self.services)
        if len(self._attractors) and not alarm:
            attractors = Attractors.of(self._attractors, world.plane)
            passes.append(Attraction(world, step, settings.attraction, attractors, gaits))
        if settings.herding:
            passes.append(Herding(world, step, settings.herding, gaits))
        if passes or settings.journeys or settings.states or settings.groups or minded or alarm:
            reaction = settings.evacuation.reaction_range if alarm else None
            passes.insert(0, StateMachine(world, step, self._stops.journeys(), gaits, reaction))
            passes.append(Groups(world, step, settings.groups or GroupSettings()))
        if self._factors.values.size:
            passes.append(Terrain(world, step, self._factors))
        return tuple(passes)

    def automaton(self, world: World) -> Automaton:
        """For `self.world` under some state of its doors."""
        speed = self._gaits["speed"][Activity.EVACUATE]
        return Automaton(
            world, self._model, self._settings, lattice=self._lattice, factors=self._factors, speed=speed
        )

    @cached_property
    def _lattice(self) -> Lattice:
        return lattice_of(self._layout)


def _gaits(model: ModelSettings, settings: BehaviourSettings) -> Records:
    gaits = np.zeros(len(Activity), GAIT)
    for activity in Activity:
        speed, relaxation, angle = (
            inherited(settings.states, activity, name) for name in ("speed", "relaxation", "attention_angle")
        )
        # Nobody can take up a velocity in less than a step, and trying would overshoot it.
        gaits[activity] = (
            speed,
            max(relaxation or model.relaxation, model.step),
            math.cos(math.radians(angle or 0) / 2),
        )
    return gaits
