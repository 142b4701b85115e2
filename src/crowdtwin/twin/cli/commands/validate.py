"""`crowdtwin validate`"""

import math
from pathlib import Path
from typing import Annotated

import typer

from crowdtwin.twin.cli.common import SiteArgument, ThreadsOption, console, progress_bar, running


def validate(
    site_file: SiteArgument,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the plots.")] = Path("validation"),
    threads: ThreadsOption = None,
) -> None:
    """Check that one person, small groups and a whole crowd walk plausibly. Exits 0 if all checks pass."""
    from crowdtwin.sim.dynamics import available_threads
    from crowdtwin.twin.site.reader import load_site
    from crowdtwin.twin.studies.validation.runner import validate

    with running(), progress_bar("Validating") as progress:
        result = validate(
            load_site(site_file), out, threads=threads or available_threads(), progress=progress
        )
    for level, experiments in result.levels.items():
        for experiment in experiments:
            console.print(f"{level.capitalize()}. {experiment.title}", style="bold")
            for check in experiment.checks:
                value = "not reached" if math.isnan(check.value) else f"{check.value:.3g}"
                verdict, style = ("pass", None) if check.passed else ("FAIL", "red")
                console.print(f"  {verdict}  {check.name}: {value} (should be {check.expected})", style=style)
    passed = sum(check.passed for check in result.checks)
    console.print(f"{passed} of {len(result.checks)} checks pass. The plots are in {out}.")
    raise typer.Exit(0 if result.passed else 1)
