"""Makers' payloads go through the sensor stage of a real engine."""

from itertools import accumulate

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.live import ROOMS
from support.payloads import (
    crossline,
    encoded,
    example,
    frigate_event,
    totals_uplink,
    xovis_frame,
    xovis_interval,
)
from support.sites import hall, write_site

from crowdtwin.ingest.observations import DeviceReport
from crowdtwin.ingest.times import SECOND, microseconds
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.sensors.routing import route_payload, route_status
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.counts import Increments

T = 1_773_131_400  # s
SQUARE = [[0, 1000, 0, 0], [1000, 1000, 10, 0], [1000, 0, 10, 10], [0, 0, 0, 10]]  # 1 cm a pixel, from above
LORAWAN = {"format": "milesight-lorawan", "door": "main"}
XOVIS = {"format": "xovis", "doors": {"Door": "main"}}
FRIGATE = {"format": "frigate", "topic": "frigate/#", "zones": {"lobby": "annex"}}


def site_with(folder, *entries, features=None):
    sources = [{"id": f"s{number}", **entry} for number, entry in enumerate(entries)]
    return load_site(write_site(folder, features, mqtt={}, sources=sources, **({} if features else ROOMS)))


class Rig:
    def __init__(self, site):
        self.site, self.now = site, T
        self.observations, self.causes, self.alerts = [], [], []
        self._start(Engine(site))

    def send(self, seconds, body, source=0, **rest):
        """Returns what the estimators were given."""
        entries, now = [self.site.settings.sources[source]], microseconds(seconds)
        decoded = route_payload(entries, body, received=now, timezone=self.site.timezone, **rest)
        self.causes += [rejection.cause for rejection in decoded.rejections]
        self.wait_until(seconds)
        return self.feed(*decoded.observations)

    def feed(self, *reports):
        before = len(self.observations)
        for report in reports:
            self.engine.submit(report)
        self.wait_until(self.now)
        return tuple(self.observations[before:])

    def wait_until(self, seconds):
        self.now = seconds
        self.alerts += self.engine.advance(microseconds(seconds))

    def restart(self):
        self._start(Engine(self.site, self.engine.memory()))

    def count(self, zone="hall"):
        count = self.engine.snapshot().occupancy.value[self.site.zone_ids.index(zone)]
        return None if np.isnan(count) else round(count)

    @property
    def increments(self):
        return [one for rows in self.observations if isinstance(rows, Increments) for one in rows]

    @property
    def passed(self):
        """In and out, all told."""
        counts = [one.people for one in self.increments]
        return tuple(map(sum, zip(*counts, strict=True)))

    def _start(self, engine):
        def noting(method):
            def noted(argument):
                self.observations += (given := method(argument))
                return given

            return noted

        self.engine, stage = engine, engine.sensors
        stage.take, stage.tick = noting(stage.take), noting(stage.tick)
        stage.listeners.append(lambda _, outcome: self.causes.extend(one.cause for one in outcome.rejections))


@pytest.fixture(scope="module")
def counter_sites(tmp_path_factory):
    return {e["format"]: site_with(tmp_path_factory.mktemp("site"), e) for e in (LORAWAN, XOVIS)}


@given(
    st.lists(st.tuples(st.integers(0, 99), st.sampled_from([0, 1, 1, 2])), max_size=30), st.integers(0, 65535)
)
def test_totals_lose_nobody_to_loss_repeats_or_a_wrap(counter_sites, reports, first):
    rig = Rig(counter_sites["milesight-lorawan"])
    reports = [(0, 1), *reports[:8], (0, 1)]
    totals = accumulate(people for people, _ in reports)
    for number, (total, (_, copies)) in enumerate(zip(totals, reports, strict=True)):
        for copy in range(copies):
            rig.send(T + 600 * number + 9 * copy, totals_uplink((first + total) % 2**16, 7, T + 600 * number))
    assert rig.passed == (sum(people for people, _ in reports), 0)


@given(
    st.lists(st.tuples(st.integers(0, 50), st.integers(1, 3)), min_size=1, max_size=12),
    st.sampled_from([0, 30, -3600, 3600, 86_400, 100 - T]),
)
def test_intervals_count_once_however_wrong_the_clock(counter_sites, reports, skew):
    rig = Rig(counter_sites["xovis"])
    for number, (people, copies) in enumerate(reports):
        end = T + 60 * number
        for copy in range(copies):
            rig.send(end + 1 + 15 * copy, xovis_interval(end - 60 + skew, end + skew, people, 0))
    assert rig.passed == (sum(people for people, _ in reports), 0)
    if len(reports) >= 3:
        assert rig.increments[-1].end / SECOND == pytest.approx(end, abs=31)


