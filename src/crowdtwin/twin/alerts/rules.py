"""Findings from the site's own rules.

With x the figure now or, for a rule that looks ahead, the greatest of that and its forecasts:

    open:   x > limit at every look for the rule's duration, within its hours
    hold:   x >= 0.9 limit; the finding ends 30 s after that last held, or with the rule's hours

While x is unknown, an open finding is undecided, and a duration that has begun goes on.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.base.records import packed, stored, unpacked
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.findings import Assessment, Comparison, Finding, Kind
from crowdtwin.ingest.times import MINUTE, NEVER, SECOND, microseconds
from crowdtwin.twin.alerts.messages import format_seconds
from crowdtwin.twin.site.alerting import WatchedPlace
from crowdtwin.twin.site.settings.rules import Quantity, RuleEntry

# All chosen. The first two are those of capacity alerts.
_HOLD_SHARE = 0.9
_CLOSE_DELAY = 30 * SECOND
_MAX_GAP = 10 * MINUTE  # without a figure, after which a duration starts again

_EVIDENCE = {  # the quantity's name and unit, and the factor to that unit
    Quantity.SHARE: ("occupancy", "% of capacity", 100.0),
    Quantity.DENSITY: ("density", "people/m²", 1.0),
    Quantity.WAIT: ("wait", "s", 1.0),
    Quantity.FLOW: ("flow", "people/min", 1.0),
    Quantity.PRESENT_WHILE_CLOSED: ("occupancy", "people", 1.0),
}


@dataclass(frozen=True, kw_only=True)
class RuleFigures:
    """One rule's quantity at each of its places, in the unit of its limit. NaN is unknown."""

    is_active: bool  # within its hours
    present: Numbers  # [place]
    certain: Numbers  # [place]: what must pass the limit to open a finding; at most `present`
    lead: Numbers  # [horizon]: s from now, ascending, up to the rule's `ahead`
    expected: Numbers  # [horizon, place]
    people: Numbers  # [place]: NaN also where the place is no zone


@stored(since="since", unknown_since="unknown_since")
@dataclass
class _Duration:
    """A place is over its limit, but not yet for long enough."""

    since: int
    unknown_since: int | None = None


@dataclass
class _Breach:
    """A place whose finding is open."""

    eased_at: int | None = None  # since when it has been known to have no cause
    is_forecast: bool = True  # so that only a forecast can end it


class RuleDetector:
    """Turns the rules' figures into findings. Call `assess` when they change, and at `next_due`.

    Args:
        rules: each rule with its places.
        state: empty, or from `state_dict`.
        standing: the keys of the incidents that the alerts have kept over a restart.
    """

    def __init__(
        self,
        rules: Sequence[tuple[RuleEntry, Sequence[WatchedPlace]]],
        state: StateDict,
        standing: Iterable[str],
    ) -> None:
        self._rules = rules
        self._keys = [[f"rule {(one.kind, one.id, rule.id)!r}" for one in places] for rule, places in rules]
        self._where = {
            key: (at, place) for at, keys in enumerate(self._keys) for place, key in enumerate(keys)
        }
        durations = unpacked(state["durations"], dict[str, _Duration]) if state else {}
        self._durations = {key: one for key, one in durations.items() if key in self._where}
        self._breaches = {key: _Breach() for key in standing if key in self._where}
        self.next_due = NEVER

    @property
    def unassessed(self) -> Assessment:
        """What stands while there are no figures at all: nothing that is open can be ruled out."""
        return Assessment(undecided=frozenset(self._breaches))

    def assess(self, now: int, figures: Sequence[RuleFigures]) -> Assessment:
        """`figures` are in the order of the rules."""
        keys = {*self._durations, *self._breaches}
        for (rule, _), rule_keys, one in zip(self._rules, self._keys, figures, strict=True):
            is_over = (one.certain > rule.above) | (one.expected > rule.above).any(axis=0)
            keys.update(rule_keys[place] for place in np.flatnonzero(is_over & one.is_active))
        self.next_due = NEVER
        findings = [self._assess_place(now, key, figures[self._where[key][0]]) for key in sorted(keys)]
        found = {finding.key: finding for finding in findings if finding}
        return Assessment(findings=tuple(found.values()), undecided=frozenset(self._breaches.keys() - found))

    def state_dict(self, now: int) -> StateDict:
        """The time until the next start counts as unknown. What is open is kept by the alerts."""
        durations = {
            key: replace(one, unknown_since=one.unknown_since or now) for key, one in self._durations.items()
        }
        return {"durations": packed(durations)} if self._rules else {}

    def _assess_place(self, now: int, key: str, figures: RuleFigures) -> Finding | None:
        at, place = self._where[key]
        rule, places = self._rules[at]
        if not figures.is_active:
            self._durations.pop(key, None)
            self._breaches.pop(key, None)
            return None
        present = float(figures.present[place])
        expected = float(np.fmax.reduce(figures.expected[:, place], initial=np.nan))
        if key not in self._breaches:
            highest = np.nan if math.isnan(present) else np.fmax(figures.certain[place], expected)
            if not self._has_lasted(now, key, rule, float(highest)):
                return None
            self._breaches[key] = _Breach()
        if not self._holds(now, key, rule, present, expected):
            return None
        return _finding(key, rule, places[place], figures, place)

    def _has_lasted(self, now: int, key: str, rule: RuleEntry, value: float) -> bool:
        duration = self._durations.pop(key, None)
        if duration and duration.unknown_since is not None and now > duration.unknown_since + _MAX_GAP:
            duration = None
        if duration and math.isnan(value):
            self._durations[key] = _Duration(duration.since, duration.unknown_since or now)
        if not value > rule.above:
            return False
        since = duration.since if duration else now
        if (due := since + microseconds(rule.lasting)) > now:
            self._durations[key] = _Duration(since)
            self.next_due = min(self.next_due, due)
        return due <= now

    def _holds(self, now: int, key: str, rule: RuleEntry, present: float, expected: float) -> bool:
        """Whether an open finding is reported. One that is neither that nor ended is undecided."""
        breach = self._breaches[key]
        has_cause = [value > 0 and value >= _HOLD_SHARE * rule.above for value in (present, expected)]
        awaits_forecast = bool(rule.ahead) and breach.is_forecast and math.isnan(expected)
        if math.isnan(present) or (awaits_forecast and not has_cause[0]):
            breach.eased_at = None
            return False
        if any(has_cause):
            breach.is_forecast = not has_cause[0]
            breach.eased_at = None
            return True
        if breach.eased_at is None:
            breach.eased_at = now
        if now >= breach.eased_at + _CLOSE_DELAY:
            del self._breaches[key]
            return False
        self.next_due = min(self.next_due, breach.eased_at + _CLOSE_DELAY)
        return True


