"""Sensors fail, rest and come back in front of a real engine."""

import numpy as np
import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import box
from support.counters import DAY, HOUR, MINUTE, MONDAY
from support.live import ROOMS
from support.payloads import encoded, totals_uplink
from support.sites import door_count, feature, frame, hall, level, write_site

from crowdtwin.ingest.times import SECOND, microseconds
from crowdtwin.twin.alerts.actions import MarkFalse
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.sensors.discovery import Discovery
from crowdtwin.twin.sensors.health.count_sensor import UNNAMED
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.sensors.routing import route_payload
from crowdtwin.twin.sensors.stage import SensorStage
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.situation import ExpectSensors

T = MONDAY + 12 * HOUR
TWO_DOORS = {"zones": [{"id": "hall"}], "doors": [{"id": door, "into": "hall"} for door in ("main", "side")]}


class Twin:
    """An engine that is driven in seconds."""

    def __init__(self, folder, features=None, **keys):
        self.folder, self.events = folder, []
        self.site = load_site(write_site(folder, features, **keys))
        self.engine = Engine(self.site)

    def wait(self, until):
        self.events += self.engine.advance(microseconds(until))

    def feed(self, *inputs):
        for item in inputs:
            self.engine.submit(item)
        self.wait(inputs[-1].received / SECOND)

    def send(self, seconds, body, topic=""):
        now, entries = microseconds(seconds), self.site.settings.sources
        decoded = route_payload(entries, body, received=now, timezone=self.site.timezone, topic=topic)
        for item in (*decoded.observations, *decoded.rejections):
            self.engine.submit(item)
        self.wait(seconds)

    def restart(self, seconds):
        self.engine.memory().save(self.folder / "memory.npz")
        self.engine = Engine(self.site, Memory.load(self.folder / "memory.npz"))
        self.wait(seconds)

    def count(self, zone="hall"):
        count = self.engine.occupancy().value[self.site.zone_ids.index(zone)]
        return None if np.isnan(count) else round(count)

    @property
    def alerts(self):
        return {alert.id: alert.message for alert in self.engine.snapshot().alerts if alert.kind == "sensor"}

    @property
    def sources(self):
        return {source.id: source for source in self.engine.snapshot().sources}


@pytest.fixture
def watched(tmp_path):
    return Twin(tmp_path, [*hall(), feature("coverage", box(0, 0, 30, 20))])


def walkers(seconds, *, time=None, **rest):
    x = 2 + np.arange(5) + (seconds - T) % 40 / 2
    return frame(seconds if time is None else time, list("abcde"), x, [3, 6, 9, 12, 15], **rest)


def film(start, end, **rest):
    return [walkers(T + step / 2, **rest) for step in range(2 * start, 2 * end)]


def test_a_dead_camera_is_still_dead_after_a_restart_under_the_same_alert(watched):
    watched.feed(*film(0, 5))
    watched.wait(T + 20)
    before = watched.alerts
    watched.restart(T + 60)
    watched.wait(T + 600)
    assert len(before) == 1
    assert (watched.alerts, watched.sources["camera"].silent) == (before, True)
    watched.feed(*film(601, 604))
    assert (watched.alerts, watched.sources["camera"].is_reporting) == ({}, True)


@pytest.mark.parametrize("comes_back", [True, False])
def test_a_camera_has_time_to_reconnect_after_a_restart(watched, comes_back):
    watched.feed(*film(0, 5))
    watched.restart(T + 1000)
    watched.wait(T + 1020)
    assert (watched.alerts, watched.sources["camera"].is_reporting) == ({}, False)
    if comes_back:
        watched.feed(*film(1021, 1040))
    watched.wait(T + 1040)
    assert len(watched.alerts) == (not comes_back)


@pytest.mark.parametrize(("every", "is_timed"), [(5, True), (30, True), (5, False), (30, False)])
def test_frames_in_batches_raise_no_alert_until_they_stop(watched, every, is_timed):
    for end in range(every, 5 * every, every):
        stamp = None if is_timed else T + end
        watched.feed(*film(end - every, end, received=T + end, time=stamp))
    assert [event for event in watched.events if event.kind == "sensor"] == []
    watched.wait(T + 9 * every)
    assert len(watched.alerts) == 1


def test_an_outage_does_not_lengthen_the_timeout(watched):
    watched.feed(*film(0, 5), *film(60, 62))
    watched.wait(T + 65)
    assert len(watched.alerts) == 1


