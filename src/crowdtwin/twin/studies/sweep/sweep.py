"""Forecast each scenario from one frozen state."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial

from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.forecast.job import ForecastJob
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.forecast.what_if import WhatIf
from crowdtwin.twin.service.cluster.client import Mapper
from crowdtwin.twin.studies.sweep.scenarios import UNCHANGED


def sweep(
    engine: Engine,
    scenarios: Mapping[str, WhatIf],
    horizons: Sequence[float] | None = None,
    *,
    threads: int = 1,
    mapper: Mapper = map,
    progress: Callable[[float], None] = lambda share: None,
) -> dict[str, Forecast]:
    """By name, with the unchanged one first. Edits that do not fit raise InputError."""
    cases = {UNCHANGED: WhatIf(), **scenarios}
    jobs = (engine.what_if_job(edits, horizons).changed for edits in cases.values())
    forecasts = {}
    for name, forecast in zip(cases, mapper(partial(ForecastJob.run, threads=threads), jobs), strict=True):
        forecasts[name] = forecast
        progress(len(forecasts) / len(cases))
    return forecasts
