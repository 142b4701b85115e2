"""Which route is told of which alert, and when. It has no clock and does no I/O.

Each route remembers what it was last told of each alert. It is told again

- at once, if the alert is worse than that, needs an answer again, has new advice, or is escalated to it;
- after its cool-down, of anything else: an answer, a note, a reminder, or the end.

So an alert that ends and comes back within the cool-down, and is no worse, sends nothing: its readers still
take it to be open. A critical alert that nobody answers reaches each route of a chain after the sum of the
`escalate_after` before it. A standby route that does not take it, as it is off duty, passes it on at once.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import shapely

from crowdtwin.base.records import stored
from crowdtwin.detectors.findings import Severity
from crowdtwin.ingest.times import microseconds
from crowdtwin.sim.plan import Zone
from crowdtwin.twin.alerts.conditions import Condition
from crowdtwin.twin.alerts.events import AlertEvent, AlertState
from crowdtwin.twin.site.settings.routes import RouteEntry, escalation_targets
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.site.zone_facts import enclosing_zones


@stored(
    time="time",
    seq="seq",
    condition="condition",
    was_answered="was_answered",
    noted_at="noted_at",
    advice="advice",
    had_options="had_options",
    escalated_for="escalated_for",
)
@dataclass(kw_only=True)
class Told:
    """What a route was last told of an alert."""

    time: int
    seq: int
    condition: Condition
    was_answered: bool  # then or since
    noted_at: int | None  # the time of the latest note
    advice: str
    had_options: bool
    escalated_for: int | None  # the `unanswered_since` for which it was escalated to this route


@stored(event="event", offered="offered", unanswered_since="unanswered_since", told="told")
@dataclass
class RoutedAlert:
    """An alert that is open, or whose end some route is still to hear of."""

    event: AlertEvent  # the latest
    offered: int = -1  # the `seq` that the routes have last been asked about
    unanswered_since: int | None = None  # for as long as it is critical, and neither acknowledged nor muted
    told: dict[str, Told] = field(default_factory=dict)  # by route

    @property
    def is_open(self) -> bool:
        return self.event.state is not AlertState.CLOSE


class Dispatch(NamedTuple):
    """An event that is to go by a route."""

    route: str
    event: AlertEvent
    is_first: bool = True  # that the route hears of the alert
    is_worse: bool = False
    has_new_advice: bool = False
    unanswered_for: int | None = None  # µs, if it is escalated


class RoutingPolicy:
    """Pass each event to `take`, and then call `due` for the alerts that it names. Call `due` regularly too.

    Args:
        site: with the routes.
        alerts: by id, as an earlier run left them. They are changed in place.
    """

    def __init__(self, site: Site, alerts: dict[str, RoutedAlert]) -> None:
        self.alerts = alerts
        self._routes = {route.id: route for route in site.settings.routes if route.serves(site.name)}
        self._targets = escalation_targets(site.settings.routes, site.name)
        ids = site.zone_ids
        self._around = {ids[zone]: {ids[at] for at in outer} for zone, outer in enclosing_zones(site).items()}
        named = {zone for route in self._routes.values() for zone in route.zones}
        self._drawn = [zone for zone in site.plan.of(Zone) if zone.id in named] if site.plan else []
        for alert in alerts.values():
            alert.told = {route: told for route, told in alert.told.items() if route in self._routes}

    def take(self, event: AlertEvent) -> list[str]:
        """Returns the ids of the alerts that have changed."""
        changed = [event.id]
        if (alert := self.alerts.get(event.id)) is None:
            alert = self.alerts[event.id] = RoutedAlert(event)
            if event.seq == 0 and (ended := self._ended_like(event)):
                changed.append(ended.event.id)
                self._carry_over(ended, alert)
        alert.event = event
        if event.severity is not Severity.CRITICAL or _is_answered(event) or not alert.is_open:
            alert.unanswered_since = None
        elif alert.unanswered_since is None:
            alert.unanswered_since = event.time
        for told in alert.told.values():
            told.was_answered |= _is_answered(event)
        return changed

    def due(self, alert_id: str, now: int, is_on_duty: Callable[[RouteEntry], bool]) -> list[Dispatch]:
        """What is to be sent of an alert now, which then counts as told. One that is done is forgotten."""
        alert = self.alerts[alert_id]
        zones = self._zones_of(alert.event)

        def takes(route: RouteEntry) -> bool:
            return is_on_duty(route) and _passes(route, alert.event, zones)

        escalated = set(self._escalated_to(alert, now, zones, takes))
        dispatches = []
        for route in self._routes.values():
            told = alert.told.get(route.id)
            if route.id in escalated and not (told and told.escalated_for == alert.unanswered_since):
                waited = now - (alert.unanswered_since or 0)
                dispatches.append(Dispatch(route.id, alert.event, told is None, unanswered_for=waited))
            elif told is None and _is_new_to(route, alert) and takes(route):
                dispatches.append(Dispatch(route.id, alert.event))
            elif told and (is_on_duty(route) or route.webhook) and _has_news(route, alert, told, now):
                is_advised = _has_new_advice(alert.event, told)
                dispatches.append(Dispatch(route.id, alert.event, False, _is_worse(alert, told), is_advised))
            elif told and not alert.is_open and (alert.event.test or not is_on_duty(route)):
                del alert.told[route.id]
        for dispatch in dispatches:
            _record(alert, dispatch, now)
        alert.offered = alert.event.seq
        if not alert.is_open and not alert.told:
            del self.alerts[alert_id]
        return dispatches

    def _escalated_to(
        self, alert: RoutedAlert, now: int, zones: set[str], takes: Callable[[RouteEntry], bool]
    ) -> Iterator[str]:
        """A chain starts also at a route that is off duty, since nobody else may be on."""
        if alert.unanswered_since is None:
            return
        for route in self._routes.values():
            if route.standby or not _passes(route, alert.event, zones):
                continue
            due = alert.unanswered_since + microseconds(route.escalate_after or 0)
            target = self._targets.get(route.id)
            while target and due <= now:
                if takes(self._routes[target]):
                    yield target
                    due += microseconds(self._routes[target].escalate_after or 0)
                target = self._targets.get(target)

    def _zones_of(self, event: AlertEvent) -> set[str]:
        zones = {event.zone, *self._around.get(event.zone, ())} if event.zone else set()
        if event.x is not None and event.y is not None:
            here = [zone for zone in self._drawn if zone.storey == event.storey]
            zones |= {zone.id for zone in here if shapely.intersects_xy(zone.shape, event.x, event.y)}
        return zones

    def _ended_like(self, event: AlertEvent) -> RoutedAlert | None:
        """An alert of the same cause and place whose end is untold. One with a spot of its own has none."""

        def subject(one: AlertEvent) -> tuple[object, ...]:
            return one.kind, one.rule, one.zone, one.x, one.y, one.test, Condition.of(one).cause

        wanted = subject(event)
        ended = (alert for alert in self.alerts.values() if not alert.is_open)
        return next((alert for alert in ended if subject(alert.event) == wanted), None)

    def _carry_over(self, ended: RoutedAlert, alert: RoutedAlert) -> None:
        """For people they are one alert. A program, which goes by the id, must hear of both."""
        for route in [route for route in ended.told if not self._routes[route].webhook]:
            alert.told[route] = ended.told.pop(route)
            alert.told[route].seq = -1


def _passes(route: RouteEntry, event: AlertEvent, zones: set[str]) -> bool:
    """A test alert passes every filter."""
    return event.test or (
        (route.severity is Severity.WARNING or event.severity is Severity.CRITICAL)
        and (not route.kinds or event.kind in route.kinds)
        and (not route.zones or not zones.isdisjoint(route.zones))
    )


def _is_answered(event: AlertEvent) -> bool:
    return event.acknowledged or event.muted


def _is_new_to(route: RouteEntry, alert: RoutedAlert) -> bool:
    """A webhook without a cool-down also gets what is added to an alert that is over."""
    is_stream = route.webhook is not None and not route.cool_down_seconds
    if route.standby:
        return False
    if alert.is_open:
        return is_stream or not alert.event.muted
    return is_stream and alert.event.seq > alert.offered


def _is_worse(alert: RoutedAlert, told: Told) -> bool:
    """A figure that has become unknown is no worse than it was."""
    event = alert.event
    return alert.is_open and not event.muted and not told.condition.covers(Condition.of(event))


def _has_new_advice(event: AlertEvent, told: Told) -> bool:
    """That nothing helps is urgent only where it takes an option back."""
    return _advice_of(event) not in ("", told.advice) and (_has_options(event) or told.had_options)


def _has_options(event: AlertEvent) -> bool:
    return bool(event.advice and (event.advice.options or event.advice.taken))


def _has_news(route: RouteEntry, alert: RoutedAlert, told: Told, now: int) -> bool:
    event = alert.event
    if event.seq == told.seq or (event.test and not route.webhook):
        return False
    needs_answer = told.was_answered and not _is_answered(event)
    has_new_advice = _has_new_advice(event, told)
    if _is_worse(alert, told) or (alert.is_open and not event.muted and (needs_answer or has_new_advice)):
        return True
    if now < told.time + microseconds(route.cool_down_seconds):
        return False
    is_in_hand = alert.is_open and _is_answered(event) and _noted_at(event) == told.noted_at
    return not is_in_hand or route.webhook is not None


def _record(alert: RoutedAlert, dispatch: Dispatch, now: int) -> None:
    before = alert.told.pop(dispatch.route, None)
    escalated_before = before.escalated_for if before else None
    if alert.is_open:
        alert.told[dispatch.route] = Told(
            time=now,
            seq=alert.event.seq,
            condition=Condition.of(alert.event),
            was_answered=_is_answered(alert.event),
            noted_at=_noted_at(alert.event),
            advice=_advice_of(alert.event),
            had_options=_has_options(alert.event),
            escalated_for=escalated_before if dispatch.unanswered_for is None else alert.unanswered_since,
        )


def _noted_at(event: AlertEvent) -> int | None:
    return event.notes[-1].time if event.notes else None


def _advice_of(event: AlertEvent) -> str:
    return repr(event.advice.gist) if event.advice else ""
