"""`crowdtwin replay`"""

import logging
import time
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.times import NEVER
from crowdtwin.twin.cli.common import (
    ReadOption,
    SiteArgument,
    ThreadsOption,
    console,
    exit_on_failures,
    load_for_files,
    parse_horizons,
    parse_moment,
    print_rejections,
    print_rows,
    print_table,
    progress_bar,
    running,
)
from crowdtwin.twin.cli.serving import CertificateOption, HostOption, KeyOption, PlainOption, ProxiesOption
from crowdtwin.twin.studies.formatting import format_count, format_duration

if TYPE_CHECKING:
    from crowdtwin.twin.site.site import Site
    from crowdtwin.twin.state.rows import SkillRow
    from crowdtwin.twin.studies.replay.batch import ReplayOptions, ReplaySummary
    from crowdtwin.twin.studies.replay.viewer import ViewerOptions


def replay(
    site_file: SiteArgument,
    files: Annotated[
        list[Path], typer.Argument(metavar="FILE...", help="Tracks, counts, video, or recordings of `serve`.")
    ],
    out: Annotated[Path | None, typer.Option(metavar="DIR", help="The folder for the reports.")] = None,
    every: Annotated[
        float | None, typer.Option(help="Seconds between reports; by default it suits the input's length.")
    ] = None,
    horizons: Annotated[
        str | None, typer.Option(metavar="A,B,...", help="Seconds ahead to forecast; by default the site's.")
    ] = None,
    forecast: Annotated[bool, typer.Option(help="Without it, estimate and detect only.")] = True,
    since: Annotated[
        str | None, typer.Option("--from", metavar="TIME", help="Before this, only learn.")
    ] = None,
    paths: Annotated[bool, typer.Option("--paths", help="Also write each person's forecast path.")] = False,
    groups: Annotated[bool, typer.Option("--groups", help="Also write who walks with whom.")] = False,
    report: Annotated[bool, typer.Option("--report", help="Also write report.html, with plots.")] = False,
    read: ReadOption = None,
    threads: ThreadsOption = None,
    serve: Annotated[bool, typer.Option("--serve", help="Play it in the dashboard.")] = False,
    speed: Annotated[
        float | None, typer.Option(help="Of --serve: times real time. By default 1, or 120 for counters.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="Of --serve; 0 picks a free one.")] = 8000,
    host: HostOption = "127.0.0.1",
    certificate: CertificateOption = None,
    key: KeyOption = None,
    trusted_network: PlainOption = False,
    proxies: ProxiesOption = None,
) -> None:
    """Run recorded tracks, counts and video through the twin: into reports, or in the dashboard."""
    from crowdtwin.sim.dynamics import available_threads
    from crowdtwin.twin.studies.replay.batch import ReplayOptions

    with running():
        if out is None and (not serve or every is not None or paths or groups or report):
            raise InputError("give --out DIR for the reports, or --serve alone to watch the replay")
        if speed is not None and not serve:
            raise InputError("--speed is for --serve: reports are written as fast as they can be")
        site = load_for_files(site_file, read)
        options = ReplayOptions(
            every=every,
            horizons=parse_horizons(horizons),
            forecast=forecast,
            since=-NEVER if since is None else parse_moment("--from", since, site.timezone),
            paths=paths,
            groups=groups,
            report=report,
            threads=threads or available_threads(),
        )
        if out is not None:
            _write(site, files, out, options)
        if serve:
            from crowdtwin.twin.service.http.listener import Exposure
            from crowdtwin.twin.studies.replay.viewer import ViewerOptions

            exposure = Exposure(
                certificate=certificate,
                key=key,
                trusted_network=trusted_network,
                proxies=tuple(proxies or ()),
            )
            shown = ViewerOptions(
                speed=speed,
                since=options.since,
                forecast=forecast,
                threads=threads or 1,
                host=host,
                port=port,
                exposure=exposure,
            )
            _show(_forecasting(site, options.horizons), files, shown)


def _write(site: "Site", files: Sequence[Path], out: Path, options: "ReplayOptions") -> None:
    from crowdtwin.twin.studies.replay.batch import replay_recordings
    from crowdtwin.twin.studies.replay.output import PAGE

    started = time.perf_counter()
    with progress_bar("Replaying") as progress:
        summary = replay_recordings(site, files, out, options, progress)
    _print_summary(summary, out, time.perf_counter() - started)
    if options.report:
        console.print(f"The plots are in {out / PAGE}")
    exit_on_failures(summary.failures)


def _show(site: "Site", files: Sequence[Path], options: "ViewerOptions") -> None:
    from crowdtwin.twin.cli.serving import until_stopped
    from crowdtwin.twin.studies.replay.viewer import ReplayService

    with until_stopped(logging.WARNING), ExitStack() as parts:
        with progress_bar("Learning") as progress:
            showing = parts.enter_context(ReplayService(site, files, options, progress))
        print(f"The replay is at {showing.url}", flush=True)
        console.print(f"It plays at {showing.speed:,g} times real time. Press Ctrl-C to stop.")
        print_rejections(showing.wait_for_end())
        console.print("The recording has ended. The dashboard stays open on its last moment.")
        showing.wait()


def _forecasting(site: "Site", horizons: tuple[float, ...] | None) -> "Site":
    if horizons is None:
        return site
    forecast = replace(site.settings.forecast, horizons=tuple(sorted(set(horizons))))
    return replace(site, settings=replace(site.settings, forecast=forecast))


def _print_summary(summary: "ReplaySummary", out: Path, wall: float) -> None:
    console.print(
        f"Replayed {format_count(summary.rows, 'row')} over {format_duration(summary.seconds)} "
        f"in {format_duration(wall)}, "
        f"{summary.seconds / wall:,.0f} times real time."
    )
    console.print(f"Wrote {format_count(summary.reports, 'report')} to {out}, one every {summary.every:g} s.")
    kinds = ", ".join(f"{count:,} {kind}" for kind, count in sorted(summary.alerts.items()))
    console.print(f"Alerts: {kinds or 'none'}.")
    for notice in summary.checks_off:
        console.print(notice, style="yellow", markup=False)
    if summary.skill:
        _print_skill(summary.skill)
    print_rows(summary.sources)
    print_rejections(summary.rejected)


def _print_skill(rows: "Sequence[SkillRow]") -> None:
    from crowdtwin.twin.studies.report.data import skill_by_horizon

    table = [
        [format_duration(s.horizon), f"{s.error:.2f}", f"{s.persistence_error:.2f}", f"{s.band_coverage:.0%}"]
        for s in skill_by_horizon(rows)
    ]
    console.print("Forecasts against the twin's own later counts, in people a zone:")
    print_table(["ahead", "error", "if nothing changed", "inside the 80% band"], table)
