"""The agent layer's state as people: those in view, the occluded, and those held for failed sources."""

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Indices, Numbers, Records
from crowdtwin.detectors.evidence import ALONE
from crowdtwin.sim.jit import inlined, routine
from crowdtwin.twin.estimation.tracks.lifecycle import TrackLifecycle
from crowdtwin.twin.estimation.tracks.outages import GRACE
from crowdtwin.twin.estimation.tracks.table import TrackTable, place_after
from crowdtwin.twin.state.people import People

_KEY, _ARRIVED, _MEASURED_AT = range(3)
_X, _Y, _VX, _VY, _PRESENCE, _MEASURED_X, _MEASURED_Y = range(7)
_IN_VIEW, _OCCLUDED, _HELD = range(3)


def people_of(tracks: TrackTable, lifecycle: TrackLifecycle, now: int) -> People:
    occluded = lifecycle.occluded
    held = lifecycle.held
    tables = tracks.rows, occluded.last_track, held.rows
    rows = tracks.primary(), occluded.slots, held.since(now - GRACE)
    keys = tracks.keys(), occluded.last_track["key"][rows[_OCCLUDED]], held.rows["key"][rows[_HELD]]
    order = np.concatenate(keys).argsort(kind="stable")
    ids = [names.take(own) for names, own in zip((tracks.ids, occluded.ids, held.ids), rows, strict=True)]
    integers, floats = _columns(tables, rows, order, occluded.crowd.people, occluded.weight, now)
    return People(
        time=now,
        key=integers[_KEY],
        ids=np.concatenate(ids).take(order),
        x=floats[_X],
        y=floats[_Y],
        vx=floats[_VX],
        vy=floats[_VY],
        seen=order < len(rows[_IN_VIEW]),
        presence=floats[_PRESENCE],
        arrived=integers[_ARRIVED] > 0,
        measured_at=integers[_MEASURED_AT],
        measured_x=floats[_MEASURED_X],
        measured_y=floats[_MEASURED_Y],
        group=np.full(len(order), ALONE),
    )


@routine
def _columns(
    tables: tuple[Records, ...],
    rows: tuple[Indices, ...],
    order: Indices,
    particles: Records,
    weight: Numbers,
    now: int,
) -> tuple[NDArray[np.int64], Numbers]:
    """[quantity, person]. `order` indexes the three tables' `rows`, end to end."""
    integers = np.empty((3, len(order)), np.int64)
    floats = np.empty((7, len(order)))
    for person, index in enumerate(order):
        kind = _IN_VIEW
        while index >= len(rows[kind]):
            index -= len(rows[kind])
            kind += 1
        row = rows[kind][index]
        track = tables[kind][row]
        x, y = track.measured_x, track.measured_y
        vx, vy = track.vx, track.vy
        presence = 1.0
        if kind == _IN_VIEW:
            x, y = place_after(track, now - track.received_at)
        elif kind == _OCCLUDED:
            member, presence = _likeliest(particles, weight, row)
            one = particles[member, row]
            x, y = one.x, one.y
            vx, vy = one.vx, one.vy
        integers[_KEY, person] = track.key
        integers[_ARRIVED, person] = track.arrived
        integers[_MEASURED_AT, person] = track.measured_at
        floats[_X, person], floats[_Y, person] = x, y
        floats[_VX, person], floats[_VY, person] = vx, vy
        floats[_PRESENCE, person] = presence
        floats[_MEASURED_X, person], floats[_MEASURED_Y, person] = track.measured_x, track.measured_y
    return integers, floats


@inlined
def _likeliest(particles: Records, weight: Numbers, slot: int) -> tuple[int, float]:
    """The particle nearest the middle of the rest, and their total weight. Their mean might lie in a wall."""
    presence = sum_x = sum_y = highest = 0.0
    for member in range(len(particles)):
        one = particles[member, slot]
        presence += weight[member, slot]
        sum_x += one.x * weight[member, slot]
        sum_y += one.y * weight[member, slot]
    likeliest = 0
    for member in range(len(particles)):
        one = particles[member, slot]
        off_centre = (one.x - sum_x / presence) ** 2 + (one.y - sum_y / presence) ** 2
        if weight[member, slot] / (1 + off_centre) > highest:
            likeliest = member
            highest = weight[member, slot] / (1 + off_centre)
    return likeliest, presence
