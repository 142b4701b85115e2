"""The system's clock is wrong, or is set."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.clocks import SystemClock
from support.live import ROOMS, client_for, counts
from support.servers import eventually
from support.sites import write_site

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.service.runtime import clock
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.site.reader import load_site

START, HOUR, DAY = 1_800_000_000, 3600, 86_400


def readings(errors, stopped=None):
    """The twin's lead over the true time in s, and whether it asks for a restart, once a second."""
    system = {"true": START, "error": errors[0]}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(clock, "system_time", lambda: (system["true"] + system["error"]) * SECOND)
        patch.setattr(clock, "uptime", lambda: (system["true"] - START) * SECOND)
        twins, found = clock.WallClock(), []
        if stopped is not None:
            twins.resume((START + stopped) * SECOND)
        for error in errors:
            system["error"] = error
            found.append((twins() / SECOND - system["true"], twins.is_ahead))
            system["true"] += 1
    return found


@pytest.mark.parametrize("step", [10, HOUR, -HOUR, 3650 * DAY, -START])
def test_a_glitch_is_ignored(step):
    assert set(readings([0, *[step] * 14, 0, 0])) == {(0, False)}


def test_a_first_sync_is_followed_once_it_has_lasted():
    leads = [lead for lead, _ in readings([-DAY, *[0] * 17])]
    assert leads == [-DAY] * 16 + [0, 0]


def test_a_small_step_back_is_made_up_by_running_slow():
    found = readings([20, *[0] * 210])
    assert (found[100][0], found[-1][0]) == (pytest.approx(10), 0)
    assert not any(is_ahead for _, is_ahead in found)


def test_a_large_step_back_that_lasts_asks_for_a_restart():
    assert readings([HOUR, *[0] * 16])[-2:] == [(HOUR, False), (HOUR, True)]


@pytest.mark.parametrize(
    ("error", "stopped", "lead"), [(0, -60, 0), (0, 20, 20), (0, HOUR, 0), (-START, -60, -60)]
)
def test_a_start_goes_on_from_the_stored_time_if_that_is_near_or_the_clock_is_unset(error, stopped, lead):
    assert readings([error], stopped) == [(lead, False)]


@given(st.lists(st.tuples(st.sampled_from([0, 1, -1, 25, -25, HOUR, -HOUR]), st.integers(1, 20)), min_size=1))
def test_time_never_goes_back(stretches):
    leads = [lead for lead, _ in readings([error for error, lasts in stretches for _ in range(lasts)])]
    assert (np.diff(leads) > -0.11).all()


@pytest.fixture
def system(monkeypatch):
    return SystemClock(monkeypatch)


@pytest.fixture
def start(tmp_path):
    site = load_site(write_site(tmp_path, **ROOMS))
    return lambda: Service(site, port=0, state=tmp_path / "state")


def post(service, path, **body):
    with client_for(service.url) as client:
        client.post(f"/api/{path}", json=body).raise_for_status()
        return counts(client)["hall"]


def head_count(service, people):
    return post(service, "observations", zone="hall", count=people)


def come_in(service, people, system):
    return post(service, "observations", door="main", time=system.true(), **{"in": people, "out": 0})


def await_lead(service, system, lead):
    eventually(lambda: abs(service.latest().time / SECOND - system.true() - lead) < 5)


def hold(service, system, error, seconds):
    system.error = error
    post(service, "observations", zone="annex", count=1)  # so that the twin has seen it
    system.skip(seconds)


@pytest.mark.parametrize(
    ("error", "seconds"), [(HOUR, 4), (-HOUR, 4), (HOUR, 20), (30 * DAY, 20), (-HOUR, 20)]
)
def test_counts_and_the_time_are_right_after_the_clock_was_wrong(system, start, error, seconds):
    with start() as service:
        hold(service, system, error, seconds)
        await_lead(service, system, error if seconds == 20 else 0)
        assert head_count(service, 40) == 40
        hold(service, system, 0, 20)
        await_lead(service, system, 0)
        assert come_in(service, 40, system) == pytest.approx(80, abs=0.5)
    with start() as service:
        await_lead(service, system, 0)
        assert come_in(service, 5, system) == pytest.approx(85, abs=0.5)


def test_a_state_from_the_future_is_set_back_with_its_alert_and_its_mute(system, start):
    system.error = HOUR
    with start() as service:
        head_count(service, 150)
        post(service, "actions/mute", zone="annex", seconds=600)
        (alert,) = eventually(lambda: service.latest().alerts)
    system.error = 0
    with start() as service:
        snapshot = service.latest()
        assert snapshot.time / SECOND == pytest.approx(system.true(), abs=30)
        assert [(one.id, one.opened <= snapshot.time) for one in snapshot.alerts] == [(alert.id, True)]
        assert snapshot.mutes[0].received <= snapshot.time
        assert come_in(service, 10, system) == pytest.approx(160, abs=0.5)
        assert head_count(service, 20) == 20


def test_a_suspend_is_followed_at_once(system, start):
    with start() as service:
        system.skip(HOUR)
        assert come_in(service, 7, system) == 7
        assert service.latest().time / SECOND == pytest.approx(system.true(), abs=10)
