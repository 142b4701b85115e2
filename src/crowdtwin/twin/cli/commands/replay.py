"""`crowdtwin replay`"""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crowdtwin.ingest.times import NEVER
from crowdtwin.twin.cli.common import (
    SiteArgument,
    ThreadsOption,
    console,
    counted,
    parse_horizons,
    parse_moment,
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
    report: Annotated[bool, typer.Option("--report", help="Also write report.html, with plots.")] = False,
    threads: ThreadsOption = None,
) -> None:
    """Run recorded tracks, counts and video through the twin, as fast as it can."""
    from crowdtwin.sim.simulator import available_threads
    from crowdtwin.twin.replay.replay import ReplayOptions, replay_recordings
    from crowdtwin.twin.replay.reports import PAGE
    from crowdtwin.twin.site.reader import load_site

    started = time.perf_counter()
    with running(), progress_bar("Replaying") as progress:
        site = load_site(site_file)
        options = ReplayOptions(
            every=every,
            horizons=parse_horizons(horizons),
            forecast=forecast,
            since=-NEVER if since is None else parse_moment("--from", since, site.timezone),
            paths=paths,
            report=report,
            threads=threads or available_threads(),
        )
        summary = replay_recordings(site, files, out, options, progress)
    _print_summary(summary, out, time.perf_counter() - started)
    if report:
        console.print(f"The plots are in {out / PAGE}")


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
    from crowdtwin.twin.report.digest import skill_by_horizon

    table = [
        [spoken(s.horizon), f"{s.error:.2f}", f"{s.persistence_error:.2f}", f"{s.band_coverage:.0%}"]
        for s in skill_by_horizon(rows)
    ]
    console.print("Forecasts against the twin's own later counts, in people a zone:")
    print_table(["ahead", "error", "if nothing changed", "inside the 80% band"], table)
