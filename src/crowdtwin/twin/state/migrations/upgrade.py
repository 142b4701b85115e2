"""Bring stored data up to the present format, which memories, state files and recordings share.

Steps work on plain data (dicts, lists, numbers, arrays) under literal keys. They import none of the
classes that read the result, so that later changes to those classes cannot change what a step does.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.state import StateDict, StoredKeyError
from crowdtwin.twin.state.migrations import alerts, arrivals, health, occupancy, sensors, zone_forecasts

FORMAT_VERSION = 2

Sections = dict[str, dict[str, NDArray[Any]]]
Plain = dict[str, Any]


@dataclass(frozen=True, kw_only=True)
class Migration:
    """The steps from one format to the next. Each changes its last argument in place."""

    memory: Sequence[Callable[[Mapping[str, StateDict], Sections], None]] = ()  # the old memory, the new
    journal_entry: Sequence[Callable[[Plain], None]] = ()  # of a state file; its inputs are done already
    input: Sequence[Callable[[str, Plain], None]] = ()  # an observation's or action's tag, and its fields
    alert_event: Sequence[Callable[[Plain], None]] = ()  # of a state file's history


def _reset_blend_errors(old: Mapping[str, StateDict], new: Sections) -> None:
    """Format 1 compared five blends of two forecasters, and format 2 compares fifteen of three."""
    if old.get("skill") and (tables := old["skill"]["tables"]).size:
        new["skill"]["tables"] = np.pad(tables[:, :6], ((0, 0), (0, 16), (0, 0)))


def _add_measures(old: Mapping[str, StateDict], new: Sections) -> None:
    if old.get("situation"):
        situation = msgspec.json.decode(new["situation"]["told"].tobytes()) | {"measures": []}
        new["situation"]["told"] = np.frombuffer(msgspec.json.encode(situation), np.uint8)


def _add_edges(tag: str, fields: Plain) -> None:
    if tag == "VelocityField":
        fields["edges"] = np.zeros((0, 0), np.uint8)


# By the format that they read. Any section of a memory may be absent or empty.
_MIGRATIONS = {
    1: Migration(
        memory=[
            # The sensor stage
            sensors.move_sensor_state,
            # Sensor health
            health.move_health,
            # Occupancy
            occupancy.upgrade_occupancy,
            # Alerts
            alerts.upgrade_book,
            _add_measures,
            # Forecasts
            zone_forecasts.add_zone_forecasts,
            _reset_blend_errors,
            arrivals.move_arrivals,
            # Tracks and detectors
        ],
        journal_entry=[sensors.replace_trail],
        input=[
            alerts.upgrade_action,
            _add_edges,
        ],
        alert_event=[alerts.upgrade_event],
    ),
}


def upgrade_memory(sections: Mapping[str, StateDict], version: int) -> Mapping[str, StateDict]:
    """The sections of a memory that was stored in format `version`, in the present format."""
    for migration in _since(version):
        upgraded = {name: dict(state) for name, state in sections.items()}
        for step in migration.memory:
            _apply(step, sections, upgraded)
        sections = upgraded
    return sections


def upgrade_journal_entry(entry: Plain, version: int) -> Plain:
    for migration in _since(version):
        for step in migration.input:
            for tag, fields in entry["items"]:
                _apply(step, tag, fields)
        for entry_step in migration.journal_entry:
            _apply(entry_step, entry)
    return entry


def upgrade_input(tag: str, fields: Plain, version: int) -> Plain:
    for migration in _since(version):
        for step in migration.input:
            _apply(step, tag, fields)
    return fields


def upgrade_alert_event(event: Plain, version: int) -> Plain:
    for migration in _since(version):
        for step in migration.alert_event:
            _apply(step, event)
    return event


def _apply(step: Callable[..., None], *data: object) -> None:
    try:
        step(*data)
    except KeyError as error:
        raise StoredKeyError(f"it lacks the key {error}") from error


def _since(version: int) -> Iterator[Migration]:
    if version < min(_MIGRATIONS):
        raise ValueError(f"there is no format {version}")
    return (_MIGRATIONS[older] for older in range(version, FORMAT_VERSION))
