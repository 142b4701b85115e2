"""What an operator's mark and the timetable tell the detectors, through a whole engine."""

import numpy as np
from shapely import LineString
from support.sites import feature, hall, write_site

from crowdtwin.detectors.checks.crush import CrushDetector
from crowdtwin.detectors.evidence import Phase
from crowdtwin.detectors.findings import Assessment
from crowdtwin.detectors.grid import FieldGrid
from crowdtwin.detectors.sampling.schedule import ScheduleMap
from crowdtwin.ingest.observations import TrackFrame
from crowdtwin.ingest.times import DAY, MINUTE, SECOND
from crowdtwin.twin import Engine, MarkFalse, UnmarkFalse, load_site
from crowdtwin.twin.engine.announcements import Announcements
from crowdtwin.twin.state.situation import ScheduleEntry, Situation


def alerts_of(engine, paths, seconds):
    """The ids of the crowd alerts that `paths(seconds)` raises, a minute from now. They have closed again."""
    start = max(engine.now, 0) + MINUTE
    events = []
    for step in range(seconds * 2 + 80):
        time = start + step * SECOND // 2
        place = paths(step / 2) if step < seconds * 2 else np.zeros(0, complex)
        ids = np.array([f"{start}-{person}" for person in range(len(place))], str)
        engine.submit(
            TrackFrame(source="camera", time=time, received=time, ids=ids, x=place.real, y=place.imag)
        )
        events += engine.advance(time)
    return [event.id for event in events if event.state == "open" and event.kind != "sensor"]


def run(engine, people=5):
    return alerts_of(
        engine, lambda t: 3 + 3 * t + np.arange(people) // 3 + (9 + np.arange(people) % 3) * 1j, 3
    )


def answer(engine, action, alert):
    engine.submit(action(received=engine.now, by="desk", alert=alert))
    engine.advance(engine.now)


def test_a_mark_teaches_until_it_is_undone_and_survives_a_restart(tmp_path):
    engine = Engine(load_site(write_site(tmp_path, hall())))
    (alert,) = run(engine)
    answer(engine, MarkFalse, alert)
    assert not run(engine)
    assert run(engine, people=7)
    restarted = Engine(engine.site, engine.memory())
    restarted.advance(engine.now)
    assert not run(restarted)
    answer(restarted, UnmarkFalse, alert)
    assert run(restarted)


def test_a_mark_lapses(tmp_path):
    engine = Engine(load_site(write_site(tmp_path, hall())))
    (alert,) = run(engine)
    answer(engine, MarkFalse, alert)
    later = Engine(engine.site, engine.memory())
    later.advance(91 * DAY)
    assert run(later)


def test_a_crush_that_was_marked_false_alerts_again(tmp_path):
    engine = Engine(load_site(write_site(tmp_path, hall())))
    packed = 10 + 8j + 0.36 * (np.arange(100) // 10 + 1j * (np.arange(100) % 10))
    (alert,) = alerts_of(engine, lambda t: packed + 0.01 * t, 5)
    answer(engine, MarkFalse, alert)
    assert len(alerts_of(engine, lambda t: packed + 0.01 * t, 5)) == 1


def test_people_wait_near_a_door_before_its_train_but_not_before_a_closure(tmp_path):
    site = load_site(
        write_site(tmp_path, [*hall(), feature("door", LineString([(2, 0), (4, 0)]), id="train")])
    )

    def phase(minute, x, kind="train"):
        entry = ScheduleEntry(id="one", kind=kind, start=60 * MINUTE, end=61 * MINUTE, door="train")
        announcements = Announcements(site)
        announcements.follow(round(minute * MINUTE), Situation(schedule=(entry,)))
        schedule = ScheduleMap(FieldGrid.over(site.space.plane))
        schedule.follow(announcements.places)
        (found,), _ = schedule.at(np.array([complex(*site.space.plane.from_plan(x, 3, 0))]))
        return Phase(found).name

    expected = {
        40: "ORDINARY",
        50: "WAITING",
        59.5: "DUE",
        60: "UNDER_WAY",
        61.5: "UNDER_WAY",
        62: "ORDINARY",
    }
    assert {minute: phase(minute, 3) for minute in expected} == expected
    assert phase(50, 25) == phase(50, 3, "closure") == "ORDINARY"


def test_a_party_whose_frames_come_in_batches_is_still_one_group(tmp_path, monkeypatch):
    seen = []
    monkeypatch.setattr(CrushDetector, "assess", lambda _, evidence: seen.append(evidence) or Assessment())
    engine = Engine(load_site(write_site(tmp_path, hall())))
    for step in range(40):
        time = step * SECOND * 2 // 5
        received = (step // 4 + 1) * SECOND * 8 // 5
        x = np.full(2, 2 + 0.5 * step)
        engine.submit(
            TrackFrame(
                source="camera",
                time=time,
                received=received,
                ids=np.array(["a", "b"]),
                x=x,
                y=np.array([9, 9.75]),
            )
        )
        if step % 4 == 3:
            engine.advance(received)
    last = [evidence for evidence in seen if evidence.earlier][-1]
    assert {group for frame in last.earlier for group in frame.tracked.group} == {last.tracked.key[0]}
