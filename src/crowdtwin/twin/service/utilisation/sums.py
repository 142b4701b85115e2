"""Add up a period's quarter hours: for every area over the whole period, and for one area slot by slot.

A slot is open, or booked, if its middle is. A room is in use in a slot if its mean count reaches 2% of its
capacity, within 0.5 and 3 people: a door counter's drift leaves a few in a large hall.
"""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

from crowdtwin.base.arrays import Floats, Indices, Mask, Numbers
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.estimation.usage.log import Times
from crowdtwin.twin.estimation.usage.table import (
    BOOKED,
    ENTERED,
    LEFT,
    PEAK,
    QUARTER,
    QUARTER_SECONDS,
    UNTIMED,
    WATCHED,
    UsageTable,
)
from crowdtwin.twin.service.store.usage import UsageReader
from crowdtwin.twin.service.utilisation.areas import ReportAreas
from crowdtwin.twin.service.utilisation.periods import LocalSlots
from crowdtwin.twin.site.calendar import SiteCalendar

# All chosen.
_IN_USE_SHARE = 0.02
_IN_USE_BOUNDS = (0.5, 3.0)  # people


class Sum(IntEnum):
    """In seconds, and within opening hours, unless it says otherwise."""

    # A sum of zones adds up its parts'.
    ROOM_OPEN = 0
    ROOM_KNOWN = 1
    PEOPLE = 2  # person-seconds
    SEATED = 3  # person-seconds in zones that have a capacity
    SEATS = 4  # seconds of capacity, while the count was known
    USED = 5
    OVER = 6  # at any hour
    BOOKED = 7  # at any hour, as are the next two
    BOOKED_KNOWN = 8
    BOOKED_EMPTY = 9
    UNBOOKED_USED = 10
    # A sum of zones has its own.
    OPEN = 11  # any part is
    KNOWN = 12  # any part's count is
    WATCHED = 13  # the mean of its doors
    ENTRIES = 14  # people, at any hour
    ENTRIES_KNOWN = 15  # people, while its count was known
    PEOPLE_WATCHED = 16  # person-seconds, while any of its doors was watched


@dataclass(frozen=True, kw_only=True)
class PeriodSums:
    by_area: Numbers  # [Sum, area]
    peak: Numbers  # [area]; -1 where it was never known
    peak_slot: Indices
    by_slot: Numbers  # [Sum, slot], of the subject
    slot_peak: Numbers
    by_place: Numbers  # [layer, place], with WATCHED only while the subject was open


