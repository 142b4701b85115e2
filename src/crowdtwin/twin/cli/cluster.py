"""The options of the commands that can use a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from crowdtwin.twin.service.cluster.client import Mapper

SchedulerOption = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS", help="Run on the workers of this dask scheduler, such as tls://head:8786."
    ),
]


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
