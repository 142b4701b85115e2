"""The spool and the histories, each on a store of its own."""

from contextlib import contextmanager
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.live import ROOMS
from support.servers import eventually
from support.sites import write_site

from crowdtwin.detectors.findings import Kind, Severity
from crowdtwin.ingest.times import DAY, HOUR, MINUTE, SECOND
from crowdtwin.twin.alerts.events import AlertEvent, AlertState
from crowdtwin.twin.alerts.reviews import ReviewFrame
from crowdtwin.twin.service.outputs.outbox import DeliveryError, Outbox
from crowdtwin.twin.service.store import incidents, occupancy, spool
from crowdtwin.twin.service.store.incidents import IncidentQuery
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.figures import Basis, Figures

NOW = 20_000 * DAY


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    return load_site(write_site(tmp_path_factory.mktemp("site"), **ROOMS))


@contextmanager
def opened(folder, site):
    store = Store(folder, site)
    with store.opened(Workers()):
        yield store


def test_a_full_spool_says_so_keeps_the_newest_and_outlives_a_restart(tmp_path, site, monkeypatch):
    monkeypatch.setattr(spool, "CAPACITY", 6)
    delivered, answers = [], [503, 400]

    def send(batch):
        if answers:
            raise DeliveryError("refused", answers.pop(0))
        delivered.extend(batch)

    first, second, third = (Store(tmp_path, site) for _ in range(3))
    before, after, last = (Outbox(store.spool("test"), send, batch=2) for store in (first, second, third))
    with first.opened(Workers()):
        for letter in b"abcdefg":
            before.put(bytes([letter]))
    assert (before.health().dropped, "full" in before.health().problem) == (1, True)
    with second.opened(Workers()), after.running(Workers()):
        eventually(lambda: len(delivered) == 4)
        after.put(b"h")
    assert b"".join(delivered) == b"defgh"  # the server would never take b and c
    assert (after.health().dropped, after.health().up) == (2, True)
    with third.opened(Workers()):
        assert last.health().waiting == 0


def test_the_log_does_not_grow_with_what_is_written(tmp_path, site):
    store = Store(tmp_path, site)
    queue = store.spool("test")
    with store.opened(Workers()):
        for _ in range(30):
            queue.put(bytes(2**20))
            store.writer.await_durable(queue.ticket, 60)
        assert store.database.log_path.stat().st_size < 8 * 2**20


def add(store, time, count):
    counts = np.array([count, np.nan])
    store.occupancy.add(time, Figures(counts, counts - 1, counts + 1, np.array([Basis.MEASURED, 0])))


@settings(max_examples=20)
@given(
    samples=st.dictionaries(st.integers(1, 7200), st.integers(1, 500), min_size=1, max_size=20),
    step=st.sampled_from([10 * SECOND, 30 * SECOND, MINUTE, 15 * MINUTE, HOUR]),
    restart=st.integers(0, 20),
)
def test_a_step_has_the_mean_and_the_peak_of_its_samples(tmp_path_factory, site, samples, step, restart):
    folder, ordered = (
        tmp_path_factory.mktemp("state"),
        sorted((NOW - s * SECOND, n) for s, n in samples.items()),
    )
    for run in (ordered[:restart], ordered[restart:]):
        with opened(folder, site) as store:
            for sample in run:
                add(store, *sample)
            store.occupancy.flush()
    past = store.occupancy.read(("annex", "hall", "new"), NOW - 2 * HOUR, NOW, step=step, now=NOW)
    within = [[count for time, count in ordered if start <= time < start + step] for start in past.times]
    assert past.times.step == step
    assert np.isnan(past.figures.value[:, ::2]).all()
    for found, figure in ((past.figures.value, np.mean), (past.peak, max)):
        assert found[:, 1] == pytest.approx(
            [figure(some) if some else np.nan for some in within], nan_ok=True
        )


def test_old_occupancy_is_kept_only_in_long_steps(tmp_path, site, monkeypatch):
    monkeypatch.setattr(occupancy, "SPANS", {10 * SECOND: MINUTE, MINUTE: 10 * MINUTE})
    with opened(tmp_path, site) as store:
        for time in range(NOW - HOUR, NOW, 10 * SECOND):
            add(store, time, 5)
        store.occupancy.flush()
        store.occupancy.prune()
    with store.database.reading() as connection:
        assert connection.execute("SELECT count(*) FROM occupancy").fetchone() == (7 + 11,)
    past = store.occupancy.read(("hall",), NOW - 5 * MINUTE, NOW, step=SECOND, now=NOW)
    assert past.figures.value.ravel().tolist() == [5] * 5


def test_the_oldest_incidents_go_unless_they_are_open(tmp_path, site, monkeypatch):
    monkeypatch.setitem(incidents.KEPT, "incidents", 2)
    event = AlertEvent(
        id="0", seq=0, state=AlertState.OPEN, time=0, opened=0, site="test",
        kind=Kind.STALL, severity=Severity.CRITICAL, message="",
    )  # fmt: skip
    with opened(tmp_path, site) as store:
        store.incidents.add(event)
        store.incidents.add(replace(event, seq=1, severity=Severity.WARNING))
        for number in range(1, 5):
            store.incidents.add(replace(event, id=str(number), opened=number, state=AlertState.CLOSE))
        store.incidents.prune()
    found = store.incidents.find(IncidentQuery(limit=10, worst=Severity.CRITICAL))
    assert [incident.latest.id for incident in found] == ["4", "3", "0"]


def test_a_review_outlives_a_restart_and_goes_on_after_it(tmp_path, site):
    forces = np.ones((2, 3, 2), np.float32)
    grids = {"density": np.full((2, 3), np.nan, np.float32), "predicted": forces, "observed": -forces}
    frames = [ReviewFrame(time=time, storey="", x=1, y=2, cell=1, **grids) for time in range(5)]
    with opened(tmp_path, site) as store:
        store.incidents.follow_reviews({"alert": tuple(frames[:2])})
        store.incidents.follow_reviews({"alert": (frames[0], frames[2])})  # thinned
        store.incidents.follow_reviews({})
    with opened(tmp_path, site) as store:
        store.incidents.follow_reviews({"alert": (frames[3],)})
    review = store.incidents.review("alert", (frames[4],))
    assert [frame.time for frame in review] == [0, 2, 3, 4]
    np.testing.assert_equal(vars(review[0]), vars(frames[0]))
