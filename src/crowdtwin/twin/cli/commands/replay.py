"""`crowdtwin replay`"""

from pathlib import Path
from typing import Annotated

import typer

from crowdtwin.twin.cli.common import SiteArgument, ThreadsOption, running


def replay(
    site_file: SiteArgument,
    files: list[Path],
    out: Annotated[Path, typer.Option()],
    every: float = 1.0,
    horizons: str | None = None,
    forecast: bool = True,
    since: Annotated[str | None, typer.Option("--from")] = None,
    paths: bool = False,
    threads: ThreadsOption = None,
) -> None:
    """Run recorded tracks and counts through the twin, as fast as it can."""
    from crowdtwin.ingest.times import NEVER, parse_time
    from crowdtwin.sim.simulator import available_threads
    from crowdtwin.twin.replay.replay import ReplayOptions, replay
    from crowdtwin.twin.site.reader import load_site

    with running():
        site = load_site(site_file)
        options = ReplayOptions(
            every=every,
            horizons=tuple(map(float, horizons.split(","))) if horizons else None,
            forecast=forecast,
            since=parse_time(since, site.timezone) if since else -NEVER,
            paths=paths,
            threads=threads or available_threads(),
        )
        replay(site, files, out, options)
