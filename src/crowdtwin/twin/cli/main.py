"""The command line, gathered from `commands`."""

import atexit
import gc
import importlib
import pkgutil

import typer

from crowdtwin.twin.cli import commands

# The libraries make some 300,000 objects that live to the end. By default the collector would walk them
# many times as they load, and once more at exit, which takes a fifth of a short command's time.
gc.set_threshold(50_000)
atexit.register(gc.freeze)

app = typer.Typer(
    help="A live digital twin of the people in a building.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)
for found in pkgutil.iter_modules(commands.__path__):
    app.command()(getattr(importlib.import_module(f"{commands.__name__}.{found.name}"), found.name))
