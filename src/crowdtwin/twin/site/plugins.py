"""The detectors and behaviours from outside crowdtwin that a site runs."""

import logging
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np

from crowdtwin.base.plugins import (
    BEHAVIOURS,
    DETECTORS,
    FAILURES,
    Plugin,
    PluginError,
    check_plugin_name,
    describe,
    installed,
    load_plugin,
)
from crowdtwin.detectors.detector import Detector
from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.sim.behaviour import Behaviour
from crowdtwin.sim.crowd import ABSENT, ANY_EXIT, LEFT, Crowd
from crowdtwin.sim.plan import Plan
from crowdtwin.sim.plane import Plane
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.world import World

DetectorFactory = Callable[..., Detector]  # a subclass, or a `partial` of one
BehaviourFactory = Callable[..., Behaviour]
PluginSettings = Mapping[str, Mapping[str, Any] | bool]  # the site file's `plugins`

# What a behaviour may change of a person, with the least and the most. All chosen. The kernels check no
# index or number, so they must never see anything else.
_INTENT = {
    "heading_x": (-1.001, 1.001),
    "heading_y": (-1.001, 1.001),
    "desired_speed": (0, 15),
    "free_speed": (0, 15),
    "relaxation": (0.01, 100),
}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class BehaviourContext:
    """What stays the same for a behaviour's whole life."""

    plan: Plan
    plane: Plane  # `to_plan(x, y)` gives metres on the plan, and the storey, of a person's x and y
    goals: tuple[str, ...]  # the ids that a person's `goal` is an index of
    model: ModelSettings


class PluginBehaviour(Behaviour):
    """The base class of a behaviour in another package. Override `choose_goals` or `adjust_motion`.

    They may change `goal`, `heading_x`, `heading_y`, `desired_speed`, `free_speed` and `relaxation` in
    `crowd.people`. Further keywords of the constructor are its settings in the site file.
    """

    def __init__(self, context: BehaviourContext) -> None:
        self.context = context


@dataclass(frozen=True)
class SitePlugins:
    """Those that were passed in from Python, and the failures of the site's behaviours."""

    detectors: tuple[Plugin, ...] = ()
    behaviours: tuple[Plugin, ...] = ()
    # The latest cause and the number of failures, by name. Threads may miscount.
    failures: dict[str, tuple[str, int]] = field(default_factory=dict, compare=False)

    def __bool__(self) -> bool:
        return bool(self.detectors or self.behaviours)

    def adding(self, detectors: Iterable[DetectorFactory], behaviours: Iterable[BehaviourFactory]) -> Self:
        return type(self)(
            (*self.detectors, *map(_passed, detectors)), (*self.behaviours, *map(_passed, behaviours))
        )

    def detectors_for(self, settings: PluginSettings) -> list[Plugin]:
        """All that are installed or were passed in, unless the site file switches them off."""
        return _chosen(DETECTORS, installed(DETECTORS), self.detectors, settings)

    def behaviours_for(self, settings: PluginSettings) -> list[Plugin]:
        """Those that were passed in, and those installed that the site file lists."""
        listed = [name for name in settings if name in installed(BEHAVIOURS)]
        return _chosen(BEHAVIOURS, listed, self.behaviours, settings)

    def missing(self, settings: PluginSettings) -> Iterator[tuple[str, str]]:
        """The name and the cause of each that the site file asks for, and that is not there."""
        if settings:
            passed = [plugin.name for plugin in (*self.detectors, *self.behaviours)]
            known = [*installed(DETECTORS), *installed(BEHAVIOURS), *passed]
            for name, own in settings.items():
                if own is not False and name not in known:
                    hint = suggest(name, known) if known else "install its package"
                    yield name, f"no detector or behaviour {quoted(name)} is installed: {hint}"

    def build_behaviours(
        self, settings: PluginSettings, plan: Plan, world: World, model: ModelSettings
    ) -> tuple[Behaviour, ...]:
        """One that cannot be built is left out."""
        context = BehaviourContext(plan, world.plane, tuple(world.goal_ids), model)
        built = []
        for plugin in self.behaviours_for(settings):
            try:
                behaviour = plugin.build(context)
                if not isinstance(behaviour, Behaviour):
                    raise PluginError("it is no subclass of crowdtwin.PluginBehaviour")
                built.append(_GuardedBehaviour(plugin.name, behaviour, world, self))
            except FAILURES as error:
                self.record_failure(plugin.name, error)
        return tuple(built)

    def record_failure(self, name: str, error: BaseException) -> None:
        _, times = self.failures.get(name, ("", 0))
        self.failures[name] = describe(error), times + 1
        if not times:
            trace = None if isinstance(error, PluginError) else error
            log.error("the %s behaviour failed: %s", name, describe(error), exc_info=trace)


