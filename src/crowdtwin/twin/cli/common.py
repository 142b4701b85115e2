"""What the commands share."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from datetime import tzinfo
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from rich.console import Console

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.ingest.times import parse_time
from crowdtwin.twin.studies.formatting import format_count

if TYPE_CHECKING:
    from crowdtwin.ingest.observations import RejectionGroup
    from crowdtwin.twin.sensors.ledger import RowBalance
    from crowdtwin.twin.site.site import Site
    from crowdtwin.twin.state.failures import PartFailure

SiteArgument = Annotated[Path, typer.Argument(metavar="SITE", help="The site's YAML file.")]
ThreadsOption = Annotated[
    int | None, typer.Option(min=1, max=256, help="Threads to use; by default one a core.")
]
ReadOption = Annotated[
    list[str] | None,
    typer.Option(
        metavar="KEY=VALUE",
        help="What a file does not tell, such as values=totals, door=HEADING or fps=25. Repeatable.",
    ),
]
CaOption = Annotated[
    str | None, typer.Option(metavar="PEM", help="The private authority behind the server's certificate.")
]
TrustedNetworkOption = Annotated[
    bool, typer.Option("--trusted-network", help="Let secrets cross the network without TLS.")
]

_MAX_CAUSES = 10  # chosen

# Markup is off so that users' text stays text.
console = Console(stderr=True, markup=False, emoji=False, highlight=False, soft_wrap=True)

SchedulerOption = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Run on the workers of this dask scheduler, such as tls://head:8786."
    ),
]


@contextmanager
def refusing() -> Iterator[None]:
    """End on bad input with its cause and no traceback."""
    try:
        yield
    except (InputError, OSError) as error:
        console.print(str(error), style="red")
        raise typer.Exit(1) from error


@contextmanager
def running() -> Iterator[None]:
    """Like `refusing`, for a command that needs the simulator. Says when kernels are being compiled."""
    from crowdtwin.sim.backends import chosen
    from crowdtwin.sim.jit import on_first_compile

    notice = "Compiling the kernels. Later starts will skip this."
    with refusing(), on_first_compile(lambda: console.print(notice)):
        chosen()
        yield


@contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Yields a function that takes the share done. The bar is drawn only on a terminal."""
    from rich.progress import Progress

    with Progress(console=console, transient=True, disable=not console.is_terminal) as bar:
        task = bar.add_task(label, total=1.0)
        yield lambda share: bar.update(task, completed=share)


def print_rows(balances: "Mapping[str, RowBalance]") -> None:
    """What became of each source's rows, those with the most left out first."""
    ranked = sorted(balances.items(), key=lambda pair: -pair[1].rejected - pair[1].repeats)
    table = [
        [source, *(f"{number:,}" for number in (rows.received, rows.counted, rows.repeats, rows.rejected))]
        for source, rows in ranked
    ]
    print_table(["source", "rows", "counted", "repeats", "rejected"], table)


def print_rejections(causes: "Sequence[RejectionGroup]") -> None:
    for remark in (cause.first for cause in causes if not cause.rows):
        console.print(str(remark), style="yellow")
    if not (causes := [cause for cause in causes if cause.rows]):
        return
    console.print(f"Left out {format_count(sum(cause.rows for cause in causes), 'row')}:", style="yellow")
    for cause in causes[:_MAX_CAUSES]:
        others = cause.rows - cause.first.rows
        console.print(f"  {cause.first}" + (f" (and {others:,} like it)" if others else ""))
    if rest := causes[_MAX_CAUSES:]:
        console.print(f"  and {sum(cause.rows for cause in rest):,} for other causes")


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    from rich.table import Table

    table = Table(*header, box=None)
    for row in rows:
        table.add_row(*row)
    console.print(table)


def load_for_files(site_file: Path, read: Sequence[str] | None) -> "Site":
    """The site, with the command line's `--read` options after its own `files`. Raises InputError."""
    from crowdtwin.ingest.read_options import ReadOptions
    from crowdtwin.twin.site.reader import load_site

    site = load_site(site_file)
    return site.with_read_options(ReadOptions.parse(read)) if read else site


def exit_on_failures(failures: "Sequence[PartFailure]") -> None:
    """Name each part that failed, and then end the command with status 1."""
    for failure in failures:
        lack = (
            f"The {failure.part} failed {format_count(failure.times, 'time')}, so the reports are incomplete"
        )
        console.print(f"{lack}: {failure.cause}", style="red", markup=False)
    if failures:
        raise typer.Exit(1)


def parse_horizons(text: str | None) -> tuple[float, ...] | None:
    try:
        return None if text is None else tuple(map(float, text.split(",")))
    except ValueError:
        raise InputError(f"--horizons is {quoted(text)}: give seconds, such as 10,30,60") from None


def parse_moment(option: str, text: str, timezone: tzinfo) -> int:
    try:
        return parse_time(text, timezone)
    except ValueError as error:
        raise InputError(f"{option} is {quoted(text)}: {error}") from None


if TYPE_CHECKING:
    from crowdtwin.twin.service.cluster.client import Mapper


@contextmanager
def computing(scheduler: str | None, threads: int | None) -> Iterator[tuple["Mapper", int]]:
    """Where to run independent pieces of work, and on how many threads each."""
    from crowdtwin.sim.dynamics import available_threads
    from crowdtwin.twin.service.cluster.client import connect

    if scheduler is None:
        yield map, threads or available_threads()
        return
    with connect(scheduler) as cluster:
        yield cluster.map, threads or 1  # a worker runs a piece on each of its cores