def add_up(
    reader: UsageReader,
    areas: ReportAreas,
    subject: int,
    *,
    calendar: SiteCalendar,
    slots: LocalSlots,
    picked: Mask,
    now: int,
) -> PeriodSums:
    """Read a period's stored usage, one day at a time.

    Args:
        reader: the stored usage.
        areas: the site's.
        subject: the area whose slots are kept.
        calendar: the opening hours.
        slots: the period.
        picked: [slot], False for a day that is left out.
        now: later time is no part of the period.
    """
    starts = slots.start + QUARTER * np.arange(len(picked))
    seconds = (((now - starts) / SECOND).clip(0, QUARTER_SECONDS) * picked).astype(np.float32)
    area_open, kind = _opening(areas, calendar, starts + QUARTER // 2)
    adder = _Adder(areas, subject, len(picked))
    adder.add_open(area_open, kind, seconds)
    for table in reader.tables(slots.start, slots.end):
        at = slice((table.start - slots.start) // QUARTER, (table.end - slots.start) // QUARTER)
        if seconds[at].any():
            adder.add(table, at, area_open[kind[at]], seconds[at])
    return adder.sums()


def _opening(areas: ReportAreas, calendar: SiteCalendar, times: Times) -> tuple[Floats, Indices]:
    """The few ways in which the areas are open together, as [kind, area]; and the kind of each time."""
    is_open = np.vstack([calendar.open_zones(times), calendar.open_site(times)])
    packed = np.ascontiguousarray(np.packbits(is_open, axis=0).T)
    _, first, kinds = np.unique(
        packed.view(f"V{packed.shape[1]}").ravel(), return_index=True, return_inverse=True
    )
    by_zone = is_open[:, first].T.astype(np.float32)
    by_area = areas.greatest(by_zone[:, :-1])
    by_area[:, [not len(parts) for parts in areas.parts]] = by_zone[:, -1:]  # it has doors alone
    return by_area, kinds


class _Adder:
    def __init__(self, areas: ReportAreas, subject: int, slots: int) -> None:
        self._areas = areas
        self._subject = subject
        self._parts = areas.of_zones[[subject]].toarray()[0].astype(np.float32)
        self._members = np.array(areas.members(subject), np.intp)
        self._capacity = np.nan_to_num(areas.columns.capacity[: areas.zones]).astype(np.float32)
        self._in_use = (_IN_USE_SHARE * self._capacity).clip(*_IN_USE_BOUNDS)
        self._ins = areas.inward.maximum(0).astype(np.float32)
        self._outs = (-areas.inward).maximum(0).astype(np.float32)
        self._by_area = np.zeros((len(Sum), len(areas.all)))
        self._by_slot = np.zeros((len(Sum), slots))
        self._by_place = np.zeros((UNTIMED + 1, len(areas.columns.ids.places)))
        self._peak = np.full(len(areas.all), -1.0)
        self._peak_slot = np.zeros(len(areas.all), np.intp)
        self._slot_peak = np.full(slots, -1.0)

    def add_open(self, is_open: Floats, kinds: Indices, seconds: Floats) -> None:
        """`is_open` is [kind of slot, area], and the others are by slot."""
        zones = self._areas.zones
        self._by_area[Sum.OPEN] = np.bincount(kinds, seconds, len(is_open)) @ is_open
        self._by_area[Sum.ROOM_OPEN, :zones] = self._by_area[Sum.OPEN, :zones]
        self._by_slot[Sum.OPEN] = is_open[kinds, self._subject] * seconds
        self._by_slot[Sum.ROOM_OPEN] = (is_open[:, :zones] @ self._parts)[kinds] * seconds

    def add(self, table: UsageTable, at: slice, is_open: Floats, seconds: Floats) -> None:
        """`is_open` is [slot, area], and `seconds` is how much of each slot belongs to the period."""
        areas = self._areas
        zones = areas.zones
        counts = table.counts
        places = table.places
        if not seconds.all():
            is_picked = (seconds > 0)[:, None]
            counts = counts * is_picked
            places = places * is_picked
        known, people, over, _, booking = counts[..., :zones]
        open_known = known * is_open[:, :zones]
        open_people = people * is_open[:, :zones]
        is_used = people >= self._in_use * known
        is_booked = booking == BOOKED
        booked_known = known * is_booked
        used = open_known * is_used
        for name, by_zone in (
            (Sum.ROOM_KNOWN, open_known),
            (Sum.PEOPLE, open_people),
            (Sum.SEATED, open_people * (self._capacity > 0)),
            (Sum.SEATS, open_known * self._capacity),
            (Sum.USED, used),
            (Sum.OVER, over),
            (Sum.BOOKED, is_booked * seconds[:, None]),
            (Sum.BOOKED_KNOWN, booked_known),
            (Sum.BOOKED_EMPTY, booked_known * ~is_used),
            (Sum.UNBOOKED_USED, used * (booking == 0)),
        ):
            self._by_area[name, :zones] += by_zone.sum(axis=0)
            self._by_slot[name, at] = by_zone @ self._parts
        self._by_slot[Sum.OVER, at] = over[:, self._members].sum(axis=1)
        area_known = areas.greatest(open_known)
        watched = np.minimum(places[WATCHED], seconds[:, None])
        entries = (self._ins @ places[ENTERED].T + self._outs @ places[LEFT].T).T
        area_watched = (areas.door_shares @ watched.T).T
        area_people = (areas.of_zones @ open_people.T).T
        for name, by_area in (
            (Sum.KNOWN, area_known),
            (Sum.WATCHED, area_watched * is_open),
            (Sum.ENTRIES, entries),
            (Sum.ENTRIES_KNOWN, entries * (area_known > 0)),
            (Sum.PEOPLE_WATCHED, area_people * (area_watched + entries > 0)),
        ):
            self._by_area[name] += by_area.sum(axis=0, dtype=float)
            self._by_slot[name, at] = by_area[:, self._subject]
        self._by_place[WATCHED] += is_open[:, self._subject] @ watched
        self._by_place[ENTERED:] += places[ENTERED:].sum(axis=1, dtype=float)
        self._add_peaks(counts[PEAK], area_people, area_known, at)

    def sums(self) -> PeriodSums:
        by_area = self._by_area.copy()
        by_area[: Sum.OPEN] = (self._areas.of_zones @ by_area[: Sum.OPEN, : self._areas.zones].T).T
        return PeriodSums(
            by_area=by_area,
            peak=self._peak,
            peak_slot=self._peak_slot,
            by_slot=self._by_slot,
            slot_peak=self._slot_peak,
            by_place=self._by_place,
        )

    def _add_peaks(self, stored: Floats, people: Floats, known: Floats, at: slice) -> None:
        """A sum that the site did not have at the time has no peak of its own, and gets its highest mean."""
        zones = self._areas.zones
        peaks = np.where(known > 0, stored, -1)
        if (is_missing := peaks[:, zones:] == 0).any():
            means = people[:, zones:] / np.maximum(known[:, zones:], 1)
            peaks[:, zones:][is_missing] = means[is_missing]
        self._slot_peak[at] = peaks[:, self._subject]
        higher = np.flatnonzero(peaks.max(axis=0) > self._peak)
        self._peak[higher] = peaks[:, higher].max(axis=0)
        self._peak_slot[higher] = at.start + peaks[:, higher].argmax(axis=0)
