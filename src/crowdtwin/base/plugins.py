"""Find what other packages add through entry points. One that cannot be imported is kept with the cause."""

import inspect
import logging
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from typing import Any

from pydantic import TypeAdapter, ValidationError

DETECTORS = "crowdtwin.detectors"
FORMATS = "crowdtwin.formats"
BEHAVIOURS = "crowdtwin.behaviours"

# What a plug-in's failure may be. A script that was made a module may well call sys.exit.
FAILURES = (Exception, SystemExit)

_NAME = re.compile(r"[\w.-]{1,64}")  # it becomes a stored key and a label of metrics

log = logging.getLogger(__name__)


class PluginError(Exception):
    """A plug-in cannot be loaded, or gave something that cannot be used."""


@dataclass(frozen=True)
class Plugin:
    """A class or a module from outside crowdtwin."""

    name: str
    loaded: Any = None
    fault: str | None = None  # why it could not be loaded
    settings: Mapping[str, Any] = field(default_factory=dict, hash=False)  # from the site file
    keywords: Mapping[str, Any] = field(default_factory=dict, hash=False)  # from Python, which win

    def build(self, *given: object) -> Any:
        """Raises PluginError, or whatever its constructor does."""
        if self.fault:
            raise PluginError(self.fault)
        settings = {key: self._converted(key, value) for key, value in self.settings.items()}
        return self.loaded(*given, **{**settings, **self.keywords})

    def _converted(self, key: str, value: object) -> object:
        """To the type of the constructor's parameter, since a site file leaves `0.50` and `no` as text."""
        parameter = inspect.signature(self.loaded, eval_str=True).parameters.get(key)
        if parameter is None:
            return value
        kind = parameter.annotation
        if kind is parameter.empty:
            kind = {bool: bool, int: int | float, float: float}.get(type(parameter.default), Any)
        try:
            return TypeAdapter(kind).validate_python(value)
        except ValidationError as error:
            raise PluginError(f"its setting {key} is {value!r}: {error.errors()[0]['msg']}") from None


def check_plugin_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(f"{name!r} cannot name a plug-in: use letters, digits and hyphens, up to 64")
    return name


def describe(error: BaseException) -> str:
    return str(error) if isinstance(error, PluginError) else f"{type(error).__name__}: {error}"


def installed(group: str) -> Mapping[str, EntryPoint]:
    """By name. None of them is imported."""
    return _entry_points().get(group, {})


@cache
def load_plugin(group: str, name: str) -> Plugin:
    """Import one of those that are `installed`, once for the process."""
    entry = installed(group)[name]
    try:
        return Plugin(name, entry.load())
    except FAILURES as error:
        log.exception("the plug-in %s cannot be imported", name)
        return Plugin(name, fault=f"{entry.value} cannot be imported: {describe(error)}")


@cache
def _entry_points() -> dict[str, dict[str, EntryPoint]]:
    found: dict[str, dict[str, EntryPoint]] = {}
    everything = entry_points()
    for group in (DETECTORS, FORMATS, BEHAVIOURS):
        named = found[group] = {}
        for entry in sorted(everything.select(group=group), key=lambda entry: (entry.name, entry.value)):
            if _NAME.fullmatch(entry.name) and entry.name not in named:
                named[entry.name] = entry
            else:
                log.error(
                    "the plug-in %s is left out: its name %r is taken or unusable", entry.value, entry.name
                )
    return found
