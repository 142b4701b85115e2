"""`crowdtwin simulate`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from crowdtwin.twin.cli.common import (
    SiteArgument,
    ThreadsOption,
    console,
    counted,
    print_rejections,
    progress_bar,
    running,
    spoken,
)


def simulate(
    site_file: SiteArgument,
    people: Annotated[Path, typer.Option(help="CSV of time,id,x,y,door and optionally speed and storey.")],
    duration: Annotated[float, typer.Option(help="Seconds to simulate.")],
    out: Annotated[Path, typer.Option(help="The tracks file to write.")],
    every: Annotated[float, typer.Option(help="Seconds between two rows of one person.")] = 0.2,
    dt: Annotated[float | None, typer.Option(help="The step in seconds; by default the site's.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Draws bodies and free speeds.")] = 0,
    threads: ThreadsOption = None,
) -> None:
    """Walk a list of people to their doors, and write their tracks."""
    from crowdtwin.sim.simulator import available_threads
    from crowdtwin.twin.simulation.simulate import SimulationOptions, simulate
    from crowdtwin.twin.site.reader import load_site

    started = time.perf_counter()
    with running(), progress_bar("Simulating") as progress:
        options = SimulationOptions(
            duration=duration, every=every, step=dt, seed=seed, threads=threads or available_threads()
        )
        summary = simulate(load_site(site_file), people, out, options, progress)
    console.print(
        f"Simulated {spoken(summary.seconds)} in {spoken(time.perf_counter() - started)}. "
        f"Of {counted(summary.people, 'person', 'people')}, {summary.left:,} left, "
        f"{summary.appeared - summary.left:,} are still inside "
        f"and {summary.people - summary.appeared:,} have not appeared."
    )
    console.print(f"Wrote {counted(summary.rows, 'row')} to {out}.")
    print_rejections(summary.rejected)
