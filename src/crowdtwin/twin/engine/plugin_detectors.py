"""Run a detector from another package, so that nothing it does or returns can harm the twin.

It reads arrays that it cannot write to. Its findings and its state are checked and made plain, since they
go on to be stored and sent. Any fault is raised from `assess` or `state_dict`, where the runner contains it.
"""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import fields, replace
from typing import Any, ClassVar, TypeVar

import numpy as np

from crowdtwin.base.plugins import FAILURES, Plugin, PluginError, describe
from crowdtwin.base.state import StateDict
from crowdtwin.detectors.detector import Detector, DetectorContext
from crowdtwin.detectors.evidence import Evidence, Tracked, ZoneState
from crowdtwin.detectors.findings import Assessment, Comparison, Finding, Kind, Severity
from crowdtwin.ingest.errors import quoted
from crowdtwin.twin.site.site import Site

# The numbers below are chosen, not fitted.
_MAX_FINDINGS = 200  # at one time
_MAX_TEXT = 1000  # characters
_MAX_NUMBER = 1e9
_MAX_STATE = 16 * 2**20  # bytes

_Arrays = TypeVar("_Arrays", Tracked, ZoneState)


def plugin_detectors(site: Site) -> list[type[Detector]]:
    """A class for each of the site's plug-ins, which the runner uses like one of its own."""
    return [
        type(
            "PluginDetector",
            (PluginDetector,),
            {
                "name": plugin.name,
                "reads_forecasts": getattr(plugin.loaded, "reads_forecasts", False) is True,
                "plugin": plugin,
                "site": site,
            },
        )
        for plugin in site.plugins.detectors_for(site.settings.plugins)
    ]


class PluginDetector(Detector):
    """One that cannot be built fails at each assessment, and its stored state stays as it was."""

    plugin: ClassVar[Plugin]
    site: ClassVar[Site]

    def __init__(self, context: DetectorContext, memory: StateDict) -> None:
        super().__init__(context, memory)
        self._memory = memory
        self._detector: Detector | None = None
        self._error: BaseException | None = None
        try:
            self._detector = self.plugin.build(context, _storable(memory))
        except FAILURES as error:
            self._error = error

    def assess(self, evidence: Evidence) -> Assessment:
        if self._error:
            raise PluginError(f"it could not be started: {describe(self._error)}") from self._error
        if not isinstance(self._detector, Detector):
            raise PluginError("it is no subclass of crowdtwin.Detector")
        tracked = evidence.tracked and _read_only(evidence.tracked)
        with _without_exit():
            view = self._detector.assess(replace(evidence, tracked=tracked, zones=_read_only(evidence.zones)))
        if not isinstance(view, Assessment):
            raise PluginError(f"assess returned a {type(view).__name__}: return a crowdtwin.Assessment")
        if len(view.findings) > _MAX_FINDINGS:
            raise PluginError(f"it has {len(view.findings):,} findings at once: the limit is {_MAX_FINDINGS}")
        return Assessment(_number(view.score, "score"), tuple(map(self._checked, view.findings)))

    def state_dict(self) -> StateDict:
        if not isinstance(self._detector, Detector):
            return self._memory
        with _without_exit():
            return _storable(self._detector.state_dict())

    def _checked(self, finding: Finding) -> Finding:
        """A kind of its own becomes `rule`, so that stored alerts and routes need no plug-in to be read."""
        site = self.site
        if finding.zone is not None and finding.zone not in site.zone_ids:
            raise PluginError(
                f"a finding names the zone {quoted(finding.zone)}, which the site does not have"
            )
        if finding.door is not None and finding.door not in site.passage_ids:
            raise PluginError(
                f"a finding names the door {quoted(finding.door)}, which the site does not have"
            )
        if finding.kind == Kind.CAPACITY:
            raise PluginError("the kind capacity is the twin's own: give another")
        is_own = finding.kind not in tuple(Kind)
        kind = Kind.RULE if is_own else Kind(finding.kind)
        rule = _text(finding.kind if is_own else finding.rule or self.name) if kind is Kind.RULE else None
        x, y = finding.place if finding.place is not None else (None, None)
        return Finding(
            key=f"plugin {self.name} {_text(finding.key)}",
            kind=kind,
            severity=Severity(finding.severity),
            message=_text(finding.message),
            zone=finding.zone and str(finding.zone),
            door=finding.door and str(finding.door),
            place=None if x is None else (_number(x, "place"), _number(y, "place")),
            extent=None if finding.extent is None else _number(finding.extent, "extent"),
            people=None if finding.people is None else round(_number(finding.people, "people")),
            evidence=tuple(
                Comparison(
                    _text(one.quantity),
                    _text(one.unit),
                    _number(one.predicted, "predicted"),
                    _number(one.observed, "observed"),
                )
                for one in finding.evidence
            ),
            rule=rule,
            expires=None if finding.expires is None else int(np.int64(finding.expires)),
        )


@contextmanager
def _without_exit() -> Iterator[None]:
    try:
        yield
    except SystemExit as error:
        raise PluginError("it called sys.exit") from error


def _read_only(arrays: _Arrays) -> _Arrays:
    views: dict[str, Any] = {}
    for field in fields(arrays):
        if isinstance(array := getattr(arrays, field.name), np.ndarray):
            views[field.name] = array.view()
            views[field.name].flags.writeable = False
    return replace(arrays, **views)


def _number(value: Any, name: str) -> float:
    if not math.fabs(value) <= _MAX_NUMBER:
        raise PluginError(f"{name} is {value}: give a finite number, or None where it is unknown")
    return float(value)


def _text(value: object) -> str:
    return " ".join(str(value).split())[:_MAX_TEXT].encode(errors="replace").decode()


def _storable(state: StateDict) -> StateDict:
    """A copy. Raises PluginError for what a state file cannot hold."""
    arrays = {key: np.array(value) for key, value in state.items()}
    for key, array in arrays.items():
        if not (isinstance(key, str) and key.isprintable()) or array.dtype.kind not in "biufcU":
            raise PluginError(f"its state {key!r} cannot be stored: give arrays of numbers or text, by name")
    if sum(array.nbytes for array in arrays.values()) > _MAX_STATE:
        raise PluginError(f"its state is larger than the limit of {_MAX_STATE // 2**20} MiB")
    return arrays
