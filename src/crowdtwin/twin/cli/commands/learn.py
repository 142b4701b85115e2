"""`crowdtwin learn`"""

import time
from pathlib import Path
from typing import Annotated

import typer

from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.cli.common import (
    ReadOption,
    SiteArgument,
    console,
    load_for_files,
    print_rejections,
    print_rows,
    print_table,
    progress_bar,
    running,
)
from crowdtwin.twin.studies.formatting import format_count, format_duration


def learn(
    site_file: SiteArgument,
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="Past counts, as CSV or workbooks.")],
    state: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="The state folder, as for serve; by default the user's."),
    ] = None,
    read: ReadOption = None,
) -> None:
    """Load past door counts and zone levels into the state that serve starts from."""
    from crowdtwin.twin.service.store.folder import default_state
    from crowdtwin.twin.service.store.store import Store
    from crowdtwin.twin.service.workers import Workers
    from crowdtwin.twin.studies.learn import learn_counts

    with running(), progress_bar("Learning") as progress:
        site = load_for_files(site_file, read)
        store = Store(state or default_state(), site)
        with store.opened(Workers()) as memory:
            learned = learn_counts(site, files, memory, microseconds(time.time()), progress, store)
    taught = f"{format_count(learned.rows, 'row')} over {format_duration(learned.seconds)}"
    console.print(f"Learned {taught} into {store.folder.path}.")
    if learned.biases:
        console.print("True people for each person counted:")
        rows = [[door, f"{bias.entered:.2f}", f"{bias.left:.2f}"] for door, bias in learned.biases.items()]
        print_table(["door", "in", "out"], rows)
    print_rows(learned.sources)
    print_rejections(learned.rejected)
