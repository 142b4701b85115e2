"""The twin: site, sensors, estimation, forecasts, alerts, engine, service and command line.

It exports the same public names as `crowdtwin`.
"""

from crowdtwin import __all__, __dir__, __getattr__  # noqa: F401
