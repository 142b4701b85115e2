"""Where a schedule entry is under way or due soon, so that the detectors expect a crowd there."""

from crowdtwin.detectors.evidence import Phase, ScheduledPlace
from crowdtwin.ingest.times import MINUTE, NEVER
from crowdtwin.sim.plan import Door, Zone
from crowdtwin.twin.site.calendar import SiteCalendar
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.situation import ScheduleEntry, Situation

# All chosen.
_MARGIN = MINUTE  # before and after an entry
_LONG_ENTRY = 20 * MINUTE  # people come and go only round the start and the end of a longer one
_COMING_AND_GOING = 10 * MINUTE
_WAITING = 15 * MINUTE  # before an entry at a door, such as a train


class Announcements:
    def __init__(self, site: Site) -> None:
        self._site = site
        self._calendar = SiteCalendar(site, ())
        self._situation: Situation | None = None
        self._valid_until = -NEVER
        self.places: tuple[ScheduledPlace, ...] = ()

    def follow(self, now: int, situation: Situation) -> None:
        if situation is self._situation and now < self._valid_until:
            return
        entries = [
            entry
            for entry in situation.schedule
            if entry.end > now - _COMING_AND_GOING and not self._calendar.describes(entry)
        ]
        periods = [(entry, *period) for entry in entries for period in _periods(entry)]
        self._situation = situation
        self._valid_until = min(
            (edge for _, _, start, end in periods for edge in (start, end) if edge > now), default=NEVER
        )
        if not (space := self._site.space):
            return
        present = [(entry, phase) for entry, phase, start, end in periods if start <= now < end]
        doors = {(entry.door, phase) for entry, phase in present}
        zones = {(entry.zone, phase) for entry, phase in present if phase != Phase.WAITING}
        self.places = tuple(
            ScheduledPlace(space.layout.shape_of(feature), isinstance(feature, Door), phase)
            for features, named in ((space.plan.of(Door), doors), (space.plan.of(Zone), zones))
            for feature in features
            for phase in Phase
            if (feature.id, phase) in named
        )


def _periods(entry: ScheduleEntry) -> list[tuple[Phase, int, int]]:
    """When an entry explains a crowd's moves. A panic in the middle of a show is still an incident."""
    waiting = (Phase.WAITING, entry.start - _WAITING, entry.start)
    if entry.end - entry.start <= _LONG_ENTRY:
        return [
            waiting,
            (Phase.DUE, entry.start - _MARGIN, entry.start),
            (Phase.UNDER_WAY, entry.start, entry.end + _MARGIN),
        ]
    return [
        waiting,
        (Phase.DUE, entry.start - _COMING_AND_GOING, entry.start),
        (Phase.UNDER_WAY, entry.start, entry.start + _MARGIN),
        (Phase.UNDER_WAY, entry.end - _MARGIN, entry.end + _COMING_AND_GOING),
    ]
