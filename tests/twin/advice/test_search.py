"""The search, on a halt whose answers can be worked out by hand.

One person a second comes from the street, through the hall and the gate, onto a platform that holds 100
now. A train takes them all in five minutes, and others follow every two. Unchecked, the peak is 400.
"""

import re
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.sparse import csr_array
from support.sites import write_site

from crowdtwin import ScheduleEntry, SiteError, Situation, load_site
from crowdtwin.ingest.times import HOUR, MINUTE
from crowdtwin.twin.advice import wording
from crowdtwin.twin.advice.job import AdviceJob
from crowdtwin.twin.forecast.flow.controls import DoorControl
from crowdtwin.twin.forecast.flow.measures import measure_controls, queues_outside
from crowdtwin.twin.forecast.flow.network import (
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
from crowdtwin.twin.forecast.layer_forecast import LayerForecast
from crowdtwin.twin.site.zone_facts import ZoneFacts
from crowdtwin.twin.state.advice import Advice, TakenAdvice
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.measures import Intervention, lifted, with_measures

NOW = 8 * HOUR + 20 * MINUTE
HALL, PLATFORM = range(2)
DOORS = [
    {"id": "street", "into": "hall"},
    {"id": "gate", "into": "platform", "from": "hall"},
    {"id": "exit", "into": "hall", "from": "platform"},
    {"id": "train", "into": "platform", "escape": False},
]


def source(rate=1.0, first_train=300, controls=()):
    network = Network(
        zones=csr_array(np.eye(2)),
        storage=np.full(2, np.inf),
        links=FlowLinks(
            door=("street", "gate", "train", "exit", "street"),
            inward=np.array([True, True, False, True, False]),
            source=np.array([OUTSIDE, HALL, PLATFORM, PLATFORM, HALL]),
            target=np.array([HALL, PLATFORM, OUTSIDE, HALL, OUTSIDE]),
            capacity=np.array([3, 2, np.inf, 2, 3]),
            capacity_error=np.zeros(5),
        ),
        stages=Stages(
            region=np.array([OUTSIDE, HALL, PLATFORM]),
            destination=np.zeros(3, np.intp),
            survival=exponential_stay(np.zeros(3)),
            is_held=np.array([False, False, True]),
        ),
        moves=Moves(
            stage=np.arange(3),
            link=np.arange(3),
            next_stage=np.array([1, 2, OUTSIDE]),
            share=np.ones(3),
            group=np.full(3, NONE),
            is_loss=np.zeros(3, bool),
        ),
    )
    trains = tuple(
        EntryFlow(
            entry=f"train-{start}",
            start=start,
            lateness=np.zeros(1),
            offsets=np.array([0.0, 5.0]),
            stages=np.zeros(0, np.intp),
            people=np.zeros(0),
            people_error=0.0,
            arrived=np.zeros(2),
            releases=np.array([2]),
            hazard=np.array([0.0, 20.0]),
        )
        for start in range(first_train, 900, 120)
    )
    times = np.array([0.0, 900.0])
    return SimpleNamespace(
        network=network,
        present=Cohorts(stage=np.array([2]), age=np.zeros(1), people=np.array([100.0])),
        demand=Demand(
            stages=np.array([0]), times=times, arrived=rate * times[None], error=np.zeros(2), entries=trains
        ),
        controls=controls,
        modelled_zones=np.ones(2, bool),
    )


def site_with(folder, hall=200, **keys):
    zones = [{"id": "hall", "capacity": hall}, {"id": "platform", "capacity": 300}]
    return load_site(write_site(folder, zones=zones, doors=DOORS, **keys))


def advise(site, flow=None, *, earlier=None, now=NOW, measures=(), agents=None):
    job = AdviceJob(
        time=now,
        site=site,
        facts=ZoneFacts.of(site),
        situation=Situation(measures=measures),
        earlier={"platform": earlier},
        tracked=flow or source(controls=tuple(measure_controls(measures, now, {}))),
        counted=None,
        counts=np.array([0.0, 100.0]),
        agents=agents,
    )
    return job.run().zones["platform"]


def places(option):
    return [one.at for one in option.measures]


def test_an_option_is_worded_with_its_time_and_its_effects(tmp_path):
    (option,) = advise(site_with(tmp_path, levers=[{"kind": "meter", "at": "gate", "rates": [20]}])).options
    # 40 a minute are held back for the three minutes before the train: 120 people, in the hall.
    assert option.text.startswith(
        "Meter gate to 20 a minute from 08:22 for 3 minutes: platform peak 280, not 400; "
        "hall reaches 120 of 200; mean delay "
    )
    # The queue grows for 180 s and clears in 120 s, and 300 people pass meanwhile: 120 x 300 / 2 / 300.
    assert option.delay == pytest.approx(60, abs=4)
    assert option.is_enough


def test_advice_uses_display_names(tmp_path):
    zones = [{"id": zone, "capacity": 300, "display_name": zone.upper()} for zone in ("hall", "platform")]
    doors = [door | {"display_name": f"the {door['id']}"} for door in DOORS]
    levers = [{"kind": "hold", "at": "gate"}]
    (option,) = advise(load_site(write_site(tmp_path, zones=zones, doors=doors, levers=levers))).options
    assert re.match("Hold the gate .*: PLATFORM peak .*; HALL reaches", option.text)


def test_without_a_list_the_doors_that_lead_in_are_the_levers(tmp_path):
    options = advise(site_with(tmp_path)).options
    assert sorted(map(places, options)) == [["gate"], ["street"]]
    assert all(one.is_enough and one.peak <= 300 for one in options)


def test_the_danger_is_never_moved_to_another_zone(tmp_path):
    options = advise(site_with(tmp_path, hall=70)).options
    assert options
    assert all("wait outside" in one.text for one in options)  # at the gate alone, 100 or more would wait
    assert all(int(count) <= 70 for one in options for count in re.findall(r"hall reaches (\d+)", one.text))


def test_two_levers_are_combined_when_neither_is_enough(tmp_path):
    levers = [{"kind": "hold", "at": "gate"}, {"kind": "meter", "at": "street", "rates": [45]}]
    option, *_ = advise(site_with(tmp_path, hall=110, levers=levers)).options
    assert sorted(places(option)) == ["gate", "street"]
    assert option.is_enough


@pytest.mark.parametrize(
    "keys",
    [
        {"levers": []},
        {"never": [{"at": "street"}], "hall": 10},
        {"levers": [{"kind": "hold", "at": "gate", "setup": 600}]},
    ],
)
def test_it_says_when_nothing_helps(tmp_path, keys):
    advice = advise(site_with(tmp_path, **keys))
    assert (advice.message, advice.options) == (wording.NOTHING_HELPS, ())


@pytest.mark.parametrize("at", [["gate", "exit"], "street"])
def test_a_way_out_is_never_blocked(tmp_path, at):
    levers = [{"kind": "hold", "at": at, "direction": "both"}]
    assert advise(site_with(tmp_path, levers=levers)).message == wording.NOTHING_HELPS


def test_where_nobody_leaves_a_door_is_held_for_as_far_as_the_twin_looks(tmp_path):
    flow = source(first_train=900)
    flow.demand = replace(
        flow.demand, times=np.array([0, 300, 900]), arrived=np.array([[0, 300, 300]]), error=np.zeros(3)
    )
    (option,) = advise(site_with(tmp_path, levers=[{"kind": "hold", "at": "street"}]), flow).options
    assert option.text.startswith("Hold street from 08:23 for at least ")
    assert option.peak == 280


def test_an_overload_that_cannot_be_helped_does_not_hide_a_later_one(tmp_path):
    """The platform is over 300 until a train in 30 s. The next comes seven minutes after that."""
    flow = source(first_train=30)
    flow.present = replace(flow.present, people=np.array([320.0]))
    first, *_, last = flow.demand.entries
    flow.demand = replace(
        flow.demand, entries=(first, *(replace(last, start=at) for at in (450, 570, 690, 810)))
    )
    (option,) = advise(site_with(tmp_path, levers=[{"kind": "meter", "at": "street"}]), flow).options
    assert option.peak <= 300
    assert option.peak_without == pytest.approx(420, abs=8)


def test_arrivals_can_be_turned_away(tmp_path):
    (option,) = advise(site_with(tmp_path, levers=[{"kind": "divert", "at": "street"}])).options
    assert option.text.startswith("Turn away ")
    assert option.peak + 120 == option.peak_without
    assert "120 are turned away" in option.text


def test_a_closed_door_is_opened_if_that_helps(tmp_path):
    site = site_with(tmp_path, levers=[{"kind": "open", "at": "train"}])
    flow = source(first_train=120, controls=(DoorControl(door="train"),))
    (option,) = advise(site, flow).options
    assert option.text.startswith("Open train ")
    assert option.text.endswith("no added delay.")


def test_nothing_is_advised_when_the_train_comes_in_time(tmp_path):
    advice = advise(site_with(tmp_path), source(first_train=120))
    assert (advice.message, advice.options) == (wording.NOT_NEEDED, ())


def test_advice_stands_while_it_still_works_and_changes_when_it_does_not(tmp_path):
    site = site_with(tmp_path)
    first = Advice(time=NOW, options=advise(site).options)
    for rate in (0.9, 0.97, 1.02):
        again = advise(site, source(rate), earlier=first).options
        assert [one.id for one in again] == [one.id for one in first.options]
    stronger, *_ = advise(site, source(1.4), earlier=first).options
    assert stronger.id != first.options[0].id
    assert stronger.is_enough


def test_it_says_when_a_measure_can_be_lifted(tmp_path):
    site = site_with(tmp_path)
    meter = Intervention(kind="meter", at="gate", per_minute=35).during(NOW, NOW + 8 * MINUTE)
    advice = advise(site, earlier=taking(site, meter), measures=(meter,))
    assert (advice.options, advice.lift_at) == ((), NOW + 5 * MINUTE)  # with the train


def taking(site, *measures):
    option = replace(advise(site).options[0], measures=measures)
    taken = TakenAdvice(option=option, by="", time=NOW, peak=100, lift_at=measures[-1].end, text="")
    return Advice(time=NOW, taken=taken)


@pytest.mark.parametrize("rate", [2, 55])
def test_a_measure_that_is_far_too_strong_or_too_weak_is_changed(tmp_path, rate):
    site = site_with(tmp_path, hall=150, levers=[{"kind": "meter", "at": "gate", "rates": [2, 35, 55]}])
    meter = Intervention(kind="meter", at="gate", per_minute=rate).during(NOW, NOW + 5 * MINUTE)
    (option,) = advise(site, earlier=taking(site, meter), measures=(meter,)).options
    assert option.text.startswith("In place of the measure at gate, meter gate to ")
    assert (option.lifts, option.is_enough) == (("gate",), True)
    assert option.peak >= 260  # no more are held back than need be


def test_a_change_that_can_wait_is_not_offered_yet(tmp_path):
    site = site_with(tmp_path, hall=400, levers=[{"kind": "meter", "at": "gate"}])
    meter = Intervention(kind="meter", at="gate", per_minute=55).during(NOW, NOW + 5 * MINUTE)
    assert advise(site, earlier=taking(site, meter), measures=(meter,)).options == ()


def test_a_lever_is_kept_up_no_longer_than_it_may_be(tmp_path):
    (option,) = advise(site_with(tmp_path, levers=[{"kind": "hold", "at": "gate", "longest": 60}])).options
    assert [(one.end - one.start) / MINUTE for one in option.measures] == [1]
    assert (option.peak, option.is_enough) == (340, False)
    assert "but still over 300" in option.text


def test_a_door_is_made_one_way_if_everyone_keeps_a_way_out(tmp_path):
    (option,) = advise(
        site_with(tmp_path, levers=[{"kind": "one_way", "at": "gate", "direction": "out"}])
    ).options
    assert option.text.startswith(
        "Make gate one-way out from 08:23 for 2 minutes: platform peak 280, not 400"
    )
    inwards = [{"kind": "one_way", "at": ["gate", "exit"], "direction": "out"}]
    assert advise(site_with(tmp_path, levers=inwards)).message == wording.NOTHING_HELPS


def test_an_option_that_the_agents_find_harmful_is_dropped(tmp_path):
    def agents(measures, threads):
        counts = np.array([[250.0 if any(one.at == "gate" for one in measures) else 0, 200]])
        return LayerForecast(occupancy=Figures(counts, counts, counts, np.ones((1, 2), np.int8)))

    levers = [{"kind": "meter", "at": door, "rates": [20]} for door in ("gate", "street")]
    (option,) = advise(site_with(tmp_path, levers=levers), agents=agents).options
    assert (places(option), option.checked) == (["street"], True)


def test_those_held_outside_are_counted_until_they_have_come_in():
    meter = Intervention(kind="meter", at="street", per_minute=30).during(0, 2 * MINUTE)
    hold = Intervention(kind="hold", at="street").during(MINUTE, 3 * MINUTE)
    measures = with_measures([meter], [hold], MINUTE)
    assert [
        one.people for one in queues_outside(Situation(measures=measures), 2 * MINUTE, {"street": 1.0})
    ] == [30 + 60]
    after = Situation(measures=lifted(measures, "street", 2 * MINUTE))
    assert not list(queues_outside(after, 3 * MINUTE, {"street": 1.0}))
    event = ScheduleEntry(id="match", door="street", start=MINUTE, end=5 * MINUTE, people=400)
    (queue,) = queues_outside(Situation(measures=measures, schedule=(event,)), 2 * MINUTE, {"street": 1.0})
    assert queue.people == 30 + 60 + 100


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"levers": [{"kind": "meter", "at": "gat"}]}, "no door 'gat': did you mean 'gate'"),
        ({"levers": [{"kind": "hold", "at": "gate", "rates": [5]}]}, "belongs to a lever of the kind meter"),
        ({"levers": [{"kind": "divert", "at": "gate"}]}, "no outer door 'gate'"),
        ({"levers": [{"kind": "desks", "at": "gate", "desks": 2}]}, "no service point 'gate'"),
        ({"levers": [{"kind": "hold", "at": "gate", "setup": -1}]}, "setup is -1"),
        ({"levers": [{"kind": "hold", "at": "gate"}], "never": [{"at": "gate"}]}, "`never` forbids"),
        ({"never": [{"at": "nowhere"}]}, "no door or service point 'nowhere'"),
    ],
)
def test_a_faulty_lever_is_refused_with_its_cause(tmp_path, keys, cause):
    with pytest.raises(SiteError, match=cause):
        site_with(tmp_path, **keys)