@dataclass(frozen=True)
class _GuardedBehaviour(Behaviour):
    """Each hook works on a copy of the people, which is taken over only if it ends well."""

    name: str
    behaviour: Behaviour
    world: World
    plugins: SitePlugins

    def in_world(self, world: World) -> Self:
        try:
            return replace(self, behaviour=self.behaviour.in_world(world), world=world)
        except FAILURES as error:
            self.plugins.record_failure(self.name, error)
            return self

    def prepare(self, crowd: Crowd) -> None:
        self._run("prepare", crowd)

    def choose_goals(self, crowd: Crowd) -> None:
        self._run("choose_goals", crowd)

    def adjust_motion(self, crowd: Crowd) -> None:
        self._run("adjust_motion", crowd)

    def _run(self, hook: str, crowd: Crowd) -> None:
        if getattr(type(self.behaviour), hook, None) is getattr(Behaviour, hook):
            return
        copy = replace(crowd, people=crowd.people.copy(), states=dict(crowd.states))
        try:
            getattr(self.behaviour, hook)(copy)
            self._check(crowd, copy)
        except FAILURES as error:
            self.plugins.record_failure(self.name, error)
            return
        is_active = (crowd.people["status"] != ABSENT) & (crowd.people["status"] != LEFT)
        for name in (*_INTENT, "goal"):
            np.copyto(crowd.people[name], copy.people[name], where=is_active)
        crowd.states.update({name: state for name, state in copy.states.items() if name not in crowd.states})

    def _check(self, before: Crowd, after: Crowd) -> None:
        is_active = (before.people["status"] != ABSENT) & (before.people["status"] != LEFT)
        for name, (least, most) in (_INTENT | {"goal": (ANY_EXIT, len(self.world.goal_ids) - 1)}).items():
            new = after.people[name][is_active & (after.people[name] != before.people[name])]
            if len(wrong := new[~((new >= least) & (new <= most))]):
                raise PluginError(f"it set {name} to {wrong[0]:g}: give {least:.3g} to {most:.3g}")
        for name, state in after.states.items():
            if name not in before.states and np.shape(state)[:1] != before.people.shape[:1]:
                raise PluginError(f"its state {name!r} needs a row for each member of the crowd")


def _passed(factory: Callable[..., object]) -> Plugin:
    """Named by its class's `name`, or else by the class."""
    kind, keywords = (factory.func, factory.keywords) if isinstance(factory, partial) else (factory, {})
    if not isinstance(kind, type):
        raise TypeError(
            f"give the plug-in's class, or a functools.partial of it, not a {type(kind).__name__}"
        )
    return Plugin(check_plugin_name(getattr(kind, "name", kind.__name__)), kind, keywords=keywords)


def _chosen(
    group: str, names: Iterable[str], passed: Iterable[Plugin], settings: PluginSettings
) -> list[Plugin]:
    """One that was passed in takes the place of an earlier one of that name."""
    given = {plugin.name: plugin for plugin in passed}
    chosen = []
    for name in dict.fromkeys([*names, *given]):
        own = settings.get(name)
        if own is not False:
            plugin = given.get(name) or load_plugin(group, name)
            chosen.append(replace(plugin, settings=own if isinstance(own, Mapping) else {}))
    return chosen
