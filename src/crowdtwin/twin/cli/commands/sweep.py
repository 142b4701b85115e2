"""`crowdtwin sweep`"""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.cli.common import (
    ReadOption,
    SchedulerOption,
    SiteArgument,
    ThreadsOption,
    computing,
    console,
    load_for_files,
    parse_horizons,
    parse_moment,
    print_rejections,
    print_table,
    progress_bar,
    running,
)
from crowdtwin.twin.studies.formatting import format_duration

if TYPE_CHECKING:
    from crowdtwin.twin.forecast.result import Forecast
    from crowdtwin.twin.studies.sweep_report import Measure

_MEASURES_PRINTED = 4  # chosen


def sweep(
    site_file: SiteArgument,
    scenarios: Annotated[Path, typer.Argument(metavar="SCENARIOS", help="A YAML file that lists them.")],
    files: Annotated[
        list[Path],
        typer.Argument(metavar="FILE...", help="What `replay` takes; it gives the starting state."),
    ],
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the table and the plot.")],
    at: Annotated[
        str | None, typer.Option(metavar="TIME", help="Start from this moment; by default from the last.")
    ] = None,
    horizons: Annotated[str | None, typer.Option(metavar="A,B,...", help="Seconds ahead.")] = None,
    read: ReadOption = None,
    scheduler: SchedulerOption = None,
    threads: ThreadsOption = None,
) -> None:
    """Run many what-ifs from one moment of a recording, and compare them in one table and one plot."""
    from crowdtwin.ingest.times import TimeForm
    from crowdtwin.twin.studies.replay.runner import engine_at
    from crowdtwin.twin.studies.sweep import read_scenarios, sweep
    from crowdtwin.twin.studies.sweep_report import measures_of, save_plot, write_comparison, write_forecasts

    with running(), computing(scheduler, threads) as (mapper, threads):
        site = load_for_files(site_file, read)
        cases = read_scenarios(scenarios, site)
        ahead = parse_horizons(horizons)
        moment = None if at is None else parse_moment("--at", at, site.timezone)
        out.mkdir(parents=True, exist_ok=True)
        with progress_bar("Replaying") as progress:
            engine, rejected = engine_at(site, files, moment, progress)
        print_rejections(rejected)
        with progress_bar("Sweeping") as progress:
            forecasts = sweep(engine, cases, ahead, threads=threads, mapper=mapper, progress=progress)
        if not (measures := measures_of(forecasts)):
            raise InputError("nothing is known of the site at that moment: give another --at")
        longest = max(forecast.horizons[-1] for forecast in forecasts.values())
        title = f"{site.name}, the {format_duration(longest)} from {TimeForm(site.timezone)(engine.now)}"
        write_comparison(forecasts, measures, out / "sweep.csv")
        write_forecasts(forecasts, out / "scenarios.csv")
        save_plot(title, list(forecasts), measures, out / "sweep.png")
    console.print(f"{title}:")
    _print_comparison(forecasts, measures[:_MEASURES_PRINTED])
    console.print(f"Wrote sweep.csv, scenarios.csv and sweep.png to {out}, with 80% bands.")


def _print_comparison(forecasts: Mapping[str, "Forecast"], measures: Sequence["Measure"]) -> None:
    from crowdtwin.twin.studies.sweep_report import cut_off, over_capacity

    def cell(measure: "Measure", row: int) -> str:
        value = measure.figures[row, 0]
        return "–" if math.isnan(value) else f"{value:.{1 if measure.unit == '/m²' else 0}f}"

    print_table(
        ["", *(f"{one.title} ({one.unit})" for one in measures), "over capacity"],
        [
            [name, *(cell(one, row) for one in measures), ", ".join(over_capacity(forecast))]
            for row, (name, forecast) in enumerate(forecasts.items())
        ],
    )
    for name, forecast in forecasts.items():
        if places := cut_off(forecast):
            console.print(f"{name}: no way out for {', '.join(places)}.", markup=False)
