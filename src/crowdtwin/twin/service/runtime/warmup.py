"""Load or compile every kernel before the service says that it is ready."""

import subprocess
import sys
from contextlib import suppress
from dataclasses import replace

import numpy as np
import shapely

from crowdtwin.ingest.observations import DoorCounts, TrackFrame, ZoneLevels
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.jit import on_first_compile
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.estimation.zones.history import SLOT
from crowdtwin.twin.service.runtime.rare_kernels import exercise_detectors, exercise_flow_model
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.situation import Mode, SetMode

# Chosen values.
_PEOPLE = 12
_FRAMES = 24
_FRAME_GAP = SECOND // 2
_SPEED = 0.3  # m/s
_HORIZON = 5.0  # s


def warm_up(site: Site, now: int) -> None:
    """Show a scratch engine a few made-up seconds, so that the real one never waits for the compiler."""
    with on_first_compile(lambda: _fill_cache(site)):
        _exercise(site, now)


def _fill_cache(site: Site) -> None:
    """In another process, as the compiler never gives back the 300 MB that it takes.

    If that fails, the kernels are simply compiled here.
    """
    if site.file:
        subprocess.run([sys.executable, "-P", "-m", __name__, site.file], capture_output=True, check=False)


def _exercise(site: Site, now: int) -> None:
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
    exercise_flow_model()
    if site.plan:
        exercise_detectors()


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
    _exercise(load_site(sys.argv[1]), 0)
