"""Load or compile every kernel before the service says that it is ready."""

import gc
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from enum import StrEnum
from pathlib import Path

import numpy as np
import shapely

from crowdtwin.ingest.observations import DoorCounts, TrackFrame, ZoneLevels
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.backends import Backend
from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.jit import on_first_compile
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.estimation.zones.history import SLOT
from crowdtwin.twin.service.runtime.rare_kernels import (
    exercise_detectors,
    exercise_filters,
    exercise_flow_model,
)
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.situation import Mode, SetMode

_MODULE = "crowdtwin.twin.service.runtime.warmup"

# Chosen values.
_PEOPLE = 12
_FRAMES = 24
_FRAME_GAP = SECOND // 2
_SPEED = 0.3  # m/s
_HORIZON = 5.0  # s


class Part(StrEnum):
    """Halves of the warm-up that can compile side by side."""

    ENGINE = "engine"
    MODELS = "models"


def warm_up(site: Site, now: int) -> None:
    """Show a scratch engine a few made-up seconds, so that the real one never waits for the compiler."""
    with on_first_compile(lambda: _fill_cache(site.file)):
        _exercise_engine(site, now)
        _exercise_models(site)


@contextmanager
def compiling(file: Path, part: Part) -> Iterator[None]:
    """Compile in another process meanwhile, and wait for it at the end.

    The compiler never gives back the 300 MB that it takes. If that process fails, the kernels are
    simply compiled where they are needed.
    """
    command = [sys.executable, "-P", "-m", _MODULE, str(file), part]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as process:
        try:
            yield
            process.wait()
        finally:
            process.kill()


def _fill_cache(file: Path | None) -> None:
    if file:
        with compiling(file, Part.ENGINE), compiling(file, Part.MODELS):
            pass


def _exercise_models(site: Site) -> None:
    """What the engine comes to last, or only now and then."""
    exercise_flow_model()
    if site.doors:
        exercise_filters()
    if site.space:
        exercise_detectors()
        simulator = site.space.simulator
        simulator.advance(Crowd.of(_PEOPLE, simulator.settings), 1, backend=Backend.CPU)


def _exercise_engine(site: Site, now: int) -> None:
    engine = Engine(_in_low_detail(site))
    now -= now % SLOT + SECOND  # so that a slot ends
    _count(engine, now)
    for frame in _walkers(site, now):
        engine.submit(frame)
        engine.submit(replace(frame, source="overlapping"))
    engine.advance(now + _FRAMES * _FRAME_GAP)
    for mode in (Mode.NORMAL, Mode.EVACUATION):
        engine.submit(SetMode(received=engine.now, mode=mode))
        engine.advance(engine.now + SECOND)
        with suppress(Exception):  # the live twin reports a failing forecast, and runs without it
            engine.submit(engine.forecast_job([_HORIZON], paths=True).run())
    engine.snapshot()


def _count(engine: Engine, now: int) -> None:
    """One person at each door, and then in each zone."""
    doors = np.array([door.id for door in engine.site.doors], str)
    zones = np.array(engine.site.zone_ids, str)
    each = np.ones(len(doors))
    engine.submit(
        DoorCounts(source="doors", time=now, received=now, doors=doors, entered=each, left=0 * each)
    )
    engine.submit(
        ZoneLevels(source="levels", time=now, received=now, zones=zones, counts=np.ones(len(zones)))
    )


def _in_low_detail(site: Site) -> Site:
    """It needs every kernel that full detail does, and those of a large crowd too."""
    settings = replace(site.settings, forecast=replace(site.settings.forecast, detail="low"))
    return replace(site, settings=settings, layout=site.space.layout if site.space else None)


def _walkers(site: Site, start: int) -> list[TrackFrame]:
    """People who spread out from a point on the floor. One more comes and one goes in every frame."""
    if site.plan is None:
        return []
    centre = shapely.point_on_surface(site.plan.walkable(site.plan.storeys[0]))
    frames = []
    for frame in range(_FRAMES):
        people = np.arange(frame, frame + _PEOPLE)
        time = start + frame * _FRAME_GAP
        offset = np.exp(1j * people) * _SPEED * (frame + _PEOPLE - people) * _FRAME_GAP / SECOND
        x, y = centre.x + offset.real, centre.y + offset.imag
        frames.append(TrackFrame(source="tracks", time=time, received=time, ids=people.astype(str), x=x, y=y))
    return frames


if __name__ == "__main__":
    gc.disable()  # the compiler makes millions of objects, and this process ends soon
    match sys.argv[2:]:
        case [Part.ENGINE]:
            _exercise_engine(load_site(sys.argv[1]), 0)
        case [Part.MODELS]:
            _exercise_models(load_site(sys.argv[1]))
        case _:
            warm_up(load_site(sys.argv[1]), 0)
