"""The list of commands."""

import typer

from crowdtwin.twin.cli.check import check
from crowdtwin.twin.cli.replay import replay
from crowdtwin.twin.cli.simulate import simulate

app = typer.Typer(
    help="A live digital twin of the people in a building.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
app.command()(check)
app.command()(replay)
app.command()(simulate)
