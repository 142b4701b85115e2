"""A what-if is two forecast jobs from one frozen state: one as things are, and one with edits."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from threading import Event

from crowdtwin.ingest.errors import InputError, check_known, quoted
from crowdtwin.ingest.times import microseconds
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.forecast.cancellation import cancellable
from crowdtwin.twin.forecast.job import ForecastJob
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.measures import MAX_MEASURES, PlannedMeasure
from crowdtwin.twin.state.situation import VEHICLES, Mode, ScheduleEntry, Situation

WHAT_IF_HORIZONS = (30.0, 60.0, 120.0, 180.0, 240.0, 300.0)  # s, on a site with a plan; chosen
MAX_SURGE = 100_000  # people, in all the surges of one what-if; chosen
_MAX_LATENESS = 86_400.0  # s; chosen


@dataclass(frozen=True, kw_only=True)
class Surge:
    """More people than expected, who come in by one door."""

    door: str
    people: int
    seconds: float = 60.0  # over which they come
    after: float = 0.0  # s from now


@dataclass(frozen=True, kw_only=True)
class WhatIf:
    """Edits to the present situation. The states in `doors` hold from now on, and `measures` for a time."""

    doors: Mapping[str, Passage] = field(default_factory=dict)
    surges: tuple[Surge, ...] = ()
    evacuate: bool = False
    measures: tuple[PlannedMeasure, ...] = ()
    late: Mapping[str, float] = field(default_factory=dict)  # s, by the id of a schedule entry
    cancelled: tuple[str, ...] = ()  # ids of schedule entries

    def check(self, site: Site) -> None:
        """Raise InputError for edits that do not fit the site."""
        for door, state in self.doors.items():
            check_known("door", door, site.passage_ids)
            check_known("door state", state, [*Passage])
        for surge in self.surges:
            check_known("door", surge.door, [door.id for door in site.doors])
            if not (surge.people > 0 and 0 < surge.seconds <= 86_400 and 0 <= surge.after <= 86_400):
                raise InputError(f"the surge at {surge.door!r} needs people above 0, and times within a day")
        if sum(surge.people for surge in self.surges) > MAX_SURGE:
            raise InputError(f"the extra arrivals may add up to {MAX_SURGE:,} people at most")
        if len(self.measures) > MAX_MEASURES:
            raise InputError(f"give {MAX_MEASURES} measures at most")
        for measure in self.measures:
            measure.check(site)
        for entry, seconds in self.late.items():
            if not 0 <= seconds <= _MAX_LATENESS:
                raise InputError(f"entry {quoted(entry)} is {seconds:g} s late: give 0 s to a day")

    def applied_to(self, situation: Situation, now: int) -> Situation:
        """Raises InputError for an entry that is not in the schedule."""
        known = dict.fromkeys(entry.id for entry in situation.schedule)
        for name in (*self.late, *self.cancelled):
            check_known("schedule entry", name, known)
        cancelled = set(self.cancelled)
        entries = [self._as_run(entry) for entry in situation.schedule if entry.id not in cancelled]
        entries += [
            ScheduleEntry(
                id=f"what-if-{index}",
                kind="what-if",
                start=now + microseconds(surge.after),
                end=now + microseconds(surge.after + surge.seconds),
                door=surge.door,
                people=surge.people,
            )
            for index, surge in enumerate(self.surges)
        ]
        return replace(
            situation,
            mode=Mode.EVACUATION if self.evacuate else situation.mode,
            doors={**situation.doors, **{door: Passage(state) for door, state in self.doors.items()}},
            doors_changed_at=now if self.doors else situation.doors_changed_at,
            schedule=tuple(sorted(entries, key=lambda entry: entry.start)),
            measures=(*situation.measures, *(measure.from_now(now) for measure in self.measures)),
        )

    def _as_run(self, entry: ScheduleEntry) -> ScheduleEntry:
        if not (late := microseconds(self.late.get(entry.id, 0))):
            return entry
        return replace(entry, start=entry.start + late, end=entry.end + late)


def berths(site: Site, situation: Situation) -> list[str]:
    """The doors that are no way out to the street, such as a train's."""
    called_at = {entry.door for entry in situation.schedule if entry.kind.casefold() in VEHICLES}
    return [
        door.id
        for door in site.doors
        if door.escape is False or (door.escape is None and door.from_zone is None and door.id in called_at)
    ]


def with_escape_routes(site: Site, situation: Situation) -> Situation:
    """The situation as a forecast should take it: in an evacuation, a train's door is no way out."""
    if situation.mode is not Mode.EVACUATION:
        return situation
    barred = {
        door: Passage.IN_ONLY if situation.doors.get(door, Passage.OPEN).lets_in else Passage.CLOSED
        for door in berths(site, situation)
    }
    return replace(situation, doors={**situation.doors, **barred})


@dataclass(frozen=True)
class WhatIfResult:
    unchanged: Forecast
    changed: Forecast


@dataclass(frozen=True)
class WhatIfJob:
    """Run it on any thread. Its result is not an input: the live twin never hears of it."""

    unchanged: ForecastJob
    changed: ForecastJob

    def run(self, threads: int = 1, cancel: Event | None = None) -> WhatIfResult:
        """Raises `concurrent.futures.CancelledError` soon after another thread sets `cancel`."""
        forecasts = []
        for job in (self.unchanged, self.changed):
            with cancellable(cancel):
                forecasts.append(job.run(threads))
        return WhatIfResult(*forecasts)