def test_a_frozen_camera_is_still_frozen_after_a_restart(watched):
    watched.feed(*film(0, 5), *(walkers(T + 4.5, time=T + step) for step in range(5, 20)))
    watched.restart(T + 30)
    watched.feed(*(walkers(T + 4.5, time=T + step) for step in range(31, 90)))
    assert ["repeats one frame" in message for message in watched.alerts.values()] == [True]


def test_counters_that_were_heard_a_minute_ago_are_known_after_a_restart(tmp_path):
    twin = Twin(tmp_path, **ROOMS)
    twin.feed(door_count(T, "main", 7, 0), level(T, "annex", 3))
    twin.restart(T + MINUTE)
    heard = {name: (one.last_heard, one.is_reporting) for name, one in twin.sources.items()}
    assert heard == dict.fromkeys(("counter", "levels"), (microseconds(T), True))
    assert (twin.count(), twin.count("annex")) == (7, 3)


@pytest.mark.parametrize(("messages", "people"), [(5, 1), (5, 2), (12, 3), (60, 1)])
def test_a_gate_that_reports_on_change_is_not_taken_for_periodic(tmp_path, messages, people):
    twin = Twin(tmp_path, **ROOMS)
    twin.feed(*(door_count(T + 5 * number, "main", people, 0) for number in range(messages)))
    twin.wait(T + HOUR)
    source = twin.sources["counter"]
    assert (twin.count(), twin.alerts, source.quiet, source.silent) == (messages * people, {}, True, False)


def test_each_counter_of_a_door_has_its_own_alert(tmp_path):
    twin = Twin(tmp_path, **ROOMS)
    for minute in range(30):
        alive = ["left", "right"] if minute < 10 else ["right"]
        twin.feed(*(door_count(T + minute * MINUTE, "main", 0, 0, source=name) for name in alive))
    (first,) = twin.alerts.values()
    assert "main (left)" in first
    twin.wait(T + HOUR)
    assert len(twin.alerts) == 2
    assert not any(source.is_reporting or source.quiet for source in twin.sources.values())


def test_a_source_that_follows_another_on_a_door_replaces_it(tmp_path):
    twin = Twin(tmp_path, **ROOMS)
    for minute in range(40):
        twin.feed(door_count(T + minute * MINUTE, "main", 0, 0, source="old" if minute < 10 else "new"))
    assert twin.events == []


def test_a_rejected_payload_is_no_sign_of_life(tmp_path):
    entry = {"id": "gate", "format": "milesight-lorawan", "door": "main", "silence": 600}
    twin = Twin(tmp_path, sources=[entry], **ROOMS)
    twin.send(T, totals_uplink(10, 0, T))
    for minute in range(1, 12):
        twin.send(T + minute * MINUTE, encoded({"battery": minute}))
    assert (len(twin.alerts), twin.sources["gate"].last_heard) == (1, microseconds(T))


def test_what_the_site_file_lists_and_never_connects_is_reported(tmp_path):
    gates = [{"id": "gate", "format": "milesight-lorawan", "door": "main"}]
    twin = Twin(tmp_path, sources=gates, cameras=[{"id": "lobby", "device": 0}, {"id": "film"}], **ROOMS)
    twin.feed(ExpectSensors(received=microseconds(T)))
    assert {name: one.last_heard for name, one in twin.sources.items()} == {"gate": None, "lobby": None}
    twin.wait(T + 2 * MINUTE)
    assert [message.split()[:3] for message in twin.alerts.values()] == [["lobby", "has", "never"]]
    twin.restart(T + 3 * MINUTE)
    twin.wait(T + 20 * MINUTE)
    assert len(twin.alerts) == 2
    twin.send(T + 21 * MINUTE, totals_uplink(10, 0))
    assert len(twin.alerts) == 1


def test_a_source_that_connects_but_never_counts_is_missed_too(tmp_path):
    entry = {"id": "nvr", "format": "frigate", "zones": {"lobby": "annex"}, "silence": 600}
    twin = Twin(tmp_path, sources=[entry], **ROOMS)
    twin.send(T, b"ON", "frigate/cam/detect/state")
    twin.wait(T + 599)
    assert twin.alerts == {}
    twin.wait(T + 601)
    assert (len(twin.alerts), twin.sources["nvr"].silent) == (1, True)


