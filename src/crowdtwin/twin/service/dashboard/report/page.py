"""Fill in the report's template."""

from crowdtwin.ingest.times import SECOND, to_datetime
from crowdtwin.twin.alerts.messages import alert_title, format_seconds
from crowdtwin.twin.service.dashboard.report import figures
from crowdtwin.twin.service.dashboard.report.record import Record, ZoneRecord, peak_density
from crowdtwin.twin.service.dashboard.report.timeline import timeline
from crowdtwin.twin.service.printing.templates import render_page
from crowdtwin.twin.site.site import Site

_MAX_CHARTS = 6  # chosen


def report_page(site: Site, record: Record, now: int) -> str:
    """The HTML of a report that is made at `now`."""
    zones = sorted(record.zones, key=_interest, reverse=True)
    rows = timeline(record, site.display_names)
    days = {
        to_datetime(time, site.timezone).date()
        for time in (record.start, record.end - 1, *(row.time for row in rows))
    }
    values = {
        "site": site,
        "record": record,
        "now": now,
        "zones": zones,
        "charts": [
            (zone, figures.count_chart(record, zone, site.timezone))
            for zone in zones[:_MAX_CHARTS]
            if zone.peak is not None
        ],
        "maps": [
            (incident, frame, figures.density_map(site.plan, frame)) for incident, frame in record.frames
        ],
        "rows": rows,
        "moment": lambda time: f"{to_datetime(time, site.timezone):%a %d %b %Y, %H:%M:%S}",
        "clock": lambda time: format(
            to_datetime(time, site.timezone), "%H:%M:%S" if len(days) == 1 else "%d %b %H:%M:%S"
        ),
        "figures": figures,
        "SECOND": SECOND,
    }
    return render_page(
        __package__,
        "report.html.jinja",
        values,
        seconds=format_seconds,
        people=_people,
        title_of=alert_title,
        peak_density=peak_density,
    )


def _interest(zone: ZoneRecord) -> tuple[float, ...]:
    peak = zone.peak or 0
    return zone.seconds_over or 0, len(zone.incidents), peak / (zone.zone.capacity or float("inf")), peak


def _people(count: float | None) -> str:
    return "–" if count is None else f"{count:,.0f}"
