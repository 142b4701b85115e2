"""The utilisation report without a service: from its state folder, or straight from files."""

import sqlite3
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.memory_tables import TableSource
from crowdtwin.ingest.observations import RejectionGroup
from crowdtwin.ingest.times import DAY
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.store.usage import UsageReader
from crowdtwin.twin.service.store.writer import Priority
from crowdtwin.twin.service.utilisation.figures import UtilisationReport
from crowdtwin.twin.service.utilisation.report import Reporter, ReportQuery
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.migrations.upgrade import FORMAT_VERSION
from crowdtwin.twin.studies.replay.runner import Progress, ReplayListener, ReplayRunner


def report_on_state(site: Site, state: Path, query: ReportQuery, now: int) -> UtilisationReport:
    """Of what `serve` and `learn` have stored. A service may be running. Raises InputError.

    Args:
        site: whose state it is.
        state: the state folder, which is only read.
        query: the place and the period.
        now: the present, in microseconds since the epoch.
    """
    store = Store(state, site)
    database = store.database
    if not database.path.exists():
        raise InputError(
            f"{state} has no state of {site.name}: give --state as for serve, or files of counts"
        )
    try:
        with database.reading() as connection:
            if (version := connection.execute("PRAGMA user_version").fetchone()[0]) != FORMAT_VERSION:
                remedy = (
                    "start `crowdtwin serve` on it once" if version < FORMAT_VERSION else "upgrade crowdtwin"
                )
                raise InputError(f"{database.path} is of another release: {remedy}")
            return Reporter(site, UsageReader(connection, store.usage.columns), now).report(query)
    except sqlite3.DatabaseError as error:
        raise InputError(f"{database.path} cannot be read: {error}") from error


def report_on_files(
    site: Site,
    files: Sequence[TableSource],
    query: ReportQuery,
    now: int,
    progress: Progress = lambda share: None,
) -> tuple[UtilisationReport, tuple[RejectionGroup, ...]]:
    """Like `report_on_state`, of a replay of files, and by default of their whole span.

    Returns:
        The report, and what was left out of the files.
    """
    run = ReplayRunner(site, files, learns_routes=False, keeps_usage=True)
    site = run.engine.site  # in which doors that give footfall alone lead nowhere
    with TemporaryDirectory(prefix="crowdtwin-") as folder:
        store = Store(Path(folder), site)
        with store.opened(Workers()):
            last = run.play(_UsageWriter(store), progress)
            with store.usage.reading() as reader:
                reporter = Reporter(site, reader, max(now, last + 1))
                first = query.first or str(reporter.counted[0])
                return reporter.report(replace(query, first=first)), run.rejected.causes


class _UsageWriter(ReplayListener):
    def __init__(self, store: Store) -> None:
        self._store = store

    def stops(self, latest_input: int, end: int) -> Iterable[int]:
        """The end of the last whole day, if the time passes one."""
        midnight = (end + 1) // DAY * DAY
        return [midnight - 1] * (midnight > latest_input)

    def on_stop(self, engine: Engine) -> None:
        self._store.usage.add(engine.take_usage())
        with self._store.usage.saving(Priority.HIGH) as writes:
            for write in writes:
                self._store.writer.write(write)

    on_end = on_stop
