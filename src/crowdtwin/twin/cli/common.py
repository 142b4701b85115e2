"""What the commands share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console

from crowdtwin.ingest.errors import InputError

SiteArgument = Annotated[Path, typer.Argument(metavar="SITE", help="The site's YAML file.")]
ThreadsOption = Annotated[
    int | None, typer.Option(min=1, max=256, help="Threads to use; by default one a core.")
]

# Markup is off so that users' text stays text.
console = Console(stderr=True, markup=False, highlight=False, soft_wrap=True)


@contextmanager
def running() -> Iterator[None]:
    """Say when kernels are being compiled, and end on bad input with its cause and no traceback."""
    from crowdtwin.sim.jit import on_first_compile

    try:
        with on_first_compile(lambda: console.print("Compiling the kernels. Later starts will skip this.")):
            yield
    except (InputError, OSError) as error:
        console.print(str(error), style="red")
        raise typer.Exit(1) from error