def test_a_gate_of_format_1_keeps_its_silence(tmp_path):
    """Format 1 made up a report a minute for such a gate, and kept no source's name."""
    old = Twin(tmp_path, **ROOMS)
    old.feed(*(door_count(T + minute * MINUTE, "main", 0, 0, source=UNNAMED) for minute in range(5)))
    entry = {"id": "gate", "format": "axis", "door": "main", "silence": DAY}
    twin = Twin(tmp_path, sources=[entry], **ROOMS)
    twin.engine = Engine(twin.site, old.engine.memory())
    twin.wait(T + 5 * MINUTE)
    twin.wait(T + 20 * HOUR)
    assert (twin.count(), twin.alerts, twin.sources["gate"].is_reporting) == (0, {}, True)
    twin.wait(T + 25 * HOUR)
    assert len(twin.alerts) == 1


@pytest.fixture
def frigate(tmp_path):
    """The entry that `discover` drafts. Camera `cam` counts 5, and its zone `lobby` 2."""
    said = {"available": b"online", "cam/status/detect": b"online", "cam/person": b"5", "lobby/person": b"2"}
    discovery = Discovery()
    for topic, body in said.items():
        discovery.update(f"frigate/{topic}", body)
    lines = discovery.site_lines().replace("cam: ZONE", "cam: hall").replace("lobby: ZONE", "lobby: annex")
    twin = Twin(tmp_path, mqtt={}, **ROOMS, **yaml.safe_load(lines))
    for topic, body in said.items():
        twin.send(T, body, f"frigate/{topic}")
    twin.wait(T + 3 * HOUR)
    assert (twin.count(), twin.count("annex"), twin.alerts) == (5, 2, {})
    return twin


@pytest.mark.parametrize(
    ("topic", "off", "on"),
    [
        ("available", b"offline", b"online"),
        ("available", b"stopped", b"online"),
        ("cam/status/detect", b"offline", b"online"),
        ("cam/status/detect", b"disabled", b"online"),
        ("cam/detect/state", b"OFF", b"ON"),
        ("cam/enabled/state", b"OFF", b"ON"),
    ],
)
def test_frigate_is_unknown_from_when_it_stops_until_it_next_counts(frigate, topic, off, on):
    now = T + 4 * HOUR
    frigate.send(now, off, f"frigate/{topic}")
    assert (frigate.count(), frigate.count("annex"), len(frigate.alerts)) == (None, None, 2)
    opened = set(frigate.alerts)
    frigate.send(now + 10, b"0", "frigate/cam/person")  # its objects have ended
    frigate.restart(now + 20)
    frigate.wait(now + HOUR)
    assert (frigate.count(), set(frigate.alerts)) == (None, opened)
    for back, word in ((topic, on), ("available", b"online")):
        frigate.send(now + HOUR, word, f"frigate/{back}")
    assert (frigate.count(), frigate.count("annex"), set(frigate.alerts)) == (None, None, opened)
    frigate.send(now + HOUR + 60, b"1", "frigate/lobby/person")
    frigate.wait(now + 5 * HOUR)
    assert (frigate.count(), frigate.count("annex"), len(frigate.alerts)) == (None, 1, 1)


def test_another_of_frigates_cameras_stops_nothing_once_the_zones_camera_is_known(frigate):
    car = {"id": "1", "camera": "cam", "label": "car", "frame_time": T, "box": [0, 0, 1, 1]}
    event = encoded({"type": "new", "after": car | {"entered_zones": ["lobby"]}})
    frigate.send(T + 4 * HOUR, event, "frigate/events")
    frigate.send(T + 4 * HOUR, b"OFF", "frigate/yard/detect/state")
    assert (frigate.count(), frigate.count("annex"), frigate.alerts) == (5, 2, {})


def test_frigates_counts_outlast_a_restart_only_for_minutes(frigate):
    frigate.restart(T + 3 * HOUR + 5)
    frigate.send(T + 3 * HOUR + 6, b"online", "frigate/available")
    assert (frigate.count(), frigate.alerts) == (5, {})
    frigate.wait(T + 3 * HOUR + 6 * MINUTE)
    assert (frigate.count(), len(frigate.alerts)) == (None, 2)


def first_fault(site, seed, *, share, dies):
    """Hours from 11:00 on day 5 until a fault. People come in groups to two doors, but not on day 4."""
    random, health, slot = np.random.default_rng(seed), HealthMonitor(site, {}), 10 * MINUTE
    health.resume(microseconds(MONDAY))
    stage = SensorStage(site, {}, health)
    eleven = MONDAY + 5 * DAY + 11 * HOUR
    for time in range(MONDAY + slot, MONDAY + 6 * DAY, slot):
        is_open = 8 * HOUR < time % DAY <= 18 * HOUR and (time - MONDAY) // DAY != 4
        groups = random.poisson(6 * is_open * np.array([[share] * 2, [1 - share] * 2]))
        people = groups + random.poisson(0.6 * groups)
        people[0] *= not (dies and time > eleven)
        now = microseconds(time)
        doors = zip(("main", "side"), people.tolist(), strict=True)
        stage.take([door_count(time, door, *counted, source=door) for door, counted in doors])
        health.check_counters(now, slot * SECOND, np.full((2, 2), np.nan), np.ones(4, bool), is_normal=True)
        if health.faults:
            return (
                health.faults[0].sensor,
                (time - eleven) / HOUR,
                health.doors.failed_since[0] / SECOND - eleven,
            )
    return None