def test_a_backlog_keeps_its_own_times(tmp_path):
    rig = Rig(site_with(tmp_path, XOVIS))
    ends = range(T, T + 6 * 3600, 600)
    for number, end in enumerate(ends):
        rig.send(end + 1 if number < 4 else T + 6 * 3600 + number, xovis_interval(end - 600, end, 2, 1))
    assert [one.end // SECOND for one in rig.increments] == list(ends)
    assert rig.count() == len(ends)


def test_catching_up_after_six_hours_raises_no_crowd_alert(tmp_path):
    rig = Rig(site_with(tmp_path, LORAWAN))
    for step in [*range(12), *range(48, 52)]:
        rig.send(T + 617 * step, totals_uplink(1000 + 40 * step, 990 + 39 * step, T + 617 * step))
    assert rig.passed == (40 * 51, 39 * 51)
    assert {event.kind for event in rig.alerts} == {"sensor"}


def test_a_stopped_clock_gives_way_to_the_time_of_arrival(tmp_path):
    rig = Rig(site_with(tmp_path, XOVIS))
    for number, people in enumerate([3, 4, 4, 4]):
        rig.send(T + 60 * number, xovis_interval(T - 60, T, people, 0))
    assert rig.count() == 15


def test_one_wild_time_does_not_shift_the_next(tmp_path):
    rig = Rig(site_with(tmp_path, XOVIS))
    for now, end in ((T, T), (T + 60, T + 10**9), (T + 120, T + 120)):
        rig.send(now, xovis_interval(end - 60, end, 1, 0))
    assert [one.end // SECOND for one in rig.increments] == [T, T + 60, T + 120]


def test_a_door_of_two_one_way_lines_through_a_reset_and_a_restart(tmp_path):
    rig = Rig(site_with(tmp_path, {"format": "axis", "doors": {1: "main", 2: "main"}, "invert": [2]}))
    for number, (scenario, total) in enumerate([(1, 200), (2, 190), (1, 205), (2, 191), (1, 1), (1, 2)]):
        rig.send(T + number // 2, crossline(scenario, total, T + number / 2 - 0.5))
    assert (rig.passed, rig.count()) == ((7, 1), 6)
    rig.restart()
    rig.send(T + 90, crossline(2, 2, T + 90))
    rig.send(T + 91, crossline(1, 9, T + 91))
    assert (rig.passed, rig.count()) == ((14, 3), 11)


def test_two_sensors_over_one_door_add_up_even_when_they_agree(tmp_path):
    rig = Rig(site_with(tmp_path, XOVIS, XOVIS))
    for end in (T, T + 60):
        for source in (1, 0, 1):
            rig.send(end + 1, xovis_interval(end - 60, end, 5, 1), source)
    assert rig.count() == 16


def test_mending_a_backwards_door_invents_nobody(tmp_path):
    rig = Rig(site_with(tmp_path, LORAWAN))
    rig.send(T, totals_uplink(100, 900))
    rig.site = site_with(tmp_path, LORAWAN | {"invert": True})
    rig.restart()
    rig.send(T + 600, totals_uplink(101, 908))
    assert rig.count() == 7


def test_people_who_are_reported_in_two_streams_count_once(tmp_path):
    rig = Rig(site_with(tmp_path, XOVIS))
    for end in range(T + 60, T + 300, 60):
        rig.send(end - 30, xovis_frame(end - 30, [(end, "PERSON", 0, 0)], [(end, "LINE_CROSS_FORWARD")]))
        rig.send(end, xovis_interval(end - 60, end, 1, 0))
    assert rig.count() == 4
    for hour in range(1, 5):  # the intervals have been switched off
        now = T + 3600 * hour
        rig.send(now, xovis_frame(now, [(hour, "PERSON", 0, 0)], [(hour, "LINE_CROSS_FORWARD")]))
    assert rig.passed == (8, 0)


def test_two_devices_on_one_source_are_not_mixed(tmp_path):
    rig = Rig(site_with(tmp_path, LORAWAN))
    for number, (device, total) in enumerate([("aa", 10), ("bb", 300), ("aa", 12)]):
        rig.send(T + number, totals_uplink(total, 0, device=device))
    assert "both 'aa' and 'bb'" in rig.causes[0]
    for now, total in ((T + 7200, 305), (T + 7800, 306)):  # the first has been replaced
        rig.send(now, totals_uplink(total, 0, device="bb"))
    assert rig.passed == (3, 0)


def test_a_line_without_a_door_is_rejected_each_time(tmp_path):
    rig = Rig(site_with(tmp_path, XOVIS))
    for end in (T, T + 60):
        rig.send(end, xovis_interval(end - 60, end, 1, 0, line="Side"))
    assert rig.causes == ["line 'Side' is not used: to count it, name its door under `doors`"] * 2


def test_silence_is_normal_for_as_long_as_the_site_file_says(tmp_path):
    rig = Rig(site_with(tmp_path, {"format": "axis", "door": "main", "silence": 7200}))
    rig.send(T, crossline(1, 10, T))
    rig.send(T + 5, crossline(1, 13, T + 5))
    rig.wait_until(T + 600)
    rig.restart()
    for is_up in (False, True):
        now = microseconds(T + 605)
        rig.feed(DeviceReport(source="s0", time=now, received=now, link_is_up=is_up))
    rig.wait_until(T + 7200)
    assert (rig.count(), rig.alerts) == (3, [])
    rig.wait_until(T + 7800)
    assert (rig.count(), [event.kind for event in rig.alerts]) == (None, ["sensor"])


def test_a_level_stands_while_frigate_is_online_and_not_after(tmp_path):
    rig = Rig(site_with(tmp_path, FRIGATE))
    rig.send(T, b"online", topic="frigate/available", retained=True)
    rig.send(T + 1, b"4", topic="frigate/lobby/person")
    rig.wait_until(T + 7200)
    assert (rig.count("annex"), rig.alerts) == (4, [])
    rig.send(T + 7210, b"offline", topic="frigate/available")
    rig.send(T + 7220, b"online", topic="frigate/available")
    rig.wait_until(T + 7800)
    assert rig.count("annex") is None


@pytest.mark.parametrize(
    ("status", "count"), [(b"online", 3), (b'{"state": "online"}', 3), (b"offline", None)]
)
def test_a_retained_level_counts_only_if_its_device_is_online(tmp_path, status, count):
    entry = {"format": "generic", "topic": "a/n", "status": "a/up", "paths": {"count": "@"}, "zone": "annex"}
    rig = Rig(site_with(tmp_path, entry))
    assert rig.send(T, b"3", retained=True) == ()
    rig.feed(*route_status(rig.site.settings.sources, status, received=microseconds(T + 0.1)))
    rig.wait_until(T + 60)
    assert rig.count("annex") == count


def test_retained_counts_are_refused(tmp_path):
    rig = Rig(site_with(tmp_path, XOVIS))
    assert rig.send(T, xovis_interval(T - 60, T, 5, 0), retained=True) == ()
    assert "retained" in rig.causes[0]


def test_a_zone_is_the_sum_of_its_areas_once_all_are_known(tmp_path):
    rig = Rig(site_with(tmp_path, FRIGATE | {"zones": {"north": "annex", "south": "annex"}}))
    assert rig.send(T, b"4", topic="frigate/north/person") == ()
    rig.send(T + 1, b"2", topic="frigate/south/person")
    assert rig.count("annex") == 6
    assert rig.send(T + 7200, b"3", topic="frigate/south/person") == ()


@pytest.mark.parametrize(
    ("place", "expected"),
    [({}, (2, 1)), ({"x": 10, "y": 5, "turn": 90}, (9, 7)), ({"x": 10, "turn": 90, "mirror": True}, (11, 2))],
)
def test_metres_are_mirrored_turned_and_moved(tmp_path, place, expected):
    rig = Rig(site_with(tmp_path, {"format": "xovis", "place": place}, features=hall()))
    (frame,) = rig.send(T, xovis_frame(T, [(1, "PERSON", 2, 1)]))
    assert (frame.x[0], frame.y[0]) == pytest.approx(expected)


def test_boxes_stand_on_the_floor_and_the_unclassed_wait_for_a_class(tmp_path):
    entry = {"format": "axis", "ground_points": SQUARE, "image": [1000, 1000]}
    rig = Rig(site_with(tmp_path, entry, features=hall()))
    (frame,) = rig.send(T + 1, example("axis/scene_frame_v1.json"))
    assert (frame.x.tolist(), frame.y.tolist()) == (pytest.approx([4.45]), pytest.approx([3.1]))
    box = {"left": 0.4, "top": 0.3, "right": 0.5, "bottom": 0.7}
    detections = [{"object_track_id": name, "bounding_box": box} for name in (frame.ids[0], "other")]
    (later,) = rig.send(T + 2, encoded({"channel_id": 1, "timestamp": T + 2, "detections": detections}))
    assert later.ids.tolist() == frame.ids.tolist()


@pytest.mark.parametrize("ending", ["deleted", "moves", "never heard of"])
def test_someone_marked_idle_stays_though_no_longer_listed(tmp_path, ending):
    entry = {"format": "onvif", "ground_points": SQUARE, "image": [1000, 1000]}
    rig = Rig(site_with(tmp_path, entry, features=hall()))
    box = '<Shape><BoundingBox left="-0.1" top="0.4" right="0.1" bottom="0"/></Shape>'
    person = f'<Object ObjectId="7"><Appearance>{box}<Class><Type>Human</Type></Class></Appearance></Object>'

    def places(second, content=""):
        frame = f'<Frame UtcTime="{T + second}">{content}</Frame>'
        body = f"<MetadataStream><VideoAnalytics>{frame}</VideoAnalytics></MetadataStream>"
        (seen,) = rig.send(T + second, body.encode())
        return np.column_stack([seen.x, seen.y]).round(3).tolist()

    assert places(0, person) == [[5, 5]]
    assert places(1, '<Object ObjectId="7"><Behaviour><Idle/></Behaviour></Object>') == [[5, 5]]
    assert [places(second) for second in range(2, 20)] == [[[5, 5]]] * 18
    assert rig.count("left") == 1
    if ending == "deleted":
        assert places(20, '<ObjectTree><Delete ObjectId="7"/></ObjectTree>') == []
    elif ending == "moves":
        assert places(20, person) == [[5, 5]]
    assert places(3700 if ending == "never heard of" else 21) == []
    assert rig.causes == []


def test_old_tracks_are_dropped_but_a_slow_clock_is_followed(tmp_path):
    rig = Rig(site_with(tmp_path, {"format": "xovis", "place": {}}, features=hall()))
    for step in range(10):
        rig.send(T + step / 2, xovis_frame(T - 3000 + step / 2, [(1, "PERSON", 2, 1)]))
    assert [one.time / SECOND - T for one in rig.observations] == [2, 2.5, 3, 3.5, 4, 4.5]
    assert "over 30 s old" in rig.causes[0]


@pytest.mark.parametrize(("keys", "is_silent"), [({}, True), ({"silence": 3600}, False)])
def test_a_sensor_that_leaves_out_empty_frames_is_not_at_fault(tmp_path, keys, is_silent):
    rig = Rig(site_with(tmp_path, {"format": "xovis", "place": {}} | keys, features=hall()))
    for step in range(20):
        walker = (1, "PERSON" if step < 15 else "GROUP", 4 - step / 4, 5)
        rig.send(T + 1.3 + step / 5, xovis_frame(T + step / 5, [walker]))
    rig.wait_until(T + 30)
    snapshot = rig.engine.snapshot()
    assert (snapshot.faults, snapshot.sources[0].silent) == ((), is_silent)


def test_frigates_sparse_events_become_steady_tracks(tmp_path):
    rig = Rig(site_with(tmp_path, {"format": "frigate", "ground_points": SQUARE}, features=hall()))
    for step in range(8):  # three walk abreast at 1 m/s, and stop
        for name in range(3):
            rig.send(T + step, frigate_event(T + step, str(name), 100 + 100 * step, 400 + 100 * name))
        rig.wait_until(T + step + 0.5)
    assert np.diff([frame.x[0] for frame in rig.observations[2:]]) == pytest.approx(0.5, abs=0.01)
    rig.wait_until(T + 40)
    assert (len(rig.engine.snapshot().people.x), rig.alerts) == (3, [])
    rig.send(T + 40, frigate_event(T + 40, "0", 800, 400, "end"))
    rig.wait_until(T + 45)
    assert rig.observations[-1].ids.tolist() == ["1", "2"]
    rig.wait_until(T + 120)  # their end was lost
    assert rig.observations[-1].time < microseconds(T + 100)
