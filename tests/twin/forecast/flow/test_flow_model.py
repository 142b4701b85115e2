"""The flow model on small networks whose answers can be worked out by hand, and on drawn ones."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.sparse import csr_array

from crowdtwin.twin.forecast.flow.controls import Diversion, DoorControl, EntryControl, ExtraArrivals
from crowdtwin.twin.forecast.flow.ensemble import run_ensemble
from crowdtwin.twin.forecast.flow.model import FlowModel
from crowdtwin.twin.forecast.flow.network import (
    AGES,
    NONE,
    OUTSIDE,
    Cohorts,
    Demand,
    EntryFlow,
    FlowLinks,
    Moves,
    Network,
    Stages,
    exponential_stay,
)

INF = np.inf
OUT = OUTSIDE


def network(regions, stays, moves, *, held=(), storage=None, zones=None):
    """Each of `moves` is (stage, next stage, door, capacity, share, group), and has a link of its own."""
    stage, after, door, capacity, share, group = map(np.array, zip(*sorted(moves), strict=True))
    region, count = np.array(regions), max(regions) + 1
    return Network(
        zones=csr_array(np.eye(count) if zones is None else zones),
        storage=np.full(count, INF) if storage is None else np.array(storage, float),
        links=FlowLinks(
            door=tuple(door.tolist()),
            inward=after != OUT,
            source=region[stage],
            target=np.append(region, OUT)[after],
            capacity=capacity.astype(float),
            capacity_error=np.full(len(stage), 0.2),
        ),
        stages=Stages(
            region=region,
            destination=np.zeros(len(region), np.intp),
            survival=exponential_stay(np.array(stays, float)),
            is_held=np.isin(np.arange(len(region)), held),
        ),
        moves=Moves(
            stage=stage,
            link=np.arange(len(stage)),
            next_stage=after,
            share=share.astype(float),
            group=group,
            is_loss=np.zeros(len(stage), bool),
        ),
    )


def model(site, people=None, rates=None, *, age=0.0, entries=(), duration=600, step=5):
    people, rates = people or {}, rates or {}
    present = Cohorts(
        stage=np.array(list(people), np.intp),
        age=np.full(len(people), age),
        people=np.array(list(people.values()), float),
    )
    demand = Demand(
        stages=np.array(list(rates), np.intp),
        times=np.array([0.0, duration]),
        arrived=np.outer(list(rates.values()), [0.0, duration]),
        error=np.full(2, 0.2),
        entries=entries,
    )
    return FlowModel(site, present, demand, duration, step)


def counts(run, *seconds):
    return run.at(run.zones, seconds).T


def through(run, door):
    return run.passed[-1, run.network.links.by_door[door]].sum()


def room(stay=60, capacity=INF):
    return network([OUT, 0], [0, stay], [(0, 1, "in", INF, 1, NONE), (1, OUT, "out", capacity, 1, NONE)])


def two_exits(group=NONE):
    return network([0], [0], [(0, OUT, "narrow", 1, 0.25, group), (0, OUT, "wide", 3, 0.75, group)])


def station(storage=None):
    """Outside, a hall, and a platform on which people wait. The hall's street door is no use to them."""
    moves = [(0, 1, "street", INF, 1, NONE), (1, 2, "gates", 2, 1, NONE), (2, OUT, "train", INF, 1, NONE)]
    return network([OUT, 0, 1], [0, 0, 0], moves, held=[2], storage=storage)


def train(start, lateness=(0.0,)):
    return EntryFlow(
        entry=f"at {start}",
        start=start,
        lateness=np.array(lateness),
        offsets=np.array([0.0, 10.0]),
        stages=np.zeros(0, np.intp),
        people=np.zeros(0),
        people_error=0.0,
        arrived=np.zeros(2),
        releases=np.array([2]),
        hazard=np.array([0.0, 40.0]),
    )


