"""The file that lists a sweep's scenarios."""

from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.twin.forecast.what_if import WhatIf
from crowdtwin.twin.site.document import Document
from crowdtwin.twin.site.explanations import explain
from crowdtwin.twin.site.mistakes import Mistake, SiteError
from crowdtwin.twin.site.schema import Id
from crowdtwin.twin.site.site import Site

MOST_SCENARIOS = 1000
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
        )


@with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False))
@dataclass(frozen=True, kw_only=True)
class _ScenarioFile:
    scenarios: tuple[_Scenario, ...]
    conditions: tuple[_Scenario, ...] = ()  # each scenario is run under each of them


class _ScenarioDocument(Document):
    first_line = "scenarios:"


def read_scenarios(path: str | Path, site: Site) -> dict[str, WhatIf]:
    """Each scenario's edits, by name. Raises SiteError, which names every mistake."""
    document = _ScenarioDocument(Path(path))
    try:
        listed = TypeAdapter(_ScenarioFile).validate_python(document.content)
    except ValidationError as error:
        found = explain(error, _ScenarioFile, document.content)
        raise SiteError([*document.mistakes, *(document.mistake(*one) for one in found)]) from None
    count = len(listed.scenarios) * max(len(listed.conditions), 1)
    if not 0 < count <= MOST_SCENARIOS:
        cause = f"it makes {count:,} scenarios: give 1 to {MOST_SCENARIOS:,}"
        raise SiteError([document.mistake(["scenarios"], cause)])
    every = [one.under(other) for one in listed.scenarios for other in listed.conditions] or listed.scenarios
    mistakes = [*document.mistakes, *_misfits(document, listed, site)]
    for name, times in Counter([UNCHANGED, *(one.name for one in every)]).items():
        if times > 1:
            mistakes.append(document.mistake(["scenarios"], f"the name {quoted(name)} is taken: use it once"))
    if mistakes:
        raise SiteError(mistakes)
    return {one.name: one for one in every}


def _misfits(document: Document, listed: _ScenarioFile, site: Site) -> list[Mistake]:
    mistakes = []
    for key, scenarios in vars(listed).items():
        for index, scenario in enumerate(scenarios):
            try:
                scenario.check(site)
            except InputError as error:
                mistakes.append(document.mistake([key, index], str(error)))
    return mistakes
