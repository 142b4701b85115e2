"""Read a file of what-if scenarios, and forecast each from the same state."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.forecast.job import ForecastJob
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.forecast.what_if import WhatIf
from crowdtwin.twin.service.cluster.client import Mapper
from crowdtwin.twin.site.document import Document
from crowdtwin.twin.site.errors import Diagnostic, SiteError
from crowdtwin.twin.site.schema import Id
from crowdtwin.twin.site.schema_errors import explain
from crowdtwin.twin.site.site import Site

MAX_SCENARIOS = 1000  # chosen
UNCHANGED = "as it is"


@dataclass(frozen=True, kw_only=True)
class _Scenario(WhatIf):
    name: Id

    def under(self, condition: "_Scenario") -> "_Scenario":
        return _Scenario(
            name=f"{self.name}, {condition.name}",
            doors={**condition.doors, **self.doors},
            surges=self.surges + condition.surges,
            evacuate=self.evacuate or condition.evacuate,
            measures=condition.measures + self.measures,
            late={**condition.late, **self.late},
            cancelled=condition.cancelled + self.cancelled,
        )


@with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False))
@dataclass(frozen=True, kw_only=True)
class _ScenarioFile:
    scenarios: tuple[_Scenario, ...]
    conditions: tuple[_Scenario, ...] = ()  # each scenario is run under each of them


class _ScenarioDocument(Document):
    first_line = "scenarios:"


def read_scenarios(path: str | Path, site: Site) -> dict[str, WhatIf]:
    """Each scenario's edits, by name. Raises SiteError, which names every error."""
    document = _ScenarioDocument(Path(path))
    try:
        listed = TypeAdapter(_ScenarioFile).validate_python(document.content)
    except ValidationError as error:
        found = explain(error, _ScenarioFile, document.content)
        raise SiteError([*document.errors, *(document.diagnostic(*one) for one in found)]) from None
    count = len(listed.scenarios) * max(len(listed.conditions), 1)
    if not 0 < count <= MAX_SCENARIOS:
        cause = f"it makes {count:,} scenarios: give 1 to {MAX_SCENARIOS:,}"
        raise SiteError([document.diagnostic(["scenarios"], cause)])
    every = [one.under(other) for one in listed.scenarios for other in listed.conditions] or listed.scenarios
    errors = [*document.errors, *_misfits(document, listed, site)]
    for name, times in Counter([UNCHANGED, *(one.name for one in every)]).items():
        if times > 1:
            errors.append(
                document.diagnostic(["scenarios"], f"the name {quoted(name)} is taken: use it once")
            )
    if errors:
        raise SiteError(errors)
    return {one.name: one for one in every}


def _misfits(document: Document, listed: _ScenarioFile, site: Site) -> list[Diagnostic]:
    errors = []
    for key, scenarios in vars(listed).items():
        for index, scenario in enumerate(scenarios):
            try:
                scenario.check(site)
            except InputError as error:
                errors.append(document.diagnostic([key, index], str(error)))
    return errors


def sweep(
    engine: Engine,
    scenarios: Mapping[str, WhatIf],
    horizons: Sequence[float] | None = None,
    *,
    threads: int = 1,
    mapper: Mapper = map,
    progress: Callable[[float], None] = lambda share: None,
) -> dict[str, Forecast]:
    """Forecast each scenario from the engine's present state, which is not changed.

    Args:
        engine: the twin at the moment to start from.
        scenarios: the edits, by name.
        horizons: seconds ahead; by default the site's.
        threads: for each forecast.
        mapper: runs independent pieces of work, such as on a cluster; by default `map`.
        progress: called with the share that is done.

    Returns:
        The forecasts by name, after that of the unchanged site.

    Raises:
        InputError: a scenario does not fit the site.
    """
    cases = {UNCHANGED: WhatIf(), **scenarios}
    jobs = (engine.what_if_job(edits, horizons).changed for edits in cases.values())
    forecasts = {}
    for name, forecast in zip(cases, mapper(partial(ForecastJob.run, threads=threads), jobs), strict=True):
        forecasts[name] = forecast
        progress(len(forecasts) / len(cases))
    return forecasts
