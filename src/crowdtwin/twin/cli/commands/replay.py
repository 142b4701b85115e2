"""`crowdtwin replay`"""

import time
from collections.abc import Sequence
from datetime import tzinfo
from operator import attrgetter
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Annotated

import typer

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.times import NEVER, parse_time
from crowdtwin.twin.cli.common import (
    SiteArgument,
    ThreadsOption,
    console,
    counted,
    print_rejections,
    print_table,
    progress_bar,
    running,
    spoken,
)

if TYPE_CHECKING:
    from crowdtwin.twin.engine.rows import SkillRow
    from crowdtwin.twin.replay.replay import ReplaySummary


def replay(
    site_file: SiteArgument,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Tracks, counts, video, or recordings of `serve`.")
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the reports.")],
    every: Annotated[
        float | None, typer.Option(help="Seconds between reports; by default it suits the input's length.")
    ] = None,
    horizons: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="Seconds ahead to forecast; by default the site's.")
    ] = None,
    forecast: Annotated[bool, typer.Option(help="Without it, estimate and detect only.")] = True,
    since: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="Before this, learn but write nothing.")
    ] = None,
    paths: Annotated[bool, typer.Option("--paths", help="Also write each person's forecast path.")] = False,
    threads: ThreadsOption = None,
) -> None:
    """Run recorded tracks, counts and video through the twin, as fast as it can."""
    from crowdtwin.sim.simulator import available_threads
    from crowdtwin.twin.replay.replay import ReplayOptions, replay_recordings
    from crowdtwin.twin.site.reader import load_site

    started = time.perf_counter()
    with running(), progress_bar("Replaying") as progress:
        site = load_site(site_file)
        options = ReplayOptions(
            every=every,
            horizons=None if horizons is None else _seconds(horizons),
            forecast=forecast,
            since=-NEVER if since is None else _moment(since, site.timezone),
            paths=paths,
            threads=threads or available_threads(),
        )
        summary = replay_recordings(site, files, out, options, progress)
    _print_summary(summary, out, time.perf_counter() - started)


def _seconds(text: str) -> tuple[float, ...]:
    try:
        return tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"--horizons is {quoted(text)}: give seconds, such as 10,30,60") from None


def _moment(text: str, timezone: tzinfo) -> int:
    try:
        return parse_time(text, timezone)
    except ValueError as error:
        raise InputError(f"--from is {quoted(text)}: {error}") from None


def _print_summary(summary: "ReplaySummary", out: Path, wall: float) -> None:
    console.print(
        f"Replayed {counted(summary.rows, 'row')} over {spoken(summary.seconds)} in {spoken(wall)}, "
        f"{summary.seconds / wall:,.0f} times real time."
    )
    console.print(f"Wrote {counted(summary.reports, 'report')} to {out}, one every {summary.every:g} s.")
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(summary.alerts.items()))
    console.print(f"Alerts: {kinds or 'none'}.")
    if summary.skill:
        _print_skill(summary.skill)
    print_rejections(summary.rejected)


def _print_skill(rows: "Sequence[SkillRow]") -> None:
    table = []
    for horizon in sorted({row.horizon for row in rows}):
        zones = [row for row in rows if row.horizon == horizon]
        error, persistence, inside = (
            fmean(map(attrgetter(name), zones), [row.verified for row in zones])
            for name in ("error", "persistence_error", "band_coverage")
        )
        table.append([spoken(horizon), f"{error:.2f}", f"{persistence:.2f}", f"{inside:.0%}"])
    console.print("Forecasts against the twin's own later counts, in people a zone:")
    print_table(["ahead", "error", "if nothing changed", "inside the 80% band"], table)