@pytest.fixture(scope="module")
def two_doors(tmp_path_factory):
    return load_site(write_site(tmp_path_factory.mktemp("doors"), **TWO_DOORS))


@settings(max_examples=8, derandomize=True, deadline=None)
@given(seed=st.integers(0, 2**16), share=st.floats(0.5, 0.85))
def test_a_main_door_that_sticks_at_zero_is_found_soon_and_a_working_one_never(two_doors, seed, share):
    assert first_fault(two_doors, seed, share=share, dies=False) is None
    sensor, hours, since = first_fault(two_doors, seed, share=share, dies=True)
    assert (sensor, 0 < hours <= 2, -HOUR < since <= 0) == ("main", True, True)


def test_gates_that_all_rest_on_a_holiday_are_no_fault_but_a_dead_one_is(tmp_path):
    twin = Twin(tmp_path, **TWO_DOORS)
    for day in [day for day in range(25) if day % 7 < 5 and day != 23]:
        assert twin.alerts == {}
        for number in range(60):
            door, people = ("main", "side")[number % 2], (1, 0) if number < 30 else (0, 1)
            if (day, door) != (24, "main"):
                time = MONDAY + day * DAY + 8 * HOUR + 500 * number
                twin.feed(*(door_count(time + step, door, *people) for step in (0, 7)))
    assert [event.message.split()[3] for event in twin.events if event.kind == "sensor"] == ["main"]


def test_dismissing_one_fault_of_a_sensor_does_not_cover_its_next(tmp_path):
    twin = Twin(tmp_path, **ROOMS)
    twin.feed(*(door_count(T + n * MINUTE, "main", n % 3, 0) for n in range(30)))
    twin.feed(door_count(T + 30 * MINUTE, "main", 65_535, 0))
    (garbled,) = twin.alerts
    twin.feed(MarkFalse(received=microseconds(T + 31 * MINUTE), alert=garbled))
    assert twin.alerts == {}
    twin.wait(T + 6 * HOUR)
    assert ["has been silent" in message for message in twin.alerts.values()] == [True]


@pytest.mark.parametrize(("reports", "alerts"), [(1, 1), (30, 0)])
def test_a_dead_counter_beside_a_live_one_is_replaced_only_by_a_source_that_stays(tmp_path, reports, alerts):
    twin = Twin(tmp_path, **ROOMS)
    for minute in range(90):
        sources = ["left"] + ["right"] * (minute < 30) + ["new"] * (60 <= minute < 60 + reports)
        twin.feed(*(door_count(T + minute * MINUTE, "main", 0, 0, source=name) for name in sources))
    assert ["(right)" in message for message in twin.alerts.values()] == [True] * alerts


def test_a_listed_area_that_never_reports_is_a_fault(tmp_path):
    entry = {"id": "nvr", "format": "frigate", "zones": {"cam": "hall", "loby": "annex"}}
    twin = Twin(tmp_path, sources=[entry], **ROOMS)
    for minute in range(20):
        assert minute > 15 or twin.alerts == {}
        twin.send(T + minute * MINUTE, b"5", "frigate/cam/person")
    assert ["annex has never reported" in message for message in twin.alerts.values()] == [True]
    twin.send(T + 20 * MINUTE, b"1", "frigate/loby/person")
    assert twin.alerts == {}


@pytest.mark.parametrize("payloads", [[b"many"] * 3, [b"2000000"]])
def test_a_level_does_not_stand_on_its_status_while_its_payloads_are_rejected(frigate, payloads):
    for payload in payloads:
        assert frigate.count("annex") == 2
        frigate.send(T + 3 * HOUR, payload, "frigate/lobby/person")
    frigate.wait(T + 3 * HOUR + 1)
    assert frigate.count("annex") is None
    assert any("annex was out of touch or unreadable" in message for message in frigate.alerts.values())
    frigate.send(T + 4 * HOUR, b"4", "frigate/lobby/person")
    assert frigate.count("annex") == 4
