"""The command line, gathered from `commands`."""

import importlib
import pkgutil

import typer

from crowdtwin.twin.cli import commands

app = typer.Typer(
    help="A live digital twin of the people in a building.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for found in pkgutil.iter_modules(commands.__path__):
    app.command()(getattr(importlib.import_module(f"{commands.__name__}.{found.name}"), found.name))
