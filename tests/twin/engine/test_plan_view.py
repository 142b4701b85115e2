import numpy as np
import pytest
from support.sites import frame, hall, write_site

from crowdtwin.twin import Engine, TimeForm, load_site, microseconds


@pytest.fixture
def engine(tmp_path):
    """One camera follows a walker for 12 s. Another, in which someone stands, falls silent after 2 s."""
    engine = Engine(load_site(write_site(tmp_path, hall())))
    for now in np.arange(0, 12.1, 0.4):
        engine.submit(frame(now, ["walker", "sitter"], [2 + now, 5], [10, 3], source="west"))
        if now < 2:
            engine.submit(frame(now, ["other"], [25.5], [15.5], source="east"))
    engine.advance(microseconds(12))
    return engine


def test_playback_frames_follow_people_through_the_longest_run_and_change_no_figure(engine):
    plain, shown = (engine.forecast_job([3, 25, 30], playback=wanted).run() for wanted in (False, True))
    assert plain.playback == ()
    assert list(shown.rows(TimeForm())) == list(plain.rows(TimeForm()))
    assert [frame.ahead for frame in shown.playback] == list(range(0, 31, 2))
    walker = [engine.site.space.plane.to_plan(one.x[0], one.y[0])[0] for one in shown.playback[:3]]
    assert walker == pytest.approx([14, 16, 18], abs=0.7)
    first = shown.playback[0]
    assert first.weight * len(first.x) == pytest.approx(engine.snapshot().people.presence.sum(), abs=0.2)


def test_a_snapshot_tells_what_is_in_view_and_who_has_stayed(engine):
    snapshot = engine.snapshot()
    in_view, plane = snapshot.plan_view.in_view, engine.site.space.plane
    assert in_view.has_blind_spot
    assert (np.argwhere(in_view.lost_cells) - [15, 25]).tolist() == [[-plane.origin_y, -plane.origin_x]]
    assert in_view.live_cells.sum() >= 12
    stays = snapshot.plan_view.stays
    since = dict(zip(snapshot.people.ids[np.isin(snapshot.people.key, stays.key)], stays.since, strict=True))
    assert (since["sitter"], since["walker"]) == (0, pytest.approx(11.5, abs=0.6))
    assert snapshot.plan_view.fields.density.max() > 0


@pytest.mark.parametrize(("x", "lost"), [(0, 1), (10, 0)])
def test_what_a_tracker_covered_is_forgotten_when_it_is_placed_elsewhere(tmp_path, x, lost):
    def site(x):
        sources = [{"id": "west", "format": "xovis", "place": {"x": x}}]
        return load_site(write_site(tmp_path, hall(), sources=sources))

    engine = Engine(site(0))
    engine.submit(frame(0, ["sitter"], [5.5], [3.5], source="west"))
    engine.advance(microseconds(1))
    assert Engine(site(x), engine.memory()).snapshot().plan_view.in_view.lost_cells.sum() == lost
