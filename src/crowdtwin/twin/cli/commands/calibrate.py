"""`crowdtwin calibrate`"""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.cli.common import (
    ReadOption,
    SchedulerOption,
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
    from crowdtwin.twin.studies.calibration.runner import RecordingErrors

_Pair = tuple[Path, Path]  # a site's file and a file of its tracks


def calibrate(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="SITE TRACKS [SITE TRACKS]...", help="A site's YAML file and a file of its tracks."
        ),
    ],
    judge: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="TRACKS",
            help="Leave this one of the recordings out of the fit, and score on it. Repeatable.",
        ),
    ] = None,
    read: ReadOption = None,
    scheduler: SchedulerOption = None,
    threads: ThreadsOption = None,
) -> None:
    """Fit the model's parameters to recordings, and print the lines to paste into the site file."""
    from crowdtwin.twin.studies.calibration.runner import calibrate

    with running(), computing(scheduler, threads) as (mapper, threads), progress_bar("Fitting") as progress:
        fitted, judged = (
            [(load_for_files(site, read), tracks) for site, tracks in pairs]
            for pairs in _fitted_and_judged(files, judge or [])
        )
        result = calibrate(fitted, judge_on=judged, threads=threads, mapper=mapper, progress=progress)
    print_rejections(result.rejected)
    console.print(
        f"Fitted on {format_duration(result.fitted_seconds)}. "
        f"On the {format_duration(result.held_seconds)} held back, "
        f"with {result.simulated:.0%} of the people simulated (any others stop by choice):"
    )
    for recording in result.recordings:
        if len(fitted) + len(judged) > 1:
            console.print(recording.name, style="bold")
        _print_errors(recording)
    if not all(recording.after.is_good for recording in result.recordings):
        console.print(
            "Not every goal is met. Record for longer, and check the walls and the scale.", style="yellow"
        )
    if not result.after.loss < result.before.loss:
        console.print("Keep the present parameters: the fit does no better on the part that was held back.")
        return
    console.print("Add these to the site file, keeping any other keys under `model`:")
    typer.echo("model:")
    for name, (before, after) in result.changes.items():
        typer.echo(f"  {name}: {after:g}  # was {before:g}")


def _fitted_and_judged(files: list[Path], judge: list[Path]) -> tuple[list[_Pair], list[_Pair]]:
    if len(files) % 2:
        raise InputError("give each file of tracks after its own site: SITE TRACKS [SITE TRACKS]...")
    pairs = list(zip(files[::2], files[1::2], strict=True))
    given = {tracks.resolve() for _, tracks in pairs}
    for path in judge:
        if path.resolve() not in given:
            raise InputError(f"--judge {path}: give that file among the others too, after its site")
    left_out = {path.resolve() for path in judge}
    if left_out == given:
        raise InputError("--judge names every recording: leave one or more to fit")
    judged = [pair for pair in pairs if pair[1].resolve() in left_out]
    return [pair for pair in pairs if pair not in judged], judged


def _print_errors(result: "RecordingErrors") -> None:
    from crowdtwin.twin.studies.calibration.scoring import AGREEMENT_RADIUS, MAX_FLOW_ERROR, MIN_AGREEMENT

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


def _percent(share: float, sign: str = "") -> str:
    return "too few leave" if math.isnan(share) else f"{share:{sign}.1%}"
