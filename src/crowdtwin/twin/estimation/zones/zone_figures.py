"""Each zone's count and band, from its level, its filter and its sensors' health, in one compiled pass.

A zone's count is its fresh level, or else its filter's count (see `occupancy_model`) or the sum of its
parts, or else its old level. A level of n people that is t slots old has the variance (1 + n) min(t, 6).
While doors with a share f of the traffic are silent or have failed, the band's margins grow in quadrature
by f times the zone's peak.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Numbers, Records
from crowdtwin.base.times import HOUR, MINUTE, NEVER
from crowdtwin.twin.estimation.zones.boundaries import Boundaries, SparseRows, judge_counters
from crowdtwin.twin.estimation.zones.history import SLOT
from crowdtwin.twin.estimation.zones.occupancy_filter import ZoneFilter, is_undecided, margin_squared
from crowdtwin.twin.sensors.health.places import PlaceRow
from crowdtwin.twin.state.figures import BAND_DEVIATIONS, Basis
from crowdtwin.twin.state.tables import array_field, row_step, table_kernel

# Both chosen.
_HEAD_COUNT_FRESH = 5 * MINUTE  # for which an operator's count stands as measured
_HEAD_COUNT_STANDS = HOUR  # and as known

_UNKNOWN = Basis.UNKNOWN.value
_INFERRED = Basis.INFERRED.value
_MEASURED = Basis.MEASURED.value
NO_FILTER = -1


@dataclass
class ZoneRow:
    row: int = NO_FILTER  # of its filter
    allowance: float = 0.0  # the people who may be there unseen, while it has never been empty or counted
    level: float = 0.0
    level_at: int = -NEVER
    by_hand: bool = False  # the level is an operator's head count
    # As of the latest `estimate`.
    is_sound: bool = False  # its inferred count is fit to learn from, as working counters keep it
    is_fresh: bool = False
    has_level: bool = False
    level_margin: float = 0.0
    # Of the zone as a term in a sum.
    is_counted: bool = False
    is_sound_term: bool = False
    blind: float = 0.0
    people: float = 0.0
    in_region: float = 0.0
    squares: Numbers = array_field(2)  # of its margins
    unseen: float = 0.0


class ZoneTables(NamedTuple):
    zones: Records  # of `ZoneRow`s
    zone_health: Records  # of `PlaceRow`s
    door_health: Records
    terms: SparseRows  # [zone, zone]: the zones whose sum a zone is; one with doors is itself
    parts: SparseRows  # as in `ZoneGraph`
    to_regions: SparseRows


@table_kernel
def estimate(
    tables: ZoneTables, boundaries: Boundaries, now: int, figures: Numbers, basis: NDArray[np.int8]
) -> int:
    """Fill in `figures` [count or low or high, zone] and `basis`. Returns until when they hold."""
    zones = tables.zones
    holds_until = NEVER
    has_counters = False
    for door in range(len(tables.door_health)):
        has_counters = has_counters or tables.door_health[door].heard
        holds_until = _sooner(holds_until, tables.door_health[door].valid_until, now)
    for index in range(len(zones)):
        zone: ZoneRow = zones[index]
        fresh_until, known_until = _level_lasts(zone, tables.zone_health[index])
        is_ageing = fresh_until < now <= known_until
        holds_until = now if is_ageing else _sooner(_sooner(holds_until, fresh_until, now), known_until, now)
        age = min((now - zone.level_at) / SLOT, 6.0) if is_ageing else 0.0
        zone.level_margin = BAND_DEVIATIONS * math.sqrt((1 + zone.level) * age)
        zone.has_level = now <= known_until
        zone.is_fresh = zone.is_sound_term = now <= fresh_until
        zone.is_counted = False
        zone.people = zone.level * zone.has_level
        if has_counters:
            _follow_counters(tables, boundaries, index, now)
    for index in range(len(zones)):
        people = 0.0
        for entry in range(tables.to_regions.starts[index], tables.to_regions.starts[index + 1]):
            people += tables.to_regions.values[entry] * zones[tables.to_regions.columns[entry]].people
        zones[index].in_region = max(people, 0.0)
    for index in range(len(zones)):
        _make_term(tables, boundaries, index)
    for index in range(len(zones)):
        basis[index] = _sum_terms(tables, index, figures)
        zones[index].is_sound = zones[index].is_sound and has_counters
    return holds_until


@table_kernel
def lapses(zones: Records, zone_health: Records, door_health: Records, now: int) -> tuple[int, int]:
    """If nothing more is heard: when a zone may next turn unknown, and when nothing will be known."""
    soonest = NEVER - 1
    last = -NEVER
    for index in range(len(zones)):
        known_until = _level_lasts(zones[index], zone_health[index])[1]
        soonest = _sooner(soonest, known_until, now)
        last = max(last, known_until)
    for door in range(len(door_health)):
        soonest = _sooner(soonest, door_health[door].valid_until, now)
        last = max(last, door_health[door].valid_until)
    return soonest + 1, last


@row_step
def _sooner(soonest: int, time: int, now: int) -> int:
    return time if now <= time < soonest else soonest


@row_step
def _level_lasts(zone: ZoneRow, health: PlaceRow) -> tuple[int, int]:
    """Until when a level is fresh, and until when it is known."""
    if zone.by_hand:
        return zone.level_at + _HEAD_COUNT_FRESH, zone.level_at + _HEAD_COUNT_STANDS
    if zone.level_at == -NEVER:
        return -NEVER, -NEVER
    return health.fresh_until, health.valid_until


@row_step
def _follow_counters(tables: ZoneTables, boundaries: Boundaries, index: int, now: int) -> None:
    zone: ZoneRow = tables.zones[index]
    for entry in range(tables.terms.starts[index], tables.terms.starts[index + 1]):
        row = tables.zones[tables.terms.columns[entry]].row
        if row != NO_FILTER and boundaries.filters[row].crossed_at > zone.level_at:
            zone.is_fresh = False
    if zone.row != NO_FILTER:
        own: ZoneFilter = boundaries.filters[zone.row]
        is_counted, zone.blind, has_failed = judge_counters(boundaries, tables.door_health, zone.row, now)
        zone.is_sound_term = zone.is_sound_term or (is_counted and not has_failed and not is_undecided(own))
        zone.is_counted = is_counted and own.located
        if zone.is_counted:
            zone.people = np.rint(own.people)


@row_step
def _make_term(tables: ZoneTables, boundaries: Boundaries, index: int) -> None:
    zone: ZoneRow = tables.zones[index]
    zone.squares[0] = zone.squares[1] = zone.level_margin**2
    zone.unseen = 0.0
    if zone.is_counted:
        own: ZoneFilter = boundaries.filters[zone.row]
        # A zone holds at least those who are in the zones within it.
        zone.people = 0.0
        for entry in range(tables.parts.starts[index], tables.parts.starts[index + 1]):
            zone.people += tables.zones[tables.parts.columns[entry]].in_region
        missed = zone.blind * max(own.peak, zone.people)
        for side in range(2):
            zone.squares[side] = margin_squared(own.margins[side], own.noise, own.pending[0] + own.pending[1])
            zone.squares[side] += missed**2
        zone.unseen = zone.allowance * (zone.blind > 0 or not own.anchored)


@row_step
def _sum_terms(tables: ZoneTables, index: int, figures: Numbers) -> int:
    """Fill in one zone's figures, and return their basis."""
    zone: ZoneRow = tables.zones[index]
    people = below = above = unseen = 0.0
    all_known = all_fresh = all_sound = True
    for entry in range(tables.terms.starts[index], tables.terms.starts[index + 1]):
        term: ZoneRow = tables.zones[tables.terms.columns[entry]]
        all_known = all_known and (term.has_level or term.is_counted)
        all_fresh = all_fresh and term.is_fresh
        all_sound = all_sound and term.is_sound_term
        people += term.people
        below += term.squares[0]
        above += term.squares[1]
        unseen += term.unseen
    is_working = tables.zone_health[index].failed_since == NEVER
    zone.is_sound = all_sound and is_working
    if all_known and not zone.is_fresh:
        below = math.sqrt(below)
        above = math.sqrt(above) + unseen
    elif zone.has_level:
        people = zone.level
        below = above = zone.level_margin
    else:
        figures[0, index] = figures[1, index] = figures[2, index] = math.nan
        return _UNKNOWN
    figures[0, index] = people
    figures[1, index] = max(people - below, 0.0)
    figures[2, index] = people + above
    return _MEASURED if (zone.is_fresh or all_fresh) and is_working else _INFERRED
