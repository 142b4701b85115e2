"""Ways out of a platform with two doors, `left` and `right`, to a hall that leads to the street."""

from types import SimpleNamespace

import numpy as np
import pytest

from crowdtwin.ingest.times import HOUR, MINUTE
from crowdtwin.twin.advice.ways import Ways
from crowdtwin.twin.forecast.flow.controls import DoorControl
from crowdtwin.twin.forecast.flow.measures import measure_controls
from crowdtwin.twin.forecast.flow.network import OUTSIDE, FlowLinks
from crowdtwin.twin.state.measures import Intervention

NOW = 8 * HOUR
HALL, PLATFORM = range(2)
LINKS = FlowLinks(
    door=("street", "street", "left", "left", "right", "right"),
    inward=np.array([True, False] * 3),
    source=np.array([OUTSIDE, HALL, HALL, PLATFORM, HALL, PLATFORM]),
    target=np.array([HALL, OUTSIDE, PLATFORM, HALL, PLATFORM, HALL]),
    capacity=np.ones(6),
    capacity_error=np.zeros(6),
)


def measure(kind, at, start, end):
    """Both ways, between two times in minutes from now."""
    return Intervention(kind=kind, at=at, direction="both").during(NOW + start * MINUTE, NOW + end * MINUTE)


def ways(*taken, shut=()):
    controls = [*(DoorControl(door=door) for door in shut), *measure_controls(taken, NOW, {})]
    return Ways(SimpleNamespace(links=LINKS, storage=np.zeros(2)), controls, berths=(), now=NOW)


@pytest.mark.parametrize(
    ("start", "end", "blocks"), [(0, 10, True), (1, 10, True), (4, 10, True), (5, 10, False), (0, 2, False)]
)
def test_a_measure_that_has_been_taken_counts_for_as_long_as_it_lasts(start, end, blocks):
    taken = ways(measure("hold", "right", start, end))
    assert taken.blocks_a_way_out([measure("hold", "left", 2, 5)]) is blocks


@pytest.mark.parametrize(("start", "end", "blocks"), [(2, 5, False), (3, 5, True), (2, 4, True)])
def test_a_spare_door_is_a_way_out_only_while_it_is_open(start, end, blocks):
    hold = measure("hold", "left", 2, 5)
    spare = measure("open", "right", start, end)
    assert ways(shut=["right"]).blocks_a_way_out([hold, spare]) is blocks
    assert ways(spare, shut=["right"]).blocks_a_way_out([hold]) is blocks


def test_two_ways_out_may_be_held_in_turn_but_not_together():
    left = measure("hold", "left", 2, 5)
    assert not ways().blocks_a_way_out([left, measure("hold", "right", 5, 8)])
    assert ways().blocks_a_way_out([left, measure("hold", "right", 4, 8)])
