"""Simulate a list of people into their tracks."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.memory_tables import AnyPath, AnyTable, table_source
from crowdtwin.ingest.observations import RejectionCounter, RejectionGroup
from crowdtwin.ingest.times import SECOND, check_interval, microseconds
from crowdtwin.sim.behaviours.minds import activities
from crowdtwin.sim.behaviours.services import Services
from crowdtwin.sim.crowd import Crowd
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.failures import PartFailure, plugin_failures
from crowdtwin.twin.studies.data_frames import DataFrame, FrameMaker, Library
from crowdtwin.twin.studies.notices import warn_of
from crowdtwin.twin.studies.simulation.events import DoorChange, plan_phases
from crowdtwin.twin.studies.simulation.people import read_people
from crowdtwin.twin.studies.simulation.stepper import CrowdStepper
from crowdtwin.twin.studies.simulation.tracks import SimulatedFrame, SimulatedTracks

MAX_DURATION = 7 * 86_400  # s; chosen
_RUN_ON = 3600  # s after the last person appears, without a duration; chosen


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
    failures: tuple[PartFailure, ...] = ()  # of plug-ins; the people walked on without them
    _tracks: SimulatedTracks = field(repr=False, compare=False)
    _maker: FrameMaker = field(repr=False, compare=False)

    @cached_property
    def tracks(self) -> DataFrame:
        """A data frame of time, id, x and y, with `storey` where there are several."""
        return self._kept().data_frame(self._maker)

    def to_pedpy(self, storey: str | None = None) -> Any:
        """The tracks as PedPy's `TrajectoryData`. Unless all ids are whole numbers, they count from 1."""
        return self._kept().for_pedpy(storey)

    def _kept(self) -> SimulatedTracks:
        if not self._tracks.frames:
            raise InputError("the tracks were written to a file: leave out `out` to keep them")
        return self._tracks


def simulate(
    site: Site,
    people: AnyTable,
    out: AnyPath | None = None,
    options: SimulationOptions | None = None,
    progress: Callable[[float], None] = lambda share: None,
    *,
    library: Library | None = None,
) -> SimulationSummary:
    """Walk a list of people to their doors, and keep or write their tracks.

    Args:
        site: one with a plan.
        people: a data frame or a file of time, id, x, y and door, and optionally speed, storey, delay,
            journey and group.
        out: a tracks file to write: Jülich text, which PedPy opens, if it ends in .txt, and else CSV. Without
            it the result has the `tracks`, and rows that are left out are named in a `ResultWarning`.
        options: the duration, and any door changes or evacuation. By default it runs until everyone has
            left, or an hour after the last has appeared.
        progress: called with the share that is done.
        library: of `tracks`; by default that of `people`, or else pandas.

    Raises:
        InputError: the site has no plan, or the people or options do not fit it.
    """
    site = _with_step(site, options.step if options else None)
    space = site.require_space()
    people = table_source(people, "people")
    file = None if out is None else Path(out)
    if file and isinstance(people, Path) and file.resolve() == people.resolve():
        raise InputError(f"{out} is the people file: write the tracks to another")
    maker = FrameMaker.like([people], library)
    walkers = read_people(people, space, site.timezone)
    options = options or SimulationOptions(duration=min(walkers.appear.max() + _RUN_ON, MAX_DURATION))
    if (first := walkers.appear.min()) > options.duration:
        raise InputError(f"{people}: the first person appears at {first:g} s, after the run has ended")
    simulator = space.minded_simulator if walkers.ties or walkers.delay is not None else space.simulator
    phases = plan_phases(space, simulator, options.doors, options.evacuate_at, quick=options.quick)
    walk = CrowdStepper(simulator, walkers, seed=options.seed, threads=options.threads, phases=phases)
    tracks = SimulatedTracks(walkers, space.plane, microseconds(options.every), options.states)
    end = microseconds(options.duration)
    now = 0
    rows = 0
    with tracks.writing(file) as write:
        for number, now in enumerate(range(0, end + 1, tracks.every)):
            places = walk.at(now / SECOND)
            states = activities(walk.crowd)[0, places.who] if options.states else None
            write(SimulatedFrame(number, places, states))
            rows += len(places.who)
            progress(now / max(end, 1))
            if not len(places.who) and walk.left == len(walkers.ids):
                break
    summary = SimulationSummary(
        people=len(walkers.ids),
        appeared=int((walkers.appear <= now / SECOND).sum()),
        left=walk.left,
        seconds=now / SECOND,
        rows=rows,
        rejected=RejectionCounter(walkers.rejections).causes,
        groups=walk.crowd.states["groups"].size if walkers.ties else 0,
        services=_service_summaries(space.services, walk.crowd),
        time_to_clear=walk.time_to_clear,
        failures=plugin_failures(site),
        _tracks=tracks,
        _maker=replace(maker, timezone=walkers.time_form.timezone),
    )
    if file is None:
        warn_of(summary.rejected, summary.failures)
    return summary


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
    return site.with_model(model)