def _finding(key: str, rule: RuleEntry, place: WatchedPlace, figures: RuleFigures, column: int) -> Finding:
    present = float(figures.present[column])
    expected = figures.expected[:, column]
    lead = None
    if present <= rule.above and (expected > rule.above).any():
        lead = max(float(figures.lead[np.argmax(expected > rule.above)]), 1.0)
    value = present if lead is None else float(np.nanmax(expected))
    quantity, unit, factor = _EVIDENCE[rule.watch]
    evidence = [Comparison(quantity, unit, round(factor * rule.above, 3), round(factor * present, 3))]
    if lead is not None:
        evidence.append(
            Comparison(f"forecast {quantity}", unit, evidence[0].predicted, round(factor * value, 3))
        )
    statement = _statement(rule, place, value, None if lead is None else float(figures.lead[-1]))
    instruction = f": {rule.instruction.rstrip('. ')}" if rule.instruction else ""
    people = figures.people[column]
    return Finding(
        key=key,
        kind=Kind.RULE,
        severity=rule.severity,
        message=f"{statement}{instruction}.",
        zone=place.zone,
        people=None if np.isnan(people) else round(people),
        lead=None if lead is None else round(lead),
        evidence=tuple(evidence),
        rule=rule.id,
    )


def _statement(rule: RuleEntry, place: WatchedPlace, value: float, within: float | None) -> str:
    """`value` is the present figure, or the greatest that is forecast `within` so many seconds."""
    if rule.watch is Quantity.PRESENT_WHILE_CLOSED:
        people = "1 person" if round(value) == 1 else f"{value:.0f} people"
        if within is not None:
            return f"{people} may be in {place.name} while it is closed, within {format_seconds(within)}"
        if not value:
            return f"Nobody is in {place.name} out of hours any more"
        return f"There {'is' if round(value) == 1 else 'are'} {people} in {place.name}, which is closed"
    verb = "is" if within is None else "may reach"
    when = "" if within is None else f" within {format_seconds(within)}"
    relation = "over the" if value > rule.above else "against a"
    figure, unit = _in_words(rule.watch, value)
    limit, _ = _in_words(rule.watch, rule.above)
    return f"{_subject(rule, place)} {verb} {figure}{unit}{when}, {relation} limit of {limit}"


def _subject(rule: RuleEntry, place: WatchedPlace) -> str:
    if rule.watch is Quantity.WAIT:
        return f"The wait at {place.name}"
    if rule.watch is not Quantity.FLOW:
        return f"The {_EVIDENCE[rule.watch][0]} in {place.name}"
    if place.kind == "door":
        return " ".join(filter(None, ["The flow", rule.direction, "through", place.name]))
    way = {None: "into and out of", "in": "into", "out": "out of"}[rule.direction]
    return f"The flow {way} {place.name}"


def _in_words(quantity: Quantity, value: float) -> tuple[str, str]:
    """The figure, and the rest of its unit, which a sentence needs only once."""
    match quantity:
        case Quantity.SHARE:
            return f"{value:.0%}", " of its capacity"
        case Quantity.DENSITY:
            return f"{round(value, 2):g}", " people per m²"
        case Quantity.WAIT:
            return format_seconds(value), ""
    return f"{round(value, 1 if value < 10 else 0):g}", " people a minute"
