"""`crowdtwin simulate`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from crowdtwin.twin.cli.common import (
    SiteArgument,
    ThreadsOption,
    console,
    exit_on_failures,
    print_rejections,
    progress_bar,
    running,
)
from crowdtwin.twin.studies.formatting import format_count, format_duration


def simulate(
    site_file: SiteArgument,
    people: Annotated[
        Path,
        typer.Option(help="CSV of time,id,x,y,door and optionally speed, storey, delay, journey and group."),
    ],
    duration: Annotated[float, typer.Option(help="Seconds to simulate.")],
    out: Annotated[Path, typer.Option(help="The tracks file to write: CSV, or for PedPy a .txt file.")],
    every: Annotated[float, typer.Option(help="Seconds between two rows of one person.")] = 0.2,
    dt: Annotated[float | None, typer.Option(help="The step in seconds; by default the site's.")] = None,
    seed: Annotated[int, typer.Option(min=0, max=2**31 - 1, help="Draws bodies and free speeds.")] = 0,
    door: Annotated[
        list[str] | None,
        typer.Option(metavar="TIME:ID=STATE", help="Set a door or link, as in 30:east=closed. Repeatable."),
    ] = None,
    evacuate: Annotated[
        float | None, typer.Option(metavar="TIME", help="Sound the alarm at this second.")
    ] = None,
    quick: Annotated[bool, typer.Option("--quick", help="Evacuate with the cellular automaton.")] = False,
    states: Annotated[
        bool, typer.Option("--states", help="Add what each person is doing to the tracks.")
    ] = False,
    threads: ThreadsOption = None,
) -> None:
    """Walk a list of people to their doors, and write their tracks."""
    from crowdtwin.sim.dynamics import available_threads
    from crowdtwin.twin.site.reader import load_site
    from crowdtwin.twin.studies.simulation.events import DoorChange
    from crowdtwin.twin.studies.simulation.runner import SimulationOptions, simulate

    started = time.perf_counter()
    with running(), progress_bar("Simulating") as progress:
        options = SimulationOptions(
            duration=duration,
            every=every,
            step=dt,
            seed=seed,
            threads=threads or available_threads(),
            doors=tuple(map(DoorChange.parse, door or ())),
            evacuate_at=evacuate,
            quick=quick,
            states=states,
        )
        summary = simulate(load_site(site_file), people, out, options, progress)
    console.print(
        f"Simulated {format_duration(summary.seconds)} in {format_duration(time.perf_counter() - started)}. "
        f"Of {format_count(summary.people, 'person', 'people')}, {summary.left:,} left, "
        f"{summary.appeared - summary.left:,} are still inside "
        f"and {summary.people - summary.appeared:,} have not appeared."
    )
    if summary.groups:
        console.print(f"They walked in {format_count(summary.groups, 'group')}.")
    for service in summary.services:
        mean = format_duration(service.mean_wait)
        waits = f", after {mean} on average and {format_duration(service.longest_wait)} at most"
        console.print(
            f"{service.id} served {service.served:,}{waits if service.served else ''}; "
            f"{service.in_line:,} still in line."
        )
    if summary.time_to_clear is not None:
        console.print(f"The site was clear {summary.time_to_clear:.1f} s after the alarm.")
    elif evacuate is not None:
        is_late = summary.seconds <= evacuate and summary.left == summary.people
        console.print(
            "Everyone had left before the alarm." if is_late else "The site was not clear by the end."
        )
    console.print(f"Wrote {format_count(summary.rows, 'row')} to {out}.")
    print_rejections(summary.rejected)
    exit_on_failures(summary.failures)
