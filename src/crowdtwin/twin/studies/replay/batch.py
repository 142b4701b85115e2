"""Run recordings through the engine as fast as it can, and write what it reports."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from crowdtwin.detectors.findings import Kind
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.memory_tables import AnyPath, AnyTable, paths_among, table_sources
from crowdtwin.ingest.observations import RejectionGroup
from crowdtwin.ingest.times import NEVER, SECOND, check_interval, microseconds
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.sensors.ledger import RowBalance
from crowdtwin.twin.site.settings.forecast import check_horizons
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.failures import Bulkhead, PartFailure, failures_of
from crowdtwin.twin.state.rows import SkillRow
from crowdtwin.twin.studies.replay.output import OutputFiles, ReplayTables, check_no_overwrite
from crowdtwin.twin.studies.replay.runner import Progress, ReplayListener, ReplayRunner, multiples
from crowdtwin.twin.studies.report.data import ReportData


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    every: float | None = None  # s between reports; by default it suits the length of the input
    horizons: tuple[float, ...] | None = None  # s; by default the site's
    forecast: bool = True
    since: int = -NEVER  # before this the twin learns, but nothing is written
    paths: bool = False
    groups: bool = False  # also write groups.csv
    report: bool = False  # also write report.html
    threads: int = 1

    def __post_init__(self) -> None:
        if self.every is not None:
            check_interval(self.every)
        if self.paths and not self.forecast:
            raise InputError("paths are forecasts: leave out --paths or --no-forecast")
        try:
            check_horizons(self.horizons or ())
        except ValueError as error:
            raise InputError(str(error)) from error


@dataclass(frozen=True, kw_only=True)
class ReplaySummary:
    rows: int  # that could be read
    seconds: float  # from the first observation to the last
    every: float  # s
    reports: int
    alerts: Mapping[Kind, int]  # those written, by the kind that they ended as
    sources: Mapping[str, RowBalance]  # what became of each one's rows
    rejected: tuple[RejectionGroup, ...]
    skill: tuple[SkillRow, ...]  # of the forecasts whose time came
    checks_off: tuple[str, ...] = ()  # a sentence for each source whose frame rate is too low for a check
    failures: tuple[PartFailure, ...] = ()  # the reports lack what these parts would have given


def replay_recordings(
    site: Site,
    files: "AnyTable | Sequence[AnyTable]",
    out: AnyPath,
    options: ReplayOptions | None = None,
    progress: Progress = lambda share: None,
) -> ReplaySummary:
    """Run files through a new engine, and write its estimates, forecasts and alerts.

    A report uses every observation up to and including its time, and none after.

    Args:
        site: where the files were recorded.
        files: tracks and counts, as paths or data frames, and videos; or recordings of `serve`, which bring
            their own memory.
        out: the folder to write into. The files of an earlier replay there are replaced.
        options: how often to report, and what.
        progress: called with the share that is done.

    Raises:
        InputError: a file cannot be read, or does not fit the site.
    """
    options = options or ReplayOptions()
    sources = table_sources(files)
    check_no_overwrite(Path(out), paths_among(sources))
    run = ReplayRunner(site, sources, learns_routes=options.forecast, keeps_usage=True)
    run.check_reaches(options.since, "--from")
    inputs = run.inputs
    every = options.every or inputs.round_interval(options.since)
    shown = max(inputs.first, options.since), inputs.last
    data = ReportData(site, *shown, microseconds(every)) if options.report else None
    with OutputFiles(
        Path(out), site, inputs.time_form, paths=options.paths, groups=options.groups
    ) as reports:
        summary = play_into(run, reports, options, progress, data)
        if data:
            from crowdtwin.twin.studies.report.page import render_report  # matplotlib is slow to import

            page = render_report(
                data,
                inputs.time_form,
                files=[source.name for source in sources],
                rows=summary.rows,
                skill=summary.skill,
                rejected=summary.rejected,
                failures=summary.failures,
            )
            reports.write_page(page)
    return summary


def play_into(
    run: ReplayRunner,
    tables: ReplayTables,
    options: ReplayOptions,
    progress: Progress = lambda share: None,
    data: ReportData | None = None,
) -> ReplaySummary:
    """Play a replay to its end, and give each report to the tables and to any data of the page."""
    inputs = run.inputs
    every = options.every or inputs.round_interval(options.since)
    writer = _Writer(tables, data, options, microseconds(every))
    last = run.play(writer, progress)
    final = run.engine.snapshot()
    tables.take_skill(final.skill.rows(tables.form))
    return ReplaySummary(
        rows=inputs.rows,
        seconds=(last - inputs.first) / SECOND,
        every=every,
        reports=writer.reported,
        alerts=Counter(writer.kinds.values()),
        sources=run.balances(),
        rejected=run.rejected.causes,
        skill=tuple(final.skill.rows(inputs.time_form)),
        checks_off=tuple(final.checks_off.values()),
        failures=final.failures + failures_of(writer.forecasting, writer.advising),
    )


class _Writer(ReplayListener):
    def __init__(
        self, reports: ReplayTables, data: ReportData | None, options: ReplayOptions, every: int
    ) -> None:
        self._outputs: list[ReplayTables | ReportData] = [reports, data] if data else [reports]
        self._options = options
        self._every = every
        self.reported = 0
        self.kinds: dict[str, Kind] = {}  # by alert id
        self.advising = Bulkhead("advice")
        self.forecasting = Bulkhead("forecast", passing=(InputError, OSError))

    def stops(self, latest_input: int, end: int) -> Iterator[int]:
        """Each report, and the moment before `since`, up to which the crossings are left out."""
        since = self._options.since
        if latest_input < since <= end + 1:
            yield since - 1
        yield from multiples(self._every, latest_input, end, since=since)

    def on_stop(self, engine: Engine) -> None:
        self.on_end(engine)
        if engine.now >= self._options.since:
            self._report(engine)

    def on_end(self, engine: Engine) -> None:
        log = engine.take_usage()
        if engine.now >= self._options.since and log.start < log.end:
            for output in self._outputs:
                output.take_usage(log)

    def _report(self, engine: Engine) -> None:
        options = self._options
        snapshot = engine.snapshot()
        self.reported += 1
        for output in self._outputs:
            output.take_snapshot(snapshot)
        if options.forecast:
            with self.forecasting:
                forecast = engine.forecast_job(options.horizons, paths=options.paths).run(options.threads)
                engine.submit(forecast)
                for output in self._outputs:
                    output.take_forecast(forecast)
            self.on_alerts(engine, engine.advance(engine.now))  # the forecast's warning gets advice at once
            with self.advising:
                if job := engine.advice_job():
                    engine.submit(job.run(options.threads))

    def on_alerts(self, engine: Engine, events: Sequence[AlertEvent]) -> None:
        for event in events:
            if event.time >= self._options.since:
                self.kinds[event.id] = event.kind
                for output in self._outputs:
                    output.take_alert(event)
