"""Fill in the report's template."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from crowdtwin.ingest.observations import RejectionGroup
from crowdtwin.ingest.times import SECOND, TimeForm
from crowdtwin.twin.service.printing.templates import render_page
from crowdtwin.twin.state.failures import PartFailure
from crowdtwin.twin.state.rows import SkillRow
from crowdtwin.twin.studies.formatting import format_count, format_duration
from crowdtwin.twin.studies.report.charts import TimeAxis, time_chart
from crowdtwin.twin.studies.report.data import AlertSpan, HorizonSkill, ReportData, skill_by_horizon

# All chosen.
MAX_LISTED = 200  # alerts
_MAX_WIDE_ZONES = 4  # up to so many, each zone's chart takes the whole width
_MAX_SCORE = 4.0  # that the chart shows


@dataclass(frozen=True, kw_only=True)
class _ZonePanel:
    name: str
    capacity: float | None
    peak: float
    peak_time: int
    mean: float | None
    over_capacity: float  # s
    skills: list[HorizonSkill]
    chart: str | None  # None if the count was never known


def render_report(
    data: ReportData,
    form: TimeForm,
    *,
    files: Sequence[str],
    rows: int,
    skill: Sequence[SkillRow] = (),
    rejected: Sequence[RejectionGroup] = (),
    failures: Sequence[PartFailure] = (),
) -> str:
    """The HTML of a replay's report.

    Args:
        data: what was collected during the replay.
        form: whether times are dates or seconds.
        files: the names of the input files.
        rows: how many of their rows could be read.
        skill: the verification of the forecasts, by zone and horizon.
        rejected: the input that was left out.
        failures: the parts of the engine that failed.
    """
    axis = TimeAxis(data.start, data.end, form.timezone)
    alerts = sorted(data.incidents.values(), key=lambda alert: alert.worst.opened)
    drawn_skill = [row for row in skill if row.horizon == data.horizon]
    wide = len(data.site.zones) <= _MAX_WIDE_ZONES
    zones = _zone_panels(data, axis, alerts, drawn_skill, wide=wide)
    values = {
        "data": data,
        "timezone": form.timezone,
        "files": files,
        "rows": rows,
        "rejected": rejected,
        "failures": failures,
        "alerts": alerts,
        "listed": sorted(alerts, key=lambda alert: not alert.is_critical)[:MAX_LISTED],
        "score_chart": _score_chart(data, axis, alerts),
        "skills": skill_by_horizon(skill),
        "drawn_skills": skill_by_horizon(drawn_skill),
        "zones": zones,
        "wide": wide,
        "moment": axis.format,
        "SECOND": SECOND,
    }
    return render_page(__package__, "report.html.jinja", values, count_of=format_count, duration=_duration)


def _duration(seconds: float) -> str:
    return format_duration(seconds).replace(".0 ", " ")


def _score_chart(data: ReportData, axis: TimeAxis, alerts: Sequence[AlertSpan]) -> str:
    score = data.score.most[:, 0]
    lanes = {
        f"{kind} ({count + data.unlisted[kind]:,})": [alert for alert in alerts if alert.kind is kind]
        for kind, count in Counter(alert.kind for alert in alerts).most_common()
    }
    top = min(np.nanmax(score, initial=2), _MAX_SCORE)
    return time_chart(axis, {"count": score}, top=top, limit=1, lanes=lanes, wide=True)


def _zone_panels(
    data: ReportData, axis: TimeAxis, alerts: Sequence[AlertSpan], skill: Sequence[SkillRow], *, wide: bool
) -> list[_ZonePanel]:
    alerts_in = defaultdict(list)
    for alert in alerts:
        alerts_in[alert.worst.zone].append(alert)
    means = data.count.mean
    predicted = data.predicted.mean
    panels = []
    for index, zone in enumerate(data.site.zones):
        chart = None
        if np.isfinite(data.peak[index]):
            highest = float(np.nanmax(data.count.most[:, index]))
            # A capacity far above the crowd would flatten the line.
            limit = zone.capacity if zone.capacity and zone.capacity <= 2 * highest else None
            chart = time_chart(
                axis,
                {"forecast": predicted[:, index], "count": means[:, index]},
                top=max(highest, limit or 0, 2),
                band=(data.count.least[:, index], data.count.most[:, index]),
                limit=limit,
                lanes={"": alerts_in[zone.id]} if alerts_in[zone.id] else {},
                wide=wide,
            )
        samples = data.count.samples[:, index]
        panel = _ZonePanel(
            name=data.site.display_names.zone(zone.id),
            capacity=zone.capacity,
            peak=data.peak[index],
            peak_time=int(data.peak_time[index]),
            mean=np.nansum(means[:, index] * samples) / samples.sum() if samples.any() else None,
            over_capacity=data.over_capacity[index],
            skills=skill_by_horizon(row for row in skill if row.zone == zone.id),
            chart=chart,
        )
        panels.append(panel)
    return panels
