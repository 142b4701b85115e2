"""Simulate a people file into a tracks file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.tally import Cause, Tally
from crowdtwin.ingest.times import SECOND, check_interval, microseconds
from crowdtwin.ingest.writing import place_header, place_lines, start_table
from crowdtwin.twin.simulation.people import read_people
from crowdtwin.twin.simulation.walk import Walk
from crowdtwin.twin.site.site import Site

LONGEST_DURATION = 7 * 86_400  # s


@dataclass(frozen=True, kw_only=True)
class SimulationOptions:
    duration: float  # s
    every: float = 0.2  # s between two rows of one person
    step: float | None = None  # s; by default the site's
    seed: int = 0  # draws bodies, free speeds and sway
    threads: int = 1

    def __post_init__(self) -> None:
        if not 0 <= self.duration <= LONGEST_DURATION:
            raise InputError(f"duration is {self.duration:g} s: give 0 to {LONGEST_DURATION} s")
        check_interval(self.every)


@dataclass(frozen=True, kw_only=True)
class SimulationSummary:
    people: int
    appeared: int
    left: int
    seconds: float  # simulated: less than the duration if everyone left before its end
    rows: int
    rejected: tuple[Cause, ...]


def simulate(
    site: Site,
    people: Path,
    out: Path,
    options: SimulationOptions,
    progress: Callable[[float], None] = lambda share: None,
) -> SimulationSummary:
    """Walk the people of a file to their doors, and write their tracks. Raises InputError."""
    space = _with_step(site, options.step).space
    if space is None:
        raise InputError(f"{site.name} has no plan to walk on: add `plan` to the site file")
    if out.resolve() == people.resolve():
        raise InputError(f"{out} is the people file: write the tracks to another")
    walkers = read_people(people, space, site.timezone)
    if (first := walkers.appear.min()) > options.duration:
        raise InputError(f"{people}: the first person appears at {first:g} s, after the run has ended")
    walk = Walk(space.simulator, walkers, seed=options.seed, threads=options.threads)
    ids, plane = np.array(walkers.ids, object), space.plane
    end, now, rows = microseconds(options.duration), 0, 0
    out.parent.mkdir(parents=True, exist_ok=True)
    with start_table(out, ["time", *place_header(plane.storeys)]) as file:
        for now in range(0, end + 1, microseconds(options.every)):
            places = walk.at(now / SECOND)
            time, in_plan = walkers.time_form(walkers.start + now), plane.to_plan(places.x, places.y)
            file.write(place_lines([time], ids[places.who].tolist(), in_plan, plane.storeys))
            rows += len(places.who)
            progress(now / max(end, 1))
            if not len(places.who) and walk.left == len(ids):
                break
    return SimulationSummary(
        people=len(ids),
        appeared=int((walkers.appear <= now / SECOND).sum()),
        left=walk.left,
        seconds=now / SECOND,
        rows=rows,
        rejected=Tally(walkers.rejections).causes,
    )


def _with_step(site: Site, step: float | None) -> Site:
    if step is None:
        return site
    try:
        model = replace(site.settings.model, step=step)
    except ValueError as error:
        raise InputError(str(error)) from error
    return replace(site, settings=replace(site.settings, model=model))
