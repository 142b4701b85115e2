"""Find the column that names each row's door or zone, and any that tell its counters apart."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Mask
from crowdtwin.ingest.layouts import headings
from crowdtwin.ingest.layouts.count_columns import is_place
from crowdtwin.ingest.layouts.grid import Content, Grid, TextColumn, combined
from crowdtwin.ingest.layouts.headings import direction_of, says
from crowdtwin.ingest.read_options import KnownPlaces

# The numbers below are chosen, not fitted.
MAX_STRAY_CLASHES = 0.1  # the share of rows with another's place and time, above which a column is missing

_LINE = frozenset({"line", "channel"})
_TOTAL = headings.SUM - {"all"}  # which may be part of a name, as in All Saints
_WHOLES = (headings.PLACE - _LINE) | headings.ZONE
_COORDINATES = re.compile(r"(point)?[\s(\[]*-?\d+\.\d+[, ]+-?\d+\.\d+[\s)\]]*", re.IGNORECASE)


@dataclass(frozen=True)
class PlaceColumns:
    names: TextColumn | None  # of each row's door or zone
    others: list[TextColumn] = field(default_factory=list)  # that name its site or its device
    group: TextColumn | None = None  # the building or room that each door belongs to


def find_places(
    grid: Grid,
    given: Mapping[str, str],
    stacked: TextColumn | None,
    time: NDArray[np.int64],
    known: KnownPlaces,
) -> PlaceColumns:
    """Choose among the columns that name places: the one with the site's names, or else the most specific.

    Args:
        grid: the table. Its rows that sum up a building's doors, or all buildings, are left out.
        given: the headings that are known, by role.
        stacked: the names that were headings, if the table had a column for each place.
        time: of each row.
        known: the site's doors and zones.
    """
    claimed = [grid.column(heading) for heading in given.values()]
    free = [one for one in grid.columns if one not in claimed]
    candidates = sorted(filter(is_place, free), key=_preference)
    chosen = next((grid.column(given[role]) for role in ("door", "zone") if role in given), None)
    names = chosen or stacked or next(iter(candidates), None) or _telling_apart(grid, free, time)
    if names is None:
        return PlaceColumns(None)
    wider = [one for one in candidates if one is not names and _tier(one) <= 1]
    wider = [one for one in wider if says(one.heading, _WHOLES)]
    whole = wider[0] if wider else names if says(names.heading, _WHOLES) else None
    kept: Mask = np.ones(len(time), bool)
    if whole and not chosen:
        parts = [one for one in (stacked, *candidates) if one and one is not whole]
        kept = ~_sums(whole, parts)
        grid.valid &= kept
    group = next((one for one in wider if _determines(names.take(kept), one.take(kept))), None)
    is_sum = names.take(kept).where(headings.is_sum)
    if not chosen and is_sum.any() and not is_sum.all():  # a shop with only a "Total" needs its own name
        group = None
    if not chosen and wider and not group and (stacked or _tier(names) == 0):  # each shop has a "Main door"
        group = wider[0]
        names = combined([group, names], "{} {}".format)
    if not chosen and not _is_known(names, known):
        names = next((one for one in [*filter(None, [stacked]), *candidates] if _is_known(one, known)), names)
    if group is None and says(names.heading, _WHOLES):
        group = names
    return PlaceColumns(names, [one for one in candidates if one is not names], group)


def clash_share(*keys: NDArray[Any]) -> float:
    """The share of rows that agree with an earlier one in every key."""
    order = np.lexsort(keys)
    same = np.logical_and.reduce([np.diff(key[order]) == 0 for key in keys])
    return float(same.sum() / max(len(order), 1))


def direction_column(grid: Grid, given: Mapping[str, str]) -> TextColumn | None:
    """The column that says of each row whether people went in or out."""
    if "direction" in given:
        return grid.column(given["direction"])
    for column in (one for one in grid.columns if one.content is Content.TEXT and not is_place(one)):
        ways = [found.way for cell in column.sample if (found := direction_of(cell)) and not found.door]
        if 2 * len(ways) > len(column.sample) and (
            len(set(ways)) > 1 or says(column.heading, headings.DIRECTION)
        ):
            return column
    return None


def _tier(column: TextColumn) -> int:
    """Doors and rooms come first, then other names, then devices, and then numbers."""
    heading = column.heading
    is_id = says(heading, headings.ID)
    if says(heading, headings.DOOR | headings.ZONE) and not is_id:
        return 0
    if is_id or column.content is Content.NUMBERS or _COORDINATES.fullmatch(column.sample[0]):
        return 3
    return 1 if says(heading, headings.NAME | headings.PLACE) else 2


def _preference(column: TextColumn) -> tuple[int, ...]:
    """Within a tier, the one with most names. `Line` comes last, as it may also be a railway's."""
    heading = column.heading
    ties = says(heading, _LINE), not says(heading, headings.DOOR), not says(heading, headings.NAME)
    return _tier(column), -len(column.present), *ties


def _sums(whole: TextColumn, parts: Sequence[TextColumn]) -> Mask:
    """[row]: whether it adds up other rows, as `Total` or `Mill Lane Total` does beside that shop's doors."""
    shops = {headings.words_of(name) for name in whole.present}

    def is_sum(name: str) -> bool:
        is_subtotal = says(name, _TOTAL) and headings.words_of(headings.without(name, _TOTAL)) in shops
        return is_subtotal or headings.is_sum(name)

    sums = whole.where(is_sum)
    sums &= not sums.all()
    for part in parts:
        is_total = part.where(is_sum)
        sums |= is_total & np.isin(whole.codes, whole.codes[~is_total])
    return sums


def _determines(names: TextColumn, wider: TextColumn) -> bool:
    pairs = np.unique(names.codes.astype(np.int64) * len(wider.values) + wider.codes)
    return len(pairs) == len(np.unique(names.codes))


def _is_known(column: TextColumn, known: KnownPlaces) -> bool:
    return any(name.casefold() in known.doors or name.casefold() in known.zones for name in column.present)


def _telling_apart(grid: Grid, free: Sequence[TextColumn], time: NDArray[np.int64]) -> TextColumn | None:
    """Under any heading, the only column without which several rows would be for one time."""
    texts = [one for one in (*free, grid.parts) if one and one.content is Content.TEXT]
    if not texts or clash_share(time) <= MAX_STRAY_CLASHES:
        return None
    texts = [one for one in texts if not headings.is_subset(one.heading) and len(one.present) < len(time)]
    telling = [one for one in texts if clash_share(time, one.codes) <= MAX_STRAY_CLASHES]
    return telling[0] if len(telling) == 1 else None
