"""Send last week's report by each route that asks for one."""

import logging
from collections.abc import Callable
from datetime import date, timedelta

from crowdtwin.ingest.times import HOUR, NEVER
from crowdtwin.twin.service.outputs.routes.dispatcher import RouteDispatcher
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.store.writer import Write
from crowdtwin.twin.service.utilisation import wording
from crowdtwin.twin.service.utilisation.figures import PeriodUsage
from crowdtwin.twin.service.utilisation.page import report_file
from crowdtwin.twin.service.utilisation.periods import local_date
from crowdtwin.twin.service.utilisation.report import Reporter, ReportQuery
from crowdtwin.twin.site.settings.routes import RouteEntry
from crowdtwin.twin.site.site import Site

log = logging.getLogger(__name__)

# All chosen.
INTERVAL = 30.0  # s between looks
_DUE_AFTER = 7 * HOUR  # into Monday, by when late counts have come
_RETRY_AFTER = HOUR


class WeeklyReports:
    """Each is sent once, on Monday morning or as soon after that as the service runs."""

    def __init__(
        self, site: Site, store: Store, dispatcher: RouteDispatcher, clock: Callable[[], int]
    ) -> None:
        self._site = site
        self._store = store
        self._dispatcher = dispatcher
        self._clock = clock
        self.reports = [
            (route, zone)
            for route in site.settings.routes
            if route.weekly_report and route.serves(site.name)
            for zone in [zone for zone in route.zones if zone in site.zone_ids] or [""]
        ]
        self._tried_at: dict[str, int] = {}

    def step(self) -> float:
        now = self._clock()
        today = local_date(now - _DUE_AFTER, self._site.timezone)
        monday = today - timedelta(today.weekday() + 7)
        with self._store.database.reading() as connection:
            sent = dict(connection.execute("SELECT report, week FROM weekly_reports"))
        for route, zone in self.reports:
            key = f"{route.id} {zone}"
            if sent.get(key) != str(monday) and now >= self._tried_at.get(key, -NEVER) + _RETRY_AFTER:
                self._tried_at[key] = now
                if self._send(route, zone, monday, now):
                    self._store.writer.write(
                        Write("REPLACE INTO weekly_reports VALUES (?, ?)", (key, str(monday)))
                    )
        return INTERVAL

    def _send(self, route: RouteEntry, zone: str, monday: date, now: int) -> bool:
        """Whether anybody got it. A retry would repeat it for them."""
        assert route.weekly_report
        sunday = monday + timedelta(6)
        with self._store.usage.reading() as reader:
            reporter = Reporter(self._site, reader, now)
            if reporter.counted[0] > sunday:  # the twin is newer than that week
                return False
            report = reporter.report(ReportQuery(zone=zone, first=str(monday), last=str(sunday)))
        title = f"Utilisation of {report.period.summary.name}, {wording.span(report.period)}"
        attachment = report_file(report, route.weekly_report)
        problems = self._dispatcher.send_document(route.id, title, _text(report.period), attachment)
        for problem in problems:
            log.error("%s: the weekly report was not delivered by %s", self._site.name, problem)
        return len(problems) < next(len(row.links) for row in self._dispatcher.rows() if row.id == route.id)


def _text(period: PeriodUsage) -> str:
    """It stands alone, for the services that take no file."""
    summary = period.summary
    lines = []
    if summary.footfall is not None:
        known = wording.percent(summary.footfall_known)
        lines.append(f"Footfall: {wording.people(summary.footfall)} ({known} known).")
    if summary.mean is not None:
        share = "" if summary.mean_share is None else f", {wording.percent(summary.mean_share)} of capacity"
        peak = f"peak {wording.people(summary.peak)} ({wording.percent(summary.known)} known)"
        lines.append(f"People while open: mean {wording.people(summary.mean)}{share}; {peak}.")
    return "\n".join([*lines, *wording.findings(period)])