@pytest.mark.parametrize("step", [2, 20, 300])
def test_a_room_settles_at_its_inflow_times_its_stay_whatever_the_step(step):
    run = model(room(), rates={0: 2}, duration=1200, step=step).run()
    assert counts(run, 1200).item() == pytest.approx(120, rel=0.02)


@pytest.mark.parametrize(("age", "left"), [(0, 100), (300, 0), (np.nan, 71)])
def test_who_leaves_depends_on_how_long_they_have_stayed(age, left):
    site = room()
    lasts = np.tile(AGES < 400, (2, 1)) * [[0.0], [1.0]]  # from 315 to 420 s
    site = replace(site, stages=replace(site.stages, survival=lasts))
    run = model(site, {1: 100}, age=age).run()
    assert counts(run, 120 if age == 300 else 105).item() == pytest.approx(left, abs=1.5)


def test_a_door_passes_its_capacity_and_the_rest_queue():
    run = model(room(0, capacity=1.5), {1: 300}).run()
    assert counts(run, 100, 200).tolist() == [pytest.approx([150, 0])]
    assert run.delay == pytest.approx(300 * 200 / 2, rel=0.03)


def test_people_take_the_door_that_is_left_and_are_cut_off_when_none_is():
    site = model(two_exits(), {0: 200})
    one = site.run([DoorControl(door="wide")])
    assert (counts(one, 100).item(), one.cut_off.max()) == (pytest.approx(100), 0)
    none = site.run([DoorControl(door="wide"), DoorControl(door="narrow", duration=300)])
    assert none.at(none.cut_off, [200, 400]).ravel().tolist() == [200, 0]
    assert counts(none, 300, 400).tolist() == [pytest.approx([200, 100])]


def test_people_leave_a_long_queue_only_for_a_door_that_stands_in():
    metered = [DoorControl(door="wide", rate=0.1)]
    assert through(model(two_exits(), {0: 200}).run(metered), "narrow") == pytest.approx(50)
    # The wide door works a minute longer than the narrow one: t + 0.1 (t + 60) = 200.
    assert through(model(two_exits(group=0), {0: 200}).run(metered), "narrow") == pytest.approx(176.4, abs=1)


def test_a_detour_that_nobody_uses_is_taken_when_the_usual_way_is_closed():
    moves = [(0, 1, "lobby", INF, 1, NONE), (0, OUT, "fire", INF, 0, NONE), (1, OUT, "main", INF, 1, NONE)]
    site = model(network([0, 1], [10, 10], moves), {0: 50})
    assert through(site.run(), "fire") == 0
    assert through(site.run([DoorControl(door="main")]), "fire") == pytest.approx(50)


def test_people_wait_for_their_train_however_late_it_is():
    site = model(station(), rates={0: 1}, entries=(train(200), train(500)))
    assert counts(site.run(), 200, 300)[1].tolist() == pytest.approx([195, 95], abs=6)
    assert counts(site.run([EntryControl(entry="at 200", delay=150)]), 300)[1].item() == pytest.approx(300)
    cancelled = site.run([EntryControl(entry="at 200", cancelled=True)])
    assert cancelled.zones[:, 1].max() == pytest.approx(500)
    assert (cancelled.delay, cancelled.cut_off.max()) == (0, 0)


def test_a_full_hall_backs_up_into_the_street():
    run = model(station(storage=[100, INF]), rates={0: 1}).run([DoorControl(door="gates", start=60)])
    assert run.zones[-1].tolist() == pytest.approx([100, 60])
    assert (run.outside[-1], run.cut_off[-1, 0]) == pytest.approx((440, 100))


def test_metering_holds_for_its_time_only_and_a_later_control_overrules_it():
    site = model(station(), rates={0: 1})
    meter = DoorControl(door="gates", direction="in", rate=0.25, start=100, duration=200)
    assert counts(site.run([meter]), 100, 300, 450)[0].tolist() == pytest.approx([0, 150, 0])
    lifted = DoorControl(door="gates", rate=INF, start=200)
    assert counts(site.run([meter, lifted]), 200, 275)[0].tolist() == pytest.approx([75, 0])
    assert site.run([replace(meter, direction="out")]).delay == 0


