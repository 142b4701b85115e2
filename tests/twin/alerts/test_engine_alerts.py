"""Capacity alerts through a whole engine, with figures worked out by hand."""

import pytest
from shapely import box
from support.sites import feature, level, write_site

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin import Acknowledge, Engine, MarkFalse, Mute, UnmarkFalse, load_site
from crowdtwin.twin.service.mqtt.home_assistant import HomeAssistant
from crowdtwin.twin.site.zone_facts import enclosing_zones


class Twin:
    """Its level sensors repeat their counts every 5 s."""

    def __init__(self, folder, zones):
        self.engine = Engine(load_site(write_site(folder, zones=zones)))
        self.seconds = 0
        self.counts = {}
        self.events = []

    @property
    def alerts(self):
        return self.engine.snapshot().alerts

    def advance(self, seconds):
        self.seconds += seconds
        events = self.engine.advance(self.seconds * SECOND)
        self.events += events
        return events

    def hold(self, seconds=5, **counts):
        """The events of so many seconds at these counts."""
        self.counts |= counts
        events = []
        for _ in range(seconds // 5):
            for zone, count in self.counts.items():
                self.engine.submit(level(self.seconds + 1, zone, count, source=zone))
            events += self.advance(5)
        return [event for event in events if event.kind == "capacity"]

    def act(self, action, **keys):
        self.engine.submit(action(received=self.seconds * SECOND, by="desk", **keys))
        return self.advance(0)

    def restart(self, after=0):
        self.engine = Engine(self.engine.site, self.engine.memory())
        self.advance(after)


def hall(folder, capacity=100):
    return Twin(folder, [{"id": "hall", "capacity": capacity}])


def building(folder, capacity):
    rooms = [{"id": room, "capacity": 25, "within": "storey"} for room in "ab"]
    wholes = [{"id": "storey", "capacity": 50, "within": "house"}, {"id": "house", "capacity": capacity}]
    return Twin(folder, [*rooms, *wholes])


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("answer", [Acknowledge, MarkFalse, Mute])
def test_an_answer_at_104_covers_110_but_not_154(tmp_path, answer, restarts):
    twin = hall(tmp_path)
    (opened,) = twin.hold(hall=104)
    twin.act(answer, alert=opened.id, **({"seconds": 3600} if answer is Mute else {}))
    if restarts:
        twin.restart(after=20)
    assert twin.hold(120, hall=110) == []
    (event,) = twin.hold(hall=154)
    assert (event.severity, event.people, event.acknowledged, event.muted) == ("critical", 154, False, False)
    assert twin.alerts == (event,)


@pytest.mark.parametrize("answer", [Acknowledge, MarkFalse, Mute])
def test_an_answer_to_one_sensors_alert_does_not_cover_the_next_to_fail(tmp_path, answer):
    twin = Twin(tmp_path, [{"id": "a"}, {"id": "b"}])
    twin.hold(300, a=5, b=5)
    del twin.counts["a"]
    twin.hold(600)
    (first,) = twin.alerts
    twin.act(answer, alert=first.id, **({"seconds": 3600, "kind": first.kind} if answer is Mute else {}))
    (second,) = twin.advance(600)
    assert (second.state, second.kind, second.acknowledged, second.muted) == ("open", "sensor", False, False)
    assert second.message != first.message


def test_a_rise_in_small_steps_is_measured_from_what_was_seen(tmp_path):
    twin = hall(tmp_path)
    twin.act(MarkFalse, alert=twin.hold(hall=104)[0].id)
    assert [event.people for count in range(105, 127) for event in twin.hold(hall=count)] == [125]


def test_a_lower_capacity_after_a_reload_is_worse(tmp_path):
    twin = hall(tmp_path)
    twin.act(MarkFalse, alert=twin.hold(hall=104)[0].id)
    twin.engine = Engine(hall(tmp_path, 60).engine.site, twin.engine.memory())
    assert [event.state for event in twin.hold()] == ["open"]


@pytest.mark.parametrize("answer", [Acknowledge, MarkFalse])
def test_answers_lapse_after_a_night_without_the_twin(tmp_path, answer):
    twin = hall(tmp_path)
    twin.act(answer, alert=twin.hold(hall=104)[0].id)
    twin.restart(after=8 * 3600)
    assert [(event.people, event.acknowledged) for event in twin.hold()] == [(104, False)]


def test_a_dismissal_ends_with_its_incident_even_if_no_input_comes(tmp_path):
    twin = hall(tmp_path)
    twin.act(MarkFalse, alert=twin.hold(hall=104)[0].id)
    twin.hold(hall=0)
    twin.advance(40)
    assert [event.state for event in twin.hold(hall=104)] == ["open"]


@pytest.mark.parametrize("answer", [Acknowledge, MarkFalse, Mute])
def test_an_answer_to_an_earlier_event_does_not_cover_a_worse_one(tmp_path, answer):
    twin = hall(tmp_path)
    (seen,) = twin.hold(hall=104)
    twin.hold(hall=154)
    twin.act(answer, alert=seen.id, seq=seen.seq, **({"seconds": 3600} if answer is Mute else {}))
    assert [(alert.acknowledged, alert.muted) for alert in twin.alerts] == [(False, False)]


def test_an_answer_that_crosses_a_mere_repeat_counts_and_only_once(tmp_path):
    twin = hall(tmp_path)
    seen, _ = twin.hold(70, hall=104)
    events = [event for _ in range(2) for event in twin.act(Acknowledge, alert=seen.id, seq=seen.seq)]
    assert [(event.acknowledged, len(event.notes)) for event in events] == [(True, 1)]


def test_marking_false_is_undone_also_after_a_restart(tmp_path):
    twin = hall(tmp_path)
    (opened,) = twin.hold(hall=104)
    twin.act(MarkFalse, alert=opened.id)
    twin.restart()
    twin.hold(hall=110)
    (event,) = twin.act(UnmarkFalse, alert=opened.id)
    assert (event.id, event.seq, event.state, event.people) == (opened.id, 2, "open", 110)
    assert (event.acknowledged, event.is_marked_false, twin.engine.snapshot().closed_alerts) == (
        False,
        False,
        (),
    )


@pytest.mark.parametrize("muted", [False, True])
def test_an_open_alert_states_the_present_count(tmp_path, muted):
    twin = hall(tmp_path, 150)
    twin.hold(hall=151)
    if muted:
        twin.act(Mute, seconds=900, zone="hall")
    for count in (153, 221, 138):
        twin.hold(hall=count)
        (alert,) = twin.alerts
        assert (alert.people, alert.message.split()[2]) == (count, str(count))
    assert alert.peak == 221


def test_a_count_that_hovers_sends_no_events_once_acknowledged(tmp_path):
    twin = hall(tmp_path)
    twin.act(Acknowledge, alert=twin.hold(hall=103)[0].id)
    assert [event for step in range(100) for event in twin.hold(hall=97 + step * 7 % 13)] == []


def test_the_close_states_the_worst_and_the_time_over(tmp_path):
    twin = hall(tmp_path, 25)
    twin.hold(300, hall=40)
    assert list(twin.engine.snapshot().seconds_over.values()) == [299]
    twin.restart()
    twin.hold(420, hall=80)
    close = twin.hold(60, hall=2)[-1]
    assert (close.state, close.severity, close.peak, close.seconds_over) == ("close", "critical", 80, 720)
    assert (
        close.message == "The count in hall was over its capacity of 25 for 12 min, with 80 people at most."
    )


@pytest.mark.parametrize("restarts", [False, True])
def test_an_alert_stays_open_and_says_so_while_its_count_is_unknown(tmp_path, restarts):
    twin = hall(tmp_path)
    opened = twin.hold(300, hall=120)[0]
    if restarts:
        twin.restart(after=86_400)
    twin.advance(3 * 86_400)
    (alert,) = (alert for alert in twin.alerts if alert.kind == "capacity")
    assert (alert.id, alert.severity, alert.people) == (opened.id, "critical", None)
    assert alert.message.startswith("The count in hall is unknown, and was last 120")
    assert [event.state for event in twin.hold(hall=10)] == ["close"]


def test_a_room_that_overfills_its_storey_and_building_is_one_alert(tmp_path):
    twin = building(tmp_path, 60)
    (event,) = twin.hold(a=80, b=10)
    assert (event.zone, event.whole_zones) == ("a", ("storey", "house"))
    assert "which takes storey and house over capacity too" in event.message
    states = HomeAssistant(twin.engine.site).states(twin.engine.snapshot())
    assert [topic.split("/")[-1] for topic, state in states.items() if b'"ON"' in state] == [
        "site",
        "a",
        "storey",
        "house",
    ]


def test_of_two_full_rooms_the_fuller_names_the_wholes(tmp_path):
    events = building(tmp_path, 60).hold(a=26, b=80)
    assert {event.zone: event.whole_zones for event in events} == {"a": (), "b": ("storey", "house")}


def test_a_building_that_is_over_for_its_own_reasons_alerts_too(tmp_path):
    assert {event.zone for event in building(tmp_path, 40).hold(a=30, b=20)} == {"a", "house"}


def test_a_dismissed_room_alerts_anew_when_it_takes_its_storey_over(tmp_path):
    twin = building(tmp_path, 500)
    twin.act(MarkFalse, alert=twin.hold(a=30, b=10)[0].id)
    assert [(event.zone, event.whole_zones) for event in twin.hold(b=24)] == [("a", ("storey",))]


def test_a_rooms_mute_does_not_hide_its_storey(tmp_path):
    twin = building(tmp_path, 500)
    twin.act(Mute, seconds=900, zone="a")
    assert twin.hold(a=30, b=10) == []
    assert [event.whole_zones for event in twin.hold(a=60)] == [("storey",)]


def test_a_drawn_zone_lies_in_the_smallest_round_it_on_its_storey(tmp_path):
    shapes = {"hall": box(0, 0, 9, 9), "stand": box(1, 1, 5, 5), "kiosk": box(2, 2, 3, 3)}
    features = [feature("floor", shapes["hall"], storey=storey) for storey in "01"]
    features += [feature("zone", shape, id=zone, storey="0") for zone, shape in shapes.items()]
    features += [feature("zone", box(1, 1, 4, 4), id="above", storey="1")]
    site = load_site(write_site(tmp_path, features, zones=[{"id": "hall", "within": "all"}, {"id": "all"}]))
    names = site.zone_ids
    assert {names[zone]: [names[at] for at in chain] for zone, chain in enclosing_zones(site).items()} == {
        "hall": ["all"],
        "stand": ["hall", "all"],
        "kiosk": ["stand", "hall", "all"],
    }


@pytest.mark.parametrize("answer", [Acknowledge, MarkFalse])
def test_an_answer_does_not_cover_a_second_rise(tmp_path, answer):
    twin = hall(tmp_path)
    (opened,) = twin.hold(hall=250)
    twin.act(answer, alert=opened.id)
    twin.hold(60, hall=102)
    (event,) = twin.hold(hall=290)
    assert (event.severity, event.people, event.acknowledged) == ("critical", 290, False)
