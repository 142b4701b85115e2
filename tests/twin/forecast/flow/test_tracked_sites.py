"""Forecasts and what-ifs of a tracked halt, through the engine."""

import pickle
from copy import deepcopy
from dataclasses import replace
from datetime import UTC

import numpy as np
import pytest
from shapely import box
from support.halts import ALIGHTING, BOARDING_RATE, GATE_FLOW, HEADWAY, LATENESS, frames, halt, watched_halt
from support.sites import feature, hall, write_site

from crowdtwin.ingest.times import SECOND, TimeForm
from crowdtwin.sim.doors import Passage
from crowdtwin.twin import Engine, Memory, Mode, Schedule, SetDoor, SetMode
from crowdtwin.twin.forecast.blending import CANDIDATES, RHYTHMS
from crowdtwin.twin.forecast.flow.tracked.inflow import Inflow
from crowdtwin.twin.forecast.flow.tracked.regions import LinkKind, Regions
from crowdtwin.twin.forecast.what_if import Surge, WhatIf
from crowdtwin.twin.scenarios.station import SITE_FILE
from crowdtwin.twin.site.reader import load_site

NOW = 5 * HEADWAY + 90  # s: a minute before the sixth train is due
HALL, PLATFORM, ALL = range(3)


@pytest.fixture(scope="module")
def engine(tmp_path_factory):
    return watched_halt(tmp_path_factory.mktemp("halt"), NOW, zones=[{"id": "platform", "capacity": 65}])


def what_if(engine, horizons, **edits):
    return engine.what_if_job(WhatIf(**edits), horizons).changed.run()


def test_the_platform_fills_until_the_train_comes_and_then_empties(engine):
    forecast = engine.forecast_job([60, 120, 210]).run()
    full = forecast.start[PLATFORM] + 60 * BOARDING_RATE
    assert forecast.occupancy.value[:, PLATFORM] == pytest.approx([full, 35 * BOARDING_RATE, full], abs=5)
    assert forecast.flows["train"].value[1, 0] == pytest.approx(ALIGHTING, abs=2)


def test_the_peak_and_the_chance_of_passing_capacity_cover_the_time_between_horizons(engine):
    forecast = engine.forecast_job([45, 120]).run()
    assert (forecast.occupancy.value[:, PLATFORM] < 50).all()
    assert forecast.peak.value[1, PLATFORM] == pytest.approx(HEADWAY * BOARDING_RATE + ALIGHTING - 5, abs=10)
    (row,) = forecast.capacity_rows(TimeForm())
    assert row.chance > 0.8
    assert row.seconds == pytest.approx(60 + LATENESS + 3, abs=5)


def test_by_default_it_forecasts_a_quarter_of_an_hour_and_simulates_a_minute(engine):
    forecast = engine.forecast_job().run()
    known = np.isfinite(forecast.by_layer).all(axis=2)
    assert np.array(forecast.horizons)[known[0]].max() == 60
    assert 900 in np.array(forecast.horizons)[known[1]]


def test_the_gate_s_capacity_is_learned_from_its_queue(engine):
    links = engine.forecast_job([60]).flow.network.links
    assert links.capacity[links.ways("gate")[1]].item() == pytest.approx(GATE_FLOW, rel=0.15)


def test_people_with_no_way_out_stay_and_are_named_and_do_not_take_the_train(engine):
    forecast = what_if(engine, [135, 285], doors={"gate": Passage.CLOSED, "entry": Passage.IN_ONLY})
    assert forecast.cut_off[:, PLATFORM] == pytest.approx([ALIGHTING, 2 * ALIGHTING], rel=0.12)
    usual = what_if(engine, [135, 285])
    more = (forecast.occupancy.value - usual.occupancy.value)[:, PLATFORM]
    assert more == pytest.approx([ALIGHTING, 2 * ALIGHTING], rel=0.12)
    assert not usual.cut_off.any()


def test_people_pile_up_before_closed_gates(engine):
    forecast = what_if(engine, [200], doors={"gate": Passage.CLOSED, "entry": Passage.CLOSED})
    gained = forecast.occupancy.value[0, HALL] - forecast.start[HALL]
    assert gained == pytest.approx(200 * BOARDING_RATE, rel=0.1)


