from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapely import box
from support.sites import feature, hall, write_site

from crowdtwin.detectors.findings import Finding, Kind, Severity
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.alerts.actions import Acknowledge, MarkFalse, Mute, RaiseTestAlert
from crowdtwin.twin.alerts.manager import AlertManager
from crowdtwin.twin.site.reader import load_site


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    features = [*hall(), feature("zone", box(4, 4, 6, 6), id="kiosk")]
    return load_site(write_site(tmp_path_factory.mktemp("site"), features))


@pytest.fixture(scope="module")
def stall(site):
    place = tuple(map(float, site.space.plane.from_plan(5, 5, 0)))
    return Finding(
        key="a", kind=Kind.STALL, severity=Severity.WARNING, message="Stall {place}.", place=place, people=10
    )


@pytest.fixture(scope="module")
def crush(stall):
    return replace(stall, kind=Kind.CRUSH, severity=Severity.CRITICAL)


@pytest.fixture
def manager(site):
    return AlertManager(site, {})


def states(events):
    return [event.state for event in events]


def test_one_incident_is_one_alert_placed_in_its_smallest_zone(manager, stall):
    views = [[stall], [replace(stall, people=11)], [replace(stall, kind=Kind.GATHERING)], []]
    events = [event for now, found in enumerate(views) for event in manager.review(now * 20 * SECOND, found)]
    assert [(event.seq, event.state) for event in events] == [(0, "open"), (1, "update"), (2, "close")]
    assert len({event.id for event in events}) == 1
    assert (events[0].x, events[0].y, events[0].zone, events[0].message) == (5, 5, "kiosk", "Stall in kiosk.")


def test_a_critical_alert_repeats_until_it_is_acknowledged(manager, crush):
    (opened,) = manager.review(0, [crush])
    assert manager.next_due == 60 * SECOND
    assert states(manager.review(60 * SECOND, [crush])) == ["update"]
    (answered,) = manager.act(70 * SECOND, Acknowledge(received=70 * SECOND, by="desk", alert=opened.id))
    assert [(note.action, note.by, note.time) for note in answered.notes] == [
        ("acknowledged", "desk", 70 * SECOND)
    ]
    assert manager.review(600 * SECOND, [crush]) == []


def test_an_acknowledged_warning_that_turns_critical_needs_a_new_answer(manager, stall, crush):
    (opened,) = manager.review(0, [stall])
    manager.act(1, Acknowledge(received=1, alert=opened.id))
    assert not manager.review(2, [crush])[0].acknowledged


def test_an_alert_marked_false_stays_closed_unless_it_becomes_a_crush(manager, stall, crush):
    (opened,) = manager.review(0, [stall])
    assert states(manager.act(1, MarkFalse(received=1, alert=opened.id))) == ["close"]
    assert manager.review(2, [stall]) == []
    (reopened,) = manager.review(3, [crush])
    assert (reopened.state, reopened.id != opened.id) == ("open", True)


def test_a_stall_marked_false_alerts_anew_as_another_kind_or_a_larger_crowd(manager, stall):
    views = [replace(stall, people=17), replace(stall, people=18), replace(stall, kind=Kind.DISPERSAL)]
    (opened,) = manager.review(0, [stall])
    manager.act(0, MarkFalse(received=0, alert=opened.id))
    assert manager.review(1, views[:1]) == []
    for view in views[1:]:  # at one moment, which must not give two alerts one id
        (event,) = manager.review(1, [view])
        assert (event.state, event.acknowledged) == ("open", False)
        manager.act(1, MarkFalse(received=1, alert=event.id))
    assert len(manager.recently_closed) == 3


def test_a_critical_crush_cannot_be_dismissed(manager, crush):
    (opened,) = manager.review(0, [crush])
    assert states(manager.act(1, MarkFalse(received=1, alert=opened.id))) == ["update"]
    assert manager.open[0].acknowledged


def test_a_closed_alert_can_still_be_marked_false(manager, stall):
    (opened,), (closed,) = manager.review(0, [stall]), manager.review(1, [])
    (marked,) = manager.act(2, MarkFalse(received=2, by="desk", alert=opened.id))
    assert (marked.state, marked.seq, marked.notes[0].action) == ("close", closed.seq + 1, "marked_false")


@pytest.mark.parametrize(
    ("scope", "hidden"),
    [
        ({"zone": "left"}, True),
        ({"kind": Kind.STALL}, True),
        ({}, True),
        ({"zone": "right"}, False),
        ({"zone": "left", "kind": Kind.SURGE}, False),
    ],
)
def test_a_mute_holds_back_its_zone_or_kind_for_a_time(manager, stall, scope, hidden):
    manager.act(0, Mute(received=0, seconds=100, **scope))
    assert states(manager.review(SECOND, [stall])) == ([] if hidden else ["open"])
    assert states(manager.review(100 * SECOND, [stall])) == (["open"] if hidden else [])


def test_no_mute_hides_a_critical_crush(manager, crush):
    manager.act(0, Mute(received=0, seconds=1000, kind=Kind.CRUSH))
    assert states(manager.review(1, [crush]) + manager.review(61 * SECOND, [crush])) == ["open", "update"]


def test_a_test_alert_is_labelled_passes_any_mute_and_closes_by_itself(manager):
    manager.act(0, Mute(received=0, seconds=1000))
    (opened,) = manager.act(0, RaiseTestAlert(received=0, by="installer"))
    assert opened.test
    assert opened.message.startswith("TEST")
    assert manager.review(SECOND, []) == []
    assert states(manager.review(manager.next_due, [])) == ["close"]


@pytest.mark.parametrize("goes_on", [True, False])
def test_an_open_alert_outlives_a_restart(site, manager, stall, goes_on):
    (opened,) = manager.review(0, [stall])
    later = AlertManager(site, manager.state_dict(0))
    assert later.review(500 * SECOND, []) == []
    events = later.review(510 * SECOND, [stall] * goes_on) + later.review(600 * SECOND, [stall] * goes_on)
    assert [(event.id, event.state) for event in events] == ([] if goes_on else [(opened.id, "close")])


@given(
    st.lists(
        st.tuples(
            st.integers(1, 90),
            st.sets(st.sampled_from("abc")),
            st.booleans(),
            st.sampled_from([None, Acknowledge, MarkFalse]),
        )
    )
)
def test_every_alert_opens_once_counts_its_events_and_closes(site, stall, crush, steps):
    manager, now, events = AlertManager(site, {}), 0, []
    for seconds, keys, critical, action in [*steps, (1, set(), False, None)]:
        now += seconds * SECOND
        events += manager.review(
            now, [replace(crush if critical else stall, key=key) for key in sorted(keys)]
        )
        if action and manager.open:
            events += manager.act(now, action(received=now, alert=manager.open[0].id))
    for alert in {event.id for event in events}:
        own = [event for event in events if event.id == alert]
        assert [event.seq for event in own] == list(range(len(own)))
        assert states(own) == ["open", *["update"] * (len(own) - 2), "close"]


def test_what_was_marked_false_stays_closed_after_a_restart(site, manager, stall):
    (opened,) = manager.review(0, [stall])
    manager.act(SECOND, MarkFalse(received=SECOND, alert=opened.id))
    later = AlertManager(site, manager.state_dict(SECOND))
    views = {500: [], 510: [stall], 600: [stall], 610: []}
    assert [event for time, found in views.items() for event in later.review(time * SECOND, found)] == []
    assert states(later.review(620 * SECOND, [stall])) == ["open"]
