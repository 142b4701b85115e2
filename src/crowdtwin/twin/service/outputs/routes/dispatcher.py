"""The output that sends alerts by the site's routes, each recipient through a spool of its own."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cache, cached_property

from crowdtwin.base.records import from_json, to_json
from crowdtwin.detectors.findings import Kind, Severity
from crowdtwin.ingest.errors import check_known
from crowdtwin.twin.alerts.events import AlertEvent, AlertState, Note
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.links.health import LinkHealth
from crowdtwin.twin.service.outputs.outbox import Outbox
from crowdtwin.twin.service.outputs.routes.channels import Channel, channels_of
from crowdtwin.twin.service.outputs.routes.messages import Attachment, RouteMessage
from crowdtwin.twin.service.outputs.routes.policy import Dispatch, RoutedAlert, RoutingPolicy
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.calendar import SiteCalendar
from crowdtwin.twin.site.settings.routes import RouteEntry, escalation_targets
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.situation import ScheduleEntry

_INTERVAL = 1.0  # s between looks for cool-downs and escalations that are due; chosen


@dataclass(frozen=True, kw_only=True)
class RouteRow:
    """A route as it now stands. `links` has one for each recipient, and `services` says of what kind."""

    id: str
    services: tuple[str, ...]
    on_duty: bool
    standby: bool
    escalate_after: float | None
    escalate_to: str | None
    links: tuple[LinkHealth, ...]


class RouteDispatcher:
    """What a route was told is stored with its spooled item, so a restart loses and repeats nothing.

    The constructor raises InputError for a route without a usable address.

    Args:
        site: with the routes.
        store: not yet opened.
        workers: for its threads.
        clock: the twin's time.
        latest: the twin's latest snapshot, or None before the first.
    """

    name = "the routes"

    def __init__(
        self,
        site: Site,
        store: Store,
        workers: Workers,
        clock: Callable[[], int],
        latest: Callable[[], Snapshot | None],
    ) -> None:
        self._site = site
        self._store = store
        self._workers = workers
        self._clock = clock
        self._latest = latest
        self._routes = {route.id: route for route in site.settings.routes if route.serves(site.name)}
        self._outboxes = {route.id: dict(self._open(route)) for route in self._routes.values()}
        self._schedule: tuple[ScheduleEntry, ...] = ()
        self._calendar = SiteCalendar(site)

    def announce(self, event: AlertEvent) -> None:
        with self._store.writer.transaction():
            self._send_due(self._policy.take(event), have_changed=True)

    @contextmanager
    def running(self) -> Iterator[None]:
        self._resume()
        with ExitStack() as stack:
            for outboxes in self._outboxes.values():
                for outbox in outboxes.values():
                    stack.enter_context(outbox.running(self._workers))
            stack.enter_context(self._workers.repeating("routing", self._step))
            yield

    def health(self) -> list[LinkHealth]:
        return [outbox.health() for outboxes in self._outboxes.values() for outbox in outboxes.values()]

    def rows(self) -> list[RouteRow]:
        is_on_duty = self._duty_at(self._clock())
        targets = escalation_targets(self._site.settings.routes, self._site.name)
        return [
            RouteRow(
                id=route.id,
                services=tuple(channel.service for channel in self._outboxes[route.id]),
                on_duty=is_on_duty(route),
                standby=route.standby,
                escalate_after=route.escalate_after,
                escalate_to=targets.get(route.id),
                links=tuple(outbox.health() for outbox in self._outboxes[route.id].values()),
            )
            for route in self._routes.values()
        ]

    def send_document(
        self, route: str, title: str, text: str, attachment: Attachment | None = None
    ) -> list[str]:
        """Send something other than an alert, whatever the route's filters and hours. It is not spooled.

        Args:
            route: its id. An unknown one raises InputError.
            title: one line.
            text: plain text.
            attachment: a file, for the services that take one.

        Returns:
            A problem for each recipient that did not get it. The call waits for the servers.
        """
        message = RouteMessage(title=title, text=text)
        return self._send_now(route, lambda channel: channel.send_document(message, attachment))

    def send_test(self, route: str, by: str) -> list[str]:
        """Like `send_document`, with an event that is marked as a test and is no alert of the twin."""
        now = self._clock()
        event = AlertEvent(
            id=f"{now}-test",
            seq=0,
            state=AlertState.OPEN,
            time=now,
            opened=now,
            site=self._site.name,
            kind=Kind.ANOMALY,
            severity=Severity.WARNING,
            message=f"TEST: this only checks the route {route}, and needs no action.",
            test=True,
            notes=(Note("raised_test", by, now),),
        )
        return self._send_now(
            route, lambda channel: channel.send_spooled([channel.encode(Dispatch(route, event))])
        )

    @cached_property
    def _policy(self) -> RoutingPolicy:
        """First used once the store is open."""
        alerts = {alert: from_json(state, RoutedAlert) for alert, state in self._store.routed.loaded.items()}
        return RoutingPolicy(self._site, alerts)

    def _open(self, route: RouteEntry) -> Iterator[tuple[Channel, Outbox]]:
        for number, channel in enumerate(channels_of(self._site, route), 1):
            # A spool's items suit only its kind of channel, which is therefore part of its name.
            name = f"{'webhook' if route.webhook else 'route'} {route.id}{f' ({number})' * (number > 1)}"
            spool = self._store.spool(name)
            yield (
                channel,
                Outbox(
                    spool, channel.send_spooled, batch=channel.batch, max_retry_delay=channel.max_retry_delay
                ),
            )

    def _resume(self) -> None:
        """Take up the open alerts, which a new route has not heard of. No time may lie ahead of the clock."""
        snapshot = self._latest()
        now = self._clock()
        with self._store.writer.transaction():
            policy = self._policy
            events = {event.id: event for event in snapshot.sent_alerts} if snapshot else {}
            for ended in [key for key, alert in policy.alerts.items() if alert.is_open and key not in events]:
                del policy.alerts[ended]  # it ended while the site had no routes
                self._store.routed.delete(ended)
            for event in events.values():
                policy.take(event)
            for alert in policy.alerts.values():
                alert.unanswered_since = alert.unanswered_since and min(alert.unanswered_since, now)
                for told in alert.told.values():
                    told.time = min(told.time, now)
            self._send_due(list(policy.alerts), have_changed=True)

    def _step(self) -> float:
        with self._store.writer.transaction():
            self._send_due(list(self._policy.alerts), have_changed=False)
        return _INTERVAL

    def _send_due(self, alerts: Iterable[str], *, have_changed: bool) -> None:
        """Call it within a transaction, which is also the policy's lock."""
        now = self._clock()
        is_on_duty = self._duty_at(now)
        for alert in alerts:
            dispatches = self._policy.due(alert, now, is_on_duty)
            for dispatch in dispatches:
                for channel, outbox in self._outboxes[dispatch.route].items():
                    outbox.put(channel.encode(dispatch))
            if alert not in self._policy.alerts:
                self._store.routed.delete(alert)
            elif dispatches or have_changed:
                self._store.routed.save(alert, to_json(self._policy.alerts[alert]))

    def _duty_at(self, now: int) -> Callable[[RouteEntry], bool]:
        snapshot = self._latest()
        if snapshot and snapshot.situation.schedule is not self._schedule:  # it may name holidays
            self._schedule = snapshot.situation.schedule
            self._calendar = SiteCalendar(self._site, self._schedule)
        during = cache(lambda hours: bool(self._calendar.during(hours, [now])[0]))
        return lambda route: route.hours is None or during(route.hours)

    def _send_now(self, route: str, send: Callable[[Channel], None]) -> list[str]:
        check_known("route", route, list(self._routes))
        outboxes = self._outboxes[route]

        def attempt(channel: Channel) -> str | None:
            return outboxes[channel].try_now(lambda: send(channel))

        with ThreadPoolExecutor(len(outboxes)) as pool:
            return [problem for problem in pool.map(attempt, outboxes) if problem]