def test_closing_the_street_brings_nobody_more_by_train(engine):
    flows = what_if(engine, [120], doors={"street": Passage.CLOSED}).flows
    assert flows["street"].value.tolist() == [[0, 0]]
    assert flows["train"].value[0, 0] == pytest.approx(ALIGHTING, abs=2)


def test_a_surge_at_the_train_s_door_takes_nobody_away(engine):
    flows = what_if(engine, [50], surges=(Surge(door="train", people=40, seconds=20),)).flows
    assert flows["train"].value[0] == pytest.approx([40, 0], abs=1)


def test_a_cancelled_train_leaves_its_passengers_waiting(engine):
    job = engine.forecast_job([120])
    kept = [entry for entry in job.flow.entries if entry[1].entry != "train-6"]
    forecast = replace(job, flow=replace(job.flow, entries=kept)).run()
    gained = forecast.occupancy.value[0, PLATFORM] - forecast.start[PLATFORM]
    assert gained == pytest.approx(120 * BOARDING_RATE, rel=0.1)


def test_a_job_gives_the_same_forecast_on_another_worker(engine):
    job = engine.forecast_job([120, 600])
    sent = pickle.loads(pickle.dumps(job))
    np.testing.assert_array_equal(sent.run().occupancy.high, job.run().occupancy.high)


def test_what_was_learned_outlasts_a_restart(engine, tmp_path):
    engine.memory().save(tmp_path / "memory.npz")
    restored = Engine(engine.site, Memory.load(tmp_path / "memory.npz"))
    before, after = (one.memory().section("flow") for one in (engine, restored))
    assert before["turns.ended"].sum() > 500
    for key, array in before.items():
        np.testing.assert_array_equal(after[key], array, key)


def test_people_keep_their_destination_through_a_blind_spot(tmp_path):
    views = [feature("coverage", box(0, 0, 5, 12)), feature("coverage", box(10, 0, 30, 12))]
    plan = [*halt(), *views, feature("zone", box(5, 0, 10, 12), id="unseen")]
    engine = watched_halt(tmp_path, 3 * HEADWAY + 90, plan, blind=(5, 10))
    closed = what_if(engine, [200], doors={"gate": Passage.CLOSED, "entry": Passage.CLOSED})
    gained = closed.occupancy.value[0, HALL] - closed.start[HALL]
    assert gained == pytest.approx(200 * BOARDING_RATE, rel=0.15)
    assert what_if(engine, [200], doors={"street": Passage.OUT_ONLY}).flows["entry"].value[0, 0] < 8


def test_the_station_s_regions_are_its_zones_and_its_stairs():
    regions = Regions(load_site(SITE_FILE).space)
    assert regions.zones.sum(axis=1).tolist() == [1] * 6
    assert regions.is_stairs.sum() == 3
    inner = {
        door for door, kind in zip(regions.door, regions.kind, strict=True) if kind == LinkKind.INNER_DOOR
    }
    assert inner == {"cafe-door", "gates-in", "gates-out"}


@pytest.mark.parametrize("seed", range(3))
def test_every_what_if_conserves_people_and_a_whole_is_the_sum_of_its_parts(tmp_path, seed):
    draw = np.random.default_rng(seed)
    cut, (left, right) = draw.uniform(2, 13), np.sort(draw.uniform(1, 29, 2))
    more = [
        feature("zone", box(0, 0, cut, 12), id="front"),
        feature("zone", box(cut, 0, 15, 12), id="back"),
        feature("zone", box(left, 0, right + 1, draw.uniform(3, 12)), id="overlapping"),
    ]
    engine = watched_halt(tmp_path, int(draw.uniform(20, 3 * HEADWAY)), halt() + more)
    for _ in range(5):
        doors = {door: draw.choice(list(Passage)) for door in ("street", "train", "entry", "gate")}
        doors = {door: Passage(state) for door, state in doors.items() if draw.random() < 0.5}
        surge = Surge(door=draw.choice(["street", "train"]), people=int(draw.integers(1, 80)))
        edits = {"doors": doors, "surges": (surge,) * draw.integers(2), "evacuate": draw.random() < 0.2}
        forecast = what_if(engine, draw.uniform(2, 120, 3), **edits)
        count = forecast.occupancy.value
        net = {door: flow.value[:, 0] - flow.value[:, 1] for door, flow in forecast.flows.items()}
        gained = count - forecast.start
        assert gained[:, HALL] == pytest.approx(net["street"] - net["entry"] - net["gate"], abs=0.01)
        assert gained[:, PLATFORM] == pytest.approx(net["train"] + net["entry"] + net["gate"], abs=0.01)
        assert count[:, ALL] == pytest.approx(count[:, HALL] + count[:, PLATFORM], abs=0.01)
        assert count[:, HALL] == pytest.approx(count[:, 3] + count[:, 4], abs=0.01)
        assert not (forecast.peak.value < np.maximum(count, forecast.start) - 1e-6).any()
        for door, state in doors.items():
            assert not forecast.flows[door].value[:, [not state.lets_in, not state.lets_out]].any()


