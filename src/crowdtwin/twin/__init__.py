"""The twin: site, estimation, forecasts, alerts, engine, service, dashboard and command line.

It exports the names of `api`. Each is loaded on first use, so that a program waits only for what it needs.
"""

import ast
import importlib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING


@cache
def _homes() -> dict[str, str]:
    """The module that `api` takes each name from, read without running it."""
    statements = ast.parse(Path(__file__).with_name("api.py").read_bytes()).body
    imports = [statement for statement in statements if isinstance(statement, ast.ImportFrom)]
    return {alias.name: str(one.module) for one in imports for alias in one.names}


if TYPE_CHECKING:
    from crowdtwin.twin.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        if name == "__all__":
            return list(_homes())
        if name not in _homes():
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(_homes()[name]), name)
