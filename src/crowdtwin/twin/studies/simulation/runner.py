"""Simulate a people file into a tracks file."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crowdtwin.base.arrays import Integers
from crowdtwin.ingest.csv_writer import place_header, place_lines, start_table
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import RejectionCounter, RejectionGroup
from crowdtwin.ingest.recordings.juelich import juelich_ids, juelich_lines, start_juelich
from crowdtwin.ingest.times import SECOND, check_interval, microseconds
from crowdtwin.sim.behaviours.minds import activities
from crowdtwin.sim.behaviours.services import Services
from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.crowd import Crowd
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.studies.simulation.events import DoorChange, plan_phases
from crowdtwin.twin.studies.simulation.people import read_people
from crowdtwin.twin.studies.simulation.stepper import CrowdStepper

MAX_DURATION = 7 * 86_400  # s; chosen


@dataclass(frozen=True, kw_only=True)
class SimulationOptions:
    duration: float  # s
    every: float = 0.2  # s between two rows of one person
    step: float | None = None  # s; by default the site's
    seed: int = 0  # draws bodies, free speeds and sway
    threads: int = 1
    doors: tuple[DoorChange, ...] = ()
    evacuate_at: float | None = None  # s
    quick: bool = False  # evacuate with the cellular automaton
    states: bool = False  # add what each person is doing to their rows

    def __post_init__(self) -> None:
        if self.quick and self.evacuate_at is None:
            raise InputError("the quick model only evacuates: say when the evacuation starts")
        if self.evacuate_at is not None and not 0 <= self.evacuate_at <= self.duration:
            raise InputError(f"the evacuation is at {self.evacuate_at:g} s: give 0 to {self.duration:g} s")
        if not 0 <= self.duration <= MAX_DURATION:
            raise InputError(f"duration is {self.duration:g} s: give 0 to {MAX_DURATION} s")
        check_interval(self.every)


@dataclass(frozen=True, kw_only=True)
class ServiceSummary:
    id: str
    served: int  # called to a server
    mean_wait: float  # s, of those
    longest_wait: float
    in_line: int  # at the end


@dataclass(frozen=True, kw_only=True)
class SimulationSummary:
    people: int
    appeared: int
    left: int
    seconds: float  # simulated: less than the duration if everyone left before its end
    rows: int
    rejected: tuple[RejectionGroup, ...]
    groups: int
    services: tuple[ServiceSummary, ...]
    time_to_clear: float | None  # s from the alarm; None without one, or if people are still inside


def simulate(
    site: Site,
    people: Path,
    out: Path,
    options: SimulationOptions,
    progress: Callable[[float], None] = lambda share: None,
) -> SimulationSummary:
    """Walk the people of a file to their doors, and write their tracks.

    Args:
        site: one with a plan.
        people: CSV of time, id, x, y and door, and optionally speed, storey, delay, journey and group.
        out: the tracks file to write: Jülich text, which PedPy opens, if it ends in .txt, and else CSV.
        options: the duration, and any door changes or evacuation.
        progress: called with the share that is done.

    Raises:
        InputError: the site has no plan, or the people or options do not fit it.
    """
    space = _with_step(site, options.step).require_space()
    if out.resolve() == people.resolve():
        raise InputError(f"{out} is the people file: write the tracks to another")
    walkers = read_people(people, space, site.timezone)
    if (first := walkers.appear.min()) > options.duration:
        raise InputError(f"{people}: the first person appears at {first:g} s, after the run has ended")
    simulator = space.minded_simulator if walkers.ties or walkers.delay is not None else space.simulator
    phases = plan_phases(space, simulator, options.doors, options.evacuate_at, quick=options.quick)
    walk = CrowdStepper(simulator, walkers, seed=options.seed, threads=options.threads, phases=phases)
    ids = np.array(walkers.ids, object)
    plane = space.plane
    header = ["time", *place_header(plane.storeys), *(["state"] if options.states else [])]
    end = microseconds(options.duration)
    now = 0
    rows = 0
    out.parent.mkdir(parents=True, exist_ok=True)
    is_juelich = out.suffix.lower() == ".txt"
    if is_juelich and (options.states or len(plane.storeys) > 1):
        raise InputError(f"{out}: Jülich text has no column for states or storeys: write a .csv file")
    numbers = juelich_ids(walkers.ids)
    every = microseconds(options.every)
    with start_juelich(out, SECOND / every) if is_juelich else start_table(out, header) as file:
        for now in range(0, end + 1, every):
            places = walk.at(now / SECOND)
            time = walkers.time_form(walkers.start + now)
            in_plan = plane.to_plan(places.x, places.y)
            lines = (
                juelich_lines(now // every, numbers[places.who], *in_plan[:2])
                if is_juelich
                else place_lines([time], ids[places.who].tolist(), in_plan, plane.storeys)
            )
            file.write(
                _with_states(lines, activities(walk.crowd)[0, places.who]) if options.states else lines
            )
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
        rejected=RejectionCounter(walkers.rejections).causes,
        groups=walk.crowd.states["groups"].size if walkers.ties else 0,
        services=_service_summaries(space.services, walk.crowd),
        time_to_clear=walk.time_to_clear,
    )


def _service_summaries(services: Services, crowd: Crowd) -> tuple[ServiceSummary, ...]:
    figures = (figure[0].tolist() for figure in (*services.record(crowd), services.lengths(crowd)))
    return tuple(
        ServiceSummary(id=name, served=served, mean_wait=mean, longest_wait=longest, in_line=in_line)
        for name, served, mean, longest, in_line in zip(services.ids, *figures, strict=True)
    )


def _with_step(site: Site, step: float | None) -> Site:
    if step is None:
        return site
    try:
        model = replace(site.settings.model, step=step)
    except ValueError as error:
        raise InputError(str(error)) from error
    return replace(site, settings=replace(site.settings, model=model))


def _with_states(lines: str, states: Integers) -> str:
    names = [activity.name.lower() for activity in Activity]
    rows = zip(lines.split("\n")[:-1], states.tolist(), strict=True)
    return "".join([f"{line},{names[state]}\n" for line, state in rows])
