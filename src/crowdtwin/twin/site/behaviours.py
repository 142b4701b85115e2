"""Check a site's behaviours against its plan, and read the files that they name."""

from collections.abc import Iterator
from datetime import UTC
from pathlib import Path

import numpy as np

from crowdtwin.ingest.columns import Column, ColumnType
from crowdtwin.ingest.csv_reader import read_sheet
from crowdtwin.ingest.errors import InputError, quoted, suggest
from crowdtwin.sim.behaviours.environment import Maps, RasterMap, extent_of
from crowdtwin.sim.behaviours.features import ServicePoint
from crowdtwin.sim.behaviours.repertoire import Repertoire
from crowdtwin.sim.behaviours.settings import BehaviourSettings, GroupSettings, MapSettings
from crowdtwin.sim.layout import Layout
from crowdtwin.sim.plan import Door, Plan, Zone
from crowdtwin.twin.site.maps import read_map
from crowdtwin.twin.site.schema import SiteFile

DEFAULT_TIE_WEIGHT = 0.8  # of a tie that gives none; chosen

Tie = tuple[str, str, float]  # two people's ids, and a weight

_TIE_COLUMNS = (
    Column("a", ColumnType.NAME),
    Column("b", ColumnType.NAME),
    Column("weight", ColumnType.NUMBER, required=False),
)


def load_repertoire(layout: Layout, site: SiteFile, folder: Path) -> Repertoire:
    """Raises InputError."""
    settings = site.behaviours
    if errors := list(_unknown_places(layout.plan, settings)):
        raise InputError("\n".join(errors))

    def read(maps: tuple[MapSettings, ...], quantity: str) -> list[RasterMap]:
        grids = [read_map(folder, entry, quantity, layout.plane.storeys) for entry in maps]
        for entry, grid in zip(maps, grids, strict=True):
            if not extent_of(layout, grid).intersects(layout.floor):
                raise InputError(
                    f"behaviours: {entry.file} lies off the floor: check its origin and cell_size"
                )
        return grids

    maps = Maps(
        friction=read(settings.terrain.maps, "friction"),
        brightness=read(settings.lighting.maps, "brightness"),
        salience=read(settings.attraction.maps, "salience"),
    )
    try:
        return Repertoire(layout, site.model, settings, maps)
    except ValueError as error:
        raise InputError(f"behaviours: {error}") from error


def read_ties(settings: GroupSettings | None, folder: Path) -> list[Tie]:
    """The edges of the social graph that are strong enough to make a group. Raises InputError."""
    if settings is None or settings.ties is None:
        return []
    sheet = read_sheet(folder / settings.ties, _TIE_COLUMNS, timezone=UTC)
    weights = np.nan_to_num(
        sheet.arrays.get("weight", np.full(len(sheet.lines), np.nan)), nan=DEFAULT_TIE_WEIGHT
    )
    outside = np.flatnonzero((weights < 0) | (weights > 1)).tolist()
    if rejections := [*sheet.rejections, *sheet.reject(dict.fromkeys(outside, "give a weight of 0 to 1"))]:
        raise InputError(str(rejections[0]))
    ties = zip(sheet.arrays["a"], sheet.arrays["b"], weights.tolist(), strict=True)
    return [tie for tie in ties if tie[2] >= settings.least_weight and tie[2] > 0]


def _unknown_places(plan: Plan, settings: BehaviourSettings) -> Iterator[str]:
    known = {
        "service point": [service.id for service in plan.of(ServicePoint)],
        "zone": [zone.id for zone in plan.of(Zone)],
        "outer door": [door.id for door in plan.of(Door) if not door.is_inner],
    }
    for journey in settings.journeys:
        named = [("outer door", door) for door in (*journey.entrances, *journey.exits)]
        named += [("service point" if s.serve else "zone", name) for s in journey.steps for name in s.places]
        for kind, name in named:
            if name not in known[kind]:
                cause = f"the plan has no {kind} {quoted(name)}: {suggest(name, known[kind])}"
                yield f"behaviours: journey {quoted(journey.id)}: {cause}"
