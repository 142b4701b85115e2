"""`crowdtwin calibrate`"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crowdtwin.twin.cli.common import (
    ReadOption,
    SchedulerOption,
    SiteArgument,
    ThreadsOption,
    computing,
    console,
    load_for_files,
    print_rejections,
    print_table,
    progress_bar,
    running,
)
from crowdtwin.twin.studies.formatting import format_duration

if TYPE_CHECKING:
    from crowdtwin.twin.studies.calibration.runner import Calibration


def calibrate(
    site_file: SiteArgument,
    tracks: Annotated[Path, typer.Argument(metavar="TRACKS", help="A file of the site's tracks.")],
    read: ReadOption = None,
    scheduler: SchedulerOption = None,
    threads: ThreadsOption = None,
) -> None:
    """Fit the model's parameters to a recording, and print the lines to paste into the site file."""
    from crowdtwin.twin.studies.calibration.runner import calibrate

    with running(), computing(scheduler, threads) as (mapper, threads), progress_bar("Fitting") as progress:
        result = calibrate(
            load_for_files(site_file, read), tracks, threads=threads, mapper=mapper, progress=progress
        )
    print_rejections(result.rejected)
    _print_errors(result)
    if not result.after.loss < result.before.loss:
        console.print("Keep the present parameters: the fit does no better on the part that was held back.")
        return
    console.print("Add these to the site file, keeping any other keys under `model`:")
    typer.echo("model:")
    for name, (before, after) in result.changes.items():
        typer.echo(f"  {name}: {after:g}  # was {before:g}")


def _print_errors(result: "Calibration") -> None:
    from crowdtwin.twin.studies.calibration.scoring import AGREEMENT_RADIUS, MAX_FLOW_ERROR, MIN_AGREEMENT

    console.print(
        f"Fitted on {format_duration(result.fitted_seconds)}. "
        f"On the {format_duration(result.held_seconds)} held back, "
        f"with {result.simulated:.0%} of the people simulated (any others stop by choice):"
    )
    columns = result.before, result.after, result.yardstick
    flow = f"flow error ({result.after.leavers:.0f} people)"
    print_table(
        ["", "before", "after", "walking straight on", "goal"],
        [
            [flow, *(_percent(e.flow, "+") for e in columns[:2]), "", f"within {MAX_FLOW_ERROR:.0%}"],
            ["flow error, block by block", *(_percent(e.flow_by_block) for e in columns[:2])],
            [
                f"paths within {AGREEMENT_RADIUS:g} m",
                *(f"{e.agreement:.1%}" for e in columns),
                f"{MIN_AGREEMENT:.0%}",
            ],
            ["mean distance", *(f"{e.distance:.2f} m" for e in columns)],
        ],
    )
    if not result.after.is_good:
        console.print(
            "Not every goal is met. Record for longer, and check the walls and the scale.", style="yellow"
        )


def _percent(share: float, sign: str = "") -> str:
    return "too few leave" if math.isnan(share) else f"{share:{sign}.1%}"
