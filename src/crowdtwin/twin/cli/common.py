"""What the commands share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from crowdtwin.ingest.errors import InputError

if TYPE_CHECKING:
    from crowdtwin.ingest.tally import Cause

SiteArgument = Annotated[Path, typer.Argument(metavar="SITE", help="The site's YAML file.")]
ThreadsOption = Annotated[
    int | None, typer.Option(min=1, max=256, help="Threads to use; by default one a core.")
]
CaOption = Annotated[
    str | None, typer.Option(metavar="PEM", help="The private authority behind the server's certificate.")
]
TrustedNetworkOption = Annotated[
    bool, typer.Option("--trusted-network", help="Let secrets cross the network without TLS.")
]

_MOST_CAUSES = 10

# Markup is off so that users' text stays text.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)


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


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. The bar is drawn only on a terminal."""
    from rich.progress import Progress

    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=1.0)
        yield lambda share: bar.update(task, completed=share)


def print_rejections(causes: "Sequence[Cause]") -> None:
    if not causes:
        return
    console.print(f"Left out {counted(sum(cause.rows for cause in causes), 'row')}:", style="yellow")
    for cause in causes[:_MOST_CAUSES]:
        console.print(f"  {cause.first}" + (f" (and {cause.rows - 1:,} like it)" if cause.rows > 1 else ""))
    if rest := causes[_MOST_CAUSES:]:
        console.print(f"  and {sum(cause.rows for cause in rest):,} for other causes")


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich.table import Table

    table = Table(*header, box=None)
    for row in rows:
        table.add_row(*row)
    console.print(table)


def counted(count: int, noun: str, plural: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"


def spoken(seconds: float) -> str:
    """A length of time, in the unit that suits it."""
    for unit, length in (("days", 86_400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.1f} s"
