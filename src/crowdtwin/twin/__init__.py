"""The twin: site, estimation, forecasts, alerts, engine, service, dashboard and command line.

It exports the names of `api`, which are loaded on first use so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from crowdtwin.twin.api import *  # noqa: F403
else:

    def __getattr__(name: str) -> object:
        return getattr(importlib.import_module("crowdtwin.twin.api"), name)
