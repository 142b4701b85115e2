"""The report's page. It has no script and fetches nothing, so it can be mailed, printed and archived."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from html import escape
from importlib.resources import files

import numpy as np

from crowdtwin.base.arrays import Numbers
from crowdtwin.ingest.observations import RejectionGroup
from crowdtwin.ingest.times import SECOND, TimeForm
from crowdtwin.twin.state.failures import PartFailure
from crowdtwin.twin.state.rows import SkillRow
from crowdtwin.twin.studies.formatting import format_count, format_duration
from crowdtwin.twin.studies.report import charts
from crowdtwin.twin.studies.report.axis import TimeAxis
from crowdtwin.twin.studies.report.data import AlertSpan, HorizonSkill, ReportData, skill_by_horizon

MAX_LISTED = 200  # alerts

_MAX_CAUSES = _MOST_FILES = 10
_SHOWN_AT_ONCE = 20  # alerts; a longer list starts folded
_WIDE_UP_TO = 4  # zones, whose charts each take the whole width
_MAX_SCORE = 4.0  # that the chart shows
_POLICY = "default-src 'none'; style-src 'unsafe-inline'"


class Page:
    def __init__(self, data: ReportData, form: TimeForm, skill: Sequence[SkillRow]) -> None:
        self._data, self._skill = data, skill
        self._axis = TimeAxis(data.start, data.end, form.timezone)
        self._incidents = sorted(data.incidents.values(), key=lambda incident: incident.worst.opened)

    def html(
        self,
        names: Sequence[str],
        rows: int,
        rejected: Sequence[RejectionGroup],
        failures: Sequence[PartFailure] = (),
    ) -> str:
        """`names` are of the files, which held so many sound `rows`."""
        site, axis = self._data.site, self._axis
        style = files(__package__).joinpath("report.css").read_text(encoding="utf-8")
        clock = f" ({axis.timezone})" if axis.timezone else ""
        period = f"{axis.moment(axis.start)} to {axis.moment(self._data.last)}{clock}"
        parts = [
            '<!doctype html><html lang="en"><meta charset="utf-8">',
            '<meta name="viewport" content="width=device-width, initial-scale=1">',
            f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
            f"<title>{escape(site.name)}: replay report</title><style>{style}</style>",
            f"<header><h1>{escape(site.name)}</h1><p>{escape(period)}</p>",
            _note(f"A replay of {format_count(rows, 'row')} from {', '.join(names[:_MOST_FILES])}."),
            f"<dl>{''.join(self._headlines())}</dl></header>",
            _section("Parts that failed", _failures(failures)) if failures else "",
            _section("Alerts", self._alerts()),
            _section("Forecast skill", self._forecasts()),
            _section("Occupancy", self._occupancy()),
            _section("Left out of the input", _rejections(rejected)) if rejected else "",
        ]
        return "\n".join(parts) + "</html>\n"

    def _headlines(self) -> Iterator[str]:
        data = self._data
        alerts = len(self._incidents) + data.unlisted.total()
        critical = sum(incident.is_critical for incident in self._incidents)
        yield _figure(
            "Length",
            _length((data.last - data.start) / SECOND),
            format_count(len(data.site.zones), "zone"),
        )
        yield _figure("Alerts", f"{alerts:,}", f"{critical:,} critical")
        if np.isfinite(data.peak).any():
            zone = int(data.peak.argmax())
            yield _figure("Most people", f"{data.peak[zone]:,.0f}", f"in {data.site.zone_ids[zone]}")
        for skill in skill_by_horizon(row for row in self._skill if row.horizon == data.horizon):
            yield _figure(
                f"Forecast error, {_length(skill.horizon)} ahead", f"{skill.error:.2f}", _verdict(skill)
            )

    def _alerts(self) -> Iterator[str]:
        data, axis = self._data, self._axis
        most = data.score.most[:, 0]
        top = min(charts.round_top(np.nanmax(most, initial=0)), _MAX_SCORE)
        marks = [charts.level(1, top, data.columns), charts.line(most, top, "count")]
        yield _note("How abnormal the site was. The score is 1 or more while an alert is open.")
        yield f'<div class="chart wide">{charts.chart(axis, data.columns, top, "The score", marks)}'
        for kind, count in Counter(incident.kind for incident in self._incidents).most_common():
            alike = [incident for incident in self._incidents if incident.kind is kind]
            yield f"<b>{kind} ({count + data.unlisted[kind]:,})</b>"
            yield charts.lane(axis, alike, f"{kind} alerts")
        yield f"{charts.time_labels(axis)}</div>"
        if not self._incidents:
            yield "<p>No alert was raised.</p>"
            return
        yield _legend(warning="warning", critical="critical")
        listed = sorted(self._incidents, key=lambda incident: not incident.is_critical)[:MAX_LISTED]
        table = _table(
            ["Opened", "Lasted", "Severity", "Kind", "Zone", "Message"], map(self._alert_row, listed)
        )
        summary = f"{format_count(len(listed), 'alert')}, the critical ones first"
        summary += "; alerts.jsonl has them all" if len(listed) < len(self._incidents) else ""
        opened = " open" if len(listed) <= _SHOWN_AT_ONCE else ""
        yield f"<details{opened}><summary>{summary}</summary>{table}</details>"

    def _alert_row(self, incident: AlertSpan) -> list[str]:
        event, closed = incident.worst, incident.closed
        lasted = "to the end" if closed is None else _length((closed - event.opened) / SECOND)
        opened, severity = (
            self._axis.moment(event.opened),
            f'<b class="{event.severity}">{event.severity}</b>',
        )
        return [opened, lasted, severity, incident.kind, escape(event.zone or ""), escape(event.message)]

    def _forecasts(self) -> Iterator[str]:
        if not (skills := skill_by_horizon(self._skill)):
            yield "<p>No forecast was made, or none came due before the end.</p>"
            return
        yield _note(
            "Mean error in people a zone, over the latest 5,000 forecasts or fewer, "
            "against the twin's own later counts. A sound 80% band holds 80% of them."
        )
        yield _legend(forecast="the forecast", unchanged="guessing that nothing changes")
        top = max(max(skill.error, skill.persistence_error) for skill in skills) or 1
        rows = (
            [
                _length(skill.horizon),
                charts.bar(skill.error, top, "forecast")
                + charts.bar(skill.persistence_error, top, "unchanged"),
                _verdict(skill, ""),
                f"{skill.band_coverage:.0%}",
                f"{skill.verified:,}",
            ]
            for skill in skills
        )
        yield _table(["Ahead", "Error", "Forecast is", "In the band", "Checked"], rows, "skill")

    def _occupancy(self) -> Iterator[str]:
        data = self._data
        if not data.site.zones:
            yield "<p>The site has no zones.</p>"
            return
        width, alone = _length(data.width / SECOND), data.width == data.every
        keys = {"count": "people" if alone else f"people, mean of each {width}"}
        keys["band"] = "80% band" if alone else "fewest to most"
        keys |= {"forecast": f"as forecast {_length(data.horizon)} before"} if data.horizon else {}
        yield _legend(**keys, limit="capacity")
        every = _length(data.every / SECOND)
        yield _note(
            f"The line is of counts taken every {every}; the band, peaks and time over capacity take in "
            "every input. In a gap the count was unknown, or no input came."
        )
        alerts = defaultdict(list)
        for incident in self._incidents:
            alerts[incident.worst.zone].append(incident)
        skills = {row.zone: [row] for row in self._skill if row.horizon == data.horizon}
        yield f'<div class="zones{" few" * (len(data.site.zones) <= _WIDE_UP_TO)}">'
        means = data.count.mean, data.predicted.mean
        for index, zone in enumerate(data.site.zones):
            facts = " · ".join(self._zone_facts(index, means[0][:, index], skills.get(zone.id, [])))
            yield f"<article><h3>{escape(zone.id)}</h3>{_note(facts)}"
            if np.isfinite(data.peak[index]):
                yield self._zone_chart(index, means[0][:, index], means[1][:, index], alerts[zone.id])
            yield "</article>"
        yield "</div>"

    def _zone_facts(self, zone: int, means: Numbers, skill: Sequence[SkillRow]) -> Iterator[str]:
        data = self._data
        if not np.isfinite(data.peak[zone]):
            yield "Never known: no sensor reported on it."
            return
        samples, capacity = data.count.samples[:, zone], data.site.zones[zone].capacity
        room = f" of {capacity:,g}" if capacity else ""
        yield f"Peak {data.peak[zone]:,.0f}{room} at {self._axis.moment(int(data.peak_time[zone]))}"
        if samples.any():
            yield f"mean {np.nansum(means * samples) / samples.sum():,.1f}"
        if data.over_capacity[zone]:
            yield f"over capacity for about {_length(data.over_capacity[zone])}"
        for checked in skill_by_horizon(skill):
            yield f"forecast error {checked.error:.2f} ({_verdict(checked)})"

    def _zone_chart(self, index: int, means: Numbers, predicted: Numbers, alerts: Sequence[AlertSpan]) -> str:
        data, axis, zone = self._data, self._axis, self._data.site.zones[index]
        least, most = data.count.least[:, index], data.count.most[:, index]
        highest = float(np.nanmax(most))
        # A capacity far above the crowd would flatten it.
        limits = [zone.capacity] if zone.capacity and zone.capacity <= 2 * highest else []
        top = charts.round_top(max([highest, *limits]))
        marks = [
            charts.band(least, most, top),
            charts.line(predicted, top, "forecast"),
            charts.line(means, top, "count"),
        ]
        marks += [charts.level(limit, top, data.columns) for limit in limits]
        drawn = charts.chart(axis, data.columns, top, f"People in {zone.id}", marks)
        lane = charts.lane(axis, alerts, f"Alerts in {zone.id}") if alerts else ""
        return f'<div class="chart">{drawn}{lane}{charts.time_labels(axis)}</div>'


def _length(seconds: float) -> str:
    return format_duration(seconds).replace(".0 ", " ")


def _verdict(skill: HorizonSkill, against: str = " than no change") -> str:
    if not skill.persistence_error:
        return "nothing changed"
    gain = 1 - skill.error / skill.persistence_error
    return f"{abs(gain):.0%} {'better' if gain >= 0 else 'worse'}{against}"


def _rejections(causes: Sequence[RejectionGroup]) -> Iterator[str]:
    yield _table(
        ["Rows", "The first of them"], ([f"{c.rows:,}", escape(str(c.first))] for c in causes[:_MAX_CAUSES])
    )


def _failures(failures: Sequence[PartFailure]) -> Iterator[str]:
    yield _note("This report lacks what they would have given at those times.")
    rows = ([escape(one.part), f"{one.times:,}", escape(one.cause)] for one in failures)
    yield _table(["Part", "Times", "The last cause"], rows)


def _section(title: str, parts: Iterable[str]) -> str:
    return "\n".join([f"<section><h2>{title}</h2>", *parts, "</section>"])


def _figure(name: str, value: str, remark: str) -> str:
    return f"<div><dt>{name}</dt><dd><b>{value}</b>{escape(remark)}</dd></div>"


def _note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>'


def _legend(**keys: str) -> str:
    return (
        '<p class="legend">'
        + "".join(f'<span class="{style}">{text}</span>' for style, text in keys.items())
        + "</p>"
    )


def _table(header: Sequence[str], rows: Iterable[Sequence[str]], style: str = "list") -> str:
    """The cells are HTML."""
    head, body = (
        "".join(f"<th>{name}" for name in header),
        "".join(f"<tr><td>{'<td>'.join(row)}" for row in rows),
    )
    return f'<div class="table"><table class="{style}"><tr>{head}{body}</table></div>'