def with_a_record_for_the_rhythms(job):
    """The job, after a hundred forecasts in which the rhythms alone were right and all bands too wide."""
    shape = job.corrections.blend_samples.shape
    errors = 1000 * (1 - CANDIDATES[:, RHYTHMS, None]) * np.ones_like(job.corrections.blend_errors)
    record = {
        "blend_errors": errors,
        "blend_samples": np.full(shape, 100.0),
        "band_scale": np.full(shape, 0.5),
    }
    return replace(job, corrections=replace(job.corrections, **record))


def told(engine, *actions):
    other = deepcopy(engine)
    for action in actions:
        other.submit(action)
    other.advance(other.now + 1)
    return other


@pytest.mark.parametrize("cancelled", [(6, 7), range(6, 13)])
def test_past_skill_does_not_hide_cancelled_trains(engine, cancelled):
    cancel = Schedule(received=engine.now, cancel=tuple(f"train-{n}" for n in cancelled))
    forecast = with_a_record_for_the_rhythms(told(engine, cancel).forecast_job([300])).run()
    gained = forecast.occupancy.value[0, PLATFORM] - forecast.start[PLATFORM]
    assert gained == pytest.approx(300 * BOARDING_RATE, rel=0.1)
    assert forecast.warning_chance[0, PLATFORM] > 0.95


@pytest.fixture(scope="module")
def corridor(tmp_path_factory):
    """One person every two seconds has walked from west to east for ten minutes."""
    engine = Engine(load_site(write_site(tmp_path_factory.mktemp("corridor"), hall())))
    people = [(np.array([start, start + 24]), np.array([0.2 + 9j, 29.8 + 9j])) for start in range(1, 600, 2)]
    for one in frames(people, 0, 600):
        engine.submit(one)
        engine.advance(one.time)
    return engine


@pytest.mark.parametrize(
    "action",
    [SetDoor(received=0, door="west", state=Passage.OUT_ONLY), SetMode(received=0, mode=Mode.CLOSED)],
)
def test_past_skill_neither_hides_a_door_or_a_mode_nor_narrows_its_band(corridor, action):
    job = told(corridor, replace(action, received=corridor.now)).forecast_job([120])
    plain, practised = job.run().occupancy, with_a_record_for_the_rhythms(job).run().occupancy
    np.testing.assert_array_equal([practised.value, practised.high], [plain.value, plain.high])


def test_the_band_is_wider_where_people_come_in_bunches_and_the_further_ahead(corridor):
    inflow = Inflow(1, UTC, {}, np.zeros(0, int))
    for second in range(2, 1800, 2):
        inflow.add(second * SECOND, 2.0, np.array([60.0 * (second % 120 == 30)]), np.array([True]))
    *_, dispersion = inflow.forecast(1800 * SECOND, 600)
    assert dispersion == pytest.approx(60, rel=0.1)  # 60 and 0 in turn: 60² / 2 over a mean of 30
    demand = corridor.forecast_job([3600]).flow.demand
    assert demand.error[-1] > 1.4 * np.interp(60, demand.times, demand.error)
    job = corridor.forecast_job([300])
    steady = job.run().occupancy
    bunched = replace(job, flow=replace(job.flow, dispersion=36.0)).run().occupancy
    assert bunched.high - bunched.value == pytest.approx(1.28 * 3 * np.sqrt(steady.value), rel=0.15)