def test_arrivals_can_be_diverted_turned_away_or_added():
    moves = [(0, 2, "north", INF, 1, NONE), (1, 2, "south", INF, 1, NONE), (2, OUT, "out", INF, 1, NONE)]
    site = model(network([OUT, OUT, 0], [0, 0, 30], moves), rates={0: 1})
    assert through(site.run([Diversion(door="north", share=0.5, to="south", start=400)]), "south") == 100
    away = site.run([Diversion(door="north", share=0.25)])
    assert (away.turned_away, through(away, "north")) == pytest.approx((150, 450))
    assert through(site.run([ExtraArrivals(door="south", people=70, start=12)]), "south") == pytest.approx(70)


def test_another_desk_shortens_the_queue():
    site = model(
        network([0, 0], [0, 0], [(0, 1, "desk", 0.05, 1, NONE), (1, OUT, "out", INF, 1, NONE)]), {0: 40}
    )
    assert counts(site.run(), 200).item() == pytest.approx(30)
    assert counts(site.run([DoorControl.desks("desk", 3, service_time=20)]), 200).item() == pytest.approx(10)


def test_the_band_covers_a_late_train_and_the_peak_lies_between_the_horizons():
    late = model(station(), rates={0: 1}, entries=(train(200, lateness=(0, 0, 0, 120)),))
    forecast = run_ensemble(late, [100, 280])
    assert forecast.occupancy.value[1, 1] < 80 < 220 < forecast.occupancy.high[1, 1]
    assert forecast.peak.value[:, 1].tolist() == pytest.approx([100, 200])
    assert forecast.peak.chance_over(np.array([np.nan, 150]))[1, 1] > 0.8


@pytest.mark.parametrize("seed", range(25))
def test_people_are_conserved_on_drawn_networks_under_drawn_controls(seed):
    draw = np.random.default_rng(seed)
    places, stages = 5, 12
    regions = [OUT, *range(places), *draw.integers(places, size=stages - places - 1).tolist()]
    moves = []
    for stage in range(stages):
        onward = draw.choice([*range(1, stages), OUT][: stages - (stage == 0)], 3, replace=False)
        for after, share in zip(onward.tolist(), draw.dirichlet([0.5] * 3), strict=True):
            capacity = draw.choice([0.2, 1, INF])
            moves.append((stage, after, f"door {draw.integers(10)}", capacity, share, draw.integers(-1, 1)))
    zones = np.vstack([np.eye(places), draw.random((2, places)) < 0.6])
    stays = [0, *draw.choice([0, 3, 40, 900], stages - 1)]
    site = network(regions, stays, moves, held=[2], storage=draw.choice([60, INF], places), zones=zones)
    controls = [
        DoorControl(
            door=f"door {draw.integers(10)}",
            direction=draw.choice(["in", "out", "both"]),
            rate=draw.choice([0, 0, 0.1]),
            start=draw.uniform(0, 300),
            duration=draw.uniform(10, 600),
        )
        for _ in range(6)
    ]
    people = dict(enumerate(draw.integers(0, 30, stages - 1), 1))
    run = model(site, people, {0: 0.5}, entries=(train(200),), step=draw.choice([3, 30])).run(controls)

    assert run.zones == pytest.approx(run.zones[0] + (site.balance @ run.passed.T).T, abs=1e-6)
    left = run.passed[:, site.links.target == OUT].sum(axis=1)
    everyone = run.regions.sum(axis=1) + run.outside + left
    assert everyone == pytest.approx(sum(people.values()) + 0.5 * run.times)
    flows = np.diff(run.passed, axis=0)
    assert (flows >= 0).all()
    assert (flows <= site.links.capacity * run.times[1] + 1e-9).all()
    assert (run.cut_off <= run.regions + 1e-9).all()
