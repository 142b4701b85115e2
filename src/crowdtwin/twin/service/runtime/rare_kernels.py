"""Call the kernels that a few seconds of ordinary walking do not reach, with the types that they get live."""

from dataclasses import fields
from itertools import product
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from crowdtwin.detectors.grid import FieldGrid
from crowdtwin.detectors.sampling.samples import Samples
from crowdtwin.detectors.signatures.baseline import FieldBaseline
from crowdtwin.detectors.signatures.signature import poisson_llr, ramp
from crowdtwin.detectors.walls import Walls
from crowdtwin.sim.plane import Plane
from crowdtwin.twin.estimation.camera_moves.traffic import TrafficPattern, Walkers
from crowdtwin.twin.estimation.zones import boundaries
from crowdtwin.twin.estimation.zones.occupancy_filter import OccupancyFilter, set_count, shift_count
from crowdtwin.twin.estimation.zones.quantiles import quantiles
from crowdtwin.twin.forecast.flow.model import FlowModel
from crowdtwin.twin.forecast.flow.network import (
    NONE,
    OUTSIDE,
    Cohorts,
    Demand,
    FlowLinks,
    Moves,
    Network,
    Stages,
    exponential_stay,
)
from crowdtwin.twin.forecast.reconciliation import reconcile
from crowdtwin.twin.state.tables import new_table

_DURATION = 10.0  # s; chosen


def exercise_detectors() -> None:
    """Those that run only once people behave unusually, or a camera's traffic has been learned."""
    plane = Plane.around(("0",), (0, 0, 1, 1))
    grid = FieldGrid.over(plane)
    places = np.array([1 + 1j, 2 + 1j])
    ones = np.ones(len(places))
    grid.beam(places, places / abs(places), 1.0, 1.0, ones)
    grid.sums_at(grid.cells(places), places, 1.0, ones[None])
    nobody = np.zeros(0, np.intp)
    nothing = np.zeros(0)
    baseline = FieldBaseline(plane, grid, {})
    baseline.share("running", nobody, nobody, 0.0, nothing)
    grid.gather(baseline.stops.expected, nobody, 1.0)
    blank: dict[str, Any] = {field.name: nothing for field in fields(Samples)}
    no_samples = Samples(**blank | {"place": places[:0], "phase": nobody})
    baseline.stops.update(no_samples, nobody, walked=nothing, stopped=nothing)
    walls = Walls(None)
    walls.sums(places, places, 1.0, ones[None])
    walls.beam_sums(places, (places, places, places), 1.0, 1.0, ones[None])
    walls.separate(0j, 1j)
    # The rows of a selection of cells are strided, which is another type to the compiler.
    for count, usual in product((ones, np.ones((len(ones), 2))[:, 0]), repeat=2):
        poisson_llr(count, usual, 1.0)
        ramp(count, 0.0, 1.0)
    walkers = Walkers(places, ones)
    TrafficPattern(walkers).match(walkers)


def exercise_filters() -> None:
    """Those for a true count, an outage, a slow clock, a changed site and a busy day, in one room."""
    room = OccupancyFilter(["room"])
    door = boundaries.SparseRows.of(csr_array([[1.0]]))
    sides = boundaries.Boundaries(room.zones, door, door, np.zeros(2), np.zeros(1, bool))
    log = boundaries.IncrementLog(new_table(boundaries.LoggedIncrement, 1), np.array([-1, 0]))
    room.start(0, 1.0, 1.0, np.ones(2))
    set_count(room.zones, 0, 0, 1.0, 0.0)
    shift_count(room.zones, 0, 1.0, 0.0)
    boundaries.net_after(sides, log, 0, 0)
    boundaries.add_outages(sides, np.ones(1, bool), 1)
    boundaries.cross(sides, 0, 1.0, 0.0, (0, 1), (0, 1))
    quantiles(np.ones((1, 1)), 0.5)


def exercise_flow_model() -> None:
    """One person leaves one room. A site's own network runs only once its sensors have covered a zone."""
    first = np.zeros(1, np.intp)
    outside = np.array([OUTSIDE])
    one = np.ones(1)
    no = np.zeros(1, bool)
    network = Network(
        zones=csr_array(one[None]),
        storage=np.array([np.inf]),
        links=FlowLinks(
            door=("",), inward=no, source=first, target=outside, capacity=one, capacity_error=one
        ),
        stages=Stages(region=first, destination=first, survival=exponential_stay(one), is_held=no),
        moves=Moves(
            stage=first, link=first, next_stage=outside, share=one, group=np.array([NONE]), is_loss=no
        ),
    )
    times = np.array([0, _DURATION])
    demand = Demand(stages=first[:0], times=times, arrived=np.zeros((0, len(times))), error=0 * times)
    FlowModel(network, Cohorts(stage=first, age=one, people=one), demand, _DURATION).run()
    reconcile(network.zones, one[None], one[None], ~no)
