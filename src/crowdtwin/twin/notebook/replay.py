"""Replay recordings into data frames."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from functools import cached_property

from crowdtwin.ingest.memory_tables import AnyTable, table_sources
from crowdtwin.ingest.times import TimeForm
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.notebook.results import alert_frame
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.studies.data_frames import DataFrame, FrameMaker, Library
from crowdtwin.twin.studies.notices import warn_of
from crowdtwin.twin.studies.replay.batch import ReplayOptions, ReplaySummary, play_into
from crowdtwin.twin.studies.replay.output import ReplayTables
from crowdtwin.twin.studies.replay.runner import ReplayRunner


class _KeptTables(ReplayTables):
    def __init__(self, site: Site, options: ReplayOptions) -> None:
        super().__init__(site, TimeForm(), groups=options.groups)
        self.rows: dict[str, list[Sequence[object]]] = defaultdict(list)
        self.alerts: list[AlertEvent] = []

    def take_alert(self, event: AlertEvent) -> None:
        self.alerts.append(event)

    def add(self, table: str, rows: Iterable[Sequence[object]]) -> None:
        self.rows[table].extend(rows)


def _table(name: str, about: str) -> "cached_property[DataFrame]":
    def frame(self: "Replay") -> DataFrame:
        return self._maker.of_rows(self._tables.schemas[name], self._tables.rows[name])

    frame.__doc__ = about
    return cached_property(frame)


class Replay:
    """What the twin reported. Each data frame has the columns of the file that `crowdtwin replay` writes.

    Attributes:
        summary: the rows that were read and left out, the alerts by kind, and the parts that failed.
        engine: the twin at the end of the recording, to forecast or ask what-ifs from.
    """

    occupancy = _table("occupancy", "People in each zone at each report, with an 80% band.")
    forecast = _table("forecast", "People in each zone at each horizon, as forecast at each report.")
    capacity = _table("capacity", "The chance that each zone goes over its capacity, and how soon.")
    flows = _table("flows", "The people who are forecast to pass each door and line.")
    waits = _table("waits", "The forecast wait at each service point.")
    crossings = _table("crossings", "People in and out at each door and line since the report before.")
    scores = _table("scores", "How abnormal the site was. An alert opens at 1.")
    skill = _table("skill", "How far off the forecasts were, beside the guess that nothing changes.")
    paths = _table("paths", "Each person's forecast positions. Empty without `paths=True`.")
    groups = _table("groups", "Who walked together. Empty without `groups=True`.")

    def __init__(
        self, summary: ReplaySummary, engine: Engine, tables: _KeptTables, maker: FrameMaker
    ) -> None:
        self.summary = summary
        self.engine = engine
        self._tables = tables
        self._maker = maker

    @cached_property
    def alerts(self) -> DataFrame:
        """A row for each time that an alert opened, changed or closed."""
        return alert_frame(self._tables.alerts, self._maker)

    def __repr__(self) -> str:
        summary = self.summary
        figures = f"{summary.rows:,} rows over {summary.seconds:,.0f} s, {summary.reports:,} reports"
        alerts = sum(summary.alerts.values())
        return f"<Replay of {figures}, {alerts:,} alerts: see .occupancy, .forecast, .alerts>"


def replay(
    site: Site,
    *recordings: AnyTable,
    every: float | None = None,
    horizons: Iterable[float] | None = None,
    forecast: bool = True,
    paths: bool = False,
    groups: bool = False,
    threads: int = 1,
    library: Library | None = None,
) -> Replay:
    """Run tracks and counts through a new twin, and keep what it reports.

    Rows that are left out, and parts that fail, are named in a `ResultWarning`.

    Args:
        site: where they were recorded.
        recordings: data frames, or paths of any file that `crowdtwin replay` reads.
        every: seconds between reports; by default it suits the length of the input.
        horizons: seconds ahead to forecast; by default the site's.
        forecast: False makes none, which is much quicker.
        paths: also forecast each tracked person's path.
        groups: also list who walks together.
        threads: for each forecast.
        library: of the results; by default that of the first data frame given, or else pandas.

    Raises:
        InputError: a recording cannot be read, or does not fit the site.
    """
    sources = table_sources(recordings)
    maker = FrameMaker.like(sources, library)
    options = ReplayOptions(
        every=every,
        horizons=None if horizons is None else tuple(horizons),
        forecast=forecast,
        paths=paths,
        groups=groups,
        threads=threads,
    )
    run = ReplayRunner(site, sources, learns_routes=forecast, keeps_usage=True)
    tables = _KeptTables(site, options)
    summary = play_into(run, tables, options)
    warn_of(summary.rejected, summary.failures, summary.checks_off)
    return Replay(summary, run.engine, tables, replace(maker, timezone=run.inputs.time_form.timezone))
