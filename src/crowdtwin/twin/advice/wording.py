"""Advice in words. Times of day are in the site's time zone."""

from collections.abc import Container, Sequence
from datetime import datetime, tzinfo
from itertools import groupby

from crowdtwin.ingest.times import MINUTE, SECOND
from crowdtwin.twin.site.display_names import DisplayNames
from crowdtwin.twin.site.settings.levers import MeasureKind
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.advice import TakenAdvice
from crowdtwin.twin.state.measures import ControlMeasure

NOT_NEEDED = "No measure is needed now: the twin goes on checking."
NOTHING_HELPS = "None of the site's levers helps enough without moving the danger or blocking a way out."
NO_MODEL = "The twin does not know the count and the flows here well enough to advise."

_WAYS = {"in": "", "out": " outwards", "both": " both ways"}


def clock_time(time: int, timezone: tzinfo) -> str:
    return f"{datetime.fromtimestamp(time // SECOND, timezone):%H:%M}"


def instruction(
    measures: Sequence[ControlMeasure[int]], urgent: Container[object], horizon: int, site: Site
) -> str:
    """Such as "Meter gates to 20 a minute from 08:21 for 6 minutes".

    The `urgent` ones start at once. Nothing is known of the time after `horizon`.
    """
    text = ""
    before: list[ControlMeasure[int]] = []
    for (start, end, *_), together in groupby(
        measures, lambda one: (one.start, one.end, one.kind, one.desks, one.share, one.to, one.direction)
    ):
        group = list(together)
        when = "at once" if group[0] in urgent else f"from {clock_time(start, site.timezone)}"
        minutes = max(round((end - start) / MINUTE), 1)
        length = f"for {'at least ' * (end >= horizon)}{minutes} minute{'s' * (minutes > 1)}"
        follows = [(one.at, one.end) for one in before] == [(one.at, start) for one in group]
        if follows and before[0].kind == group[0].kind == MeasureKind.METER:
            text += f", then to {_listed([f'{one.per_minute:g}' for one in group])} {length}"
        elif follows:
            text += f", then {what_is_done(group, site.display_names)} {length}"
        else:
            text += f"{', and ' if text else ''}{what_is_done(group, site.display_names)} {when} {length}"
        before = group
    return text[0].upper() + text[1:]


def in_place_of(places: Sequence[str], instruction: str, names: DisplayNames) -> str:
    places = [names.door(place) for place in places]
    return f"In place of the measure at {_listed(places)}, {instruction[0].lower()}{instruction[1:]}"


def what_is_done(group: Sequence[ControlMeasure[int]], names: DisplayNames) -> str:
    """Measures of one kind and direction, in the imperative."""
    first = group[0]
    places = _listed([names.door(one.at) for one in group])
    match first.kind:
        case MeasureKind.HOLD:
            return f"hold {places}{_WAYS[first.direction]}"
        case MeasureKind.METER:
            rates = [f"{names.door(one.at)}{_WAYS[one.direction]} to {one.per_minute:g}" for one in group]
            return f"meter {_listed(rates)} a minute"
        case MeasureKind.OPEN:
            return f"open {places}"
        case MeasureKind.ONE_WAY:
            return f"make {places} one-way {first.direction}"
        case MeasureKind.DESKS:
            return f"staff {first.desks} desk{'s' * (first.desks != 1)} at {places}"
        case MeasureKind.DIVERT:
            whom = f"{first.share:.0%} of arrivals at {places}"
            return f"divert {whom} to {names.door(first.to)}" if first.to else f"turn away {whom}"


def mean_delay(seconds: int) -> str:
    if seconds < 5:
        return "no added delay"
    return f"mean delay {5 * round(seconds / 5)} s" if seconds < 120 else f"mean delay {seconds / 60:.0f} min"


def follow_up(taken: TakenAdvice[int], site: Site) -> str:
    """What has happened beside what was said, and when the measures can be lifted."""
    option = taken.option
    names = site.display_names
    timezone = site.timezone
    seen = "unknown" if taken.peak is None else taken.peak
    zone = names.zone(option.zone)
    said = f"Peak in {zone} since: {seen}; expected {option.peak}, or {option.peak_without} without."
    if taken.lift_at is None:
        return f"The measure taken at {clock_time(taken.time, timezone)} has ended. {said}"
    when = "now" if taken.may_lift else f"at {clock_time(taken.lift_at, timezone)}"
    places = _listed(list(dict.fromkeys(names.door(one.at) for one in option.measures)))
    return f"The measure at {places} can be lifted {when}. {said}"


def _listed(words: Sequence[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), words[-1])))
