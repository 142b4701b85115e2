"""The simulator's facade, sites from shapes, and the plots."""

import runpy
from pathlib import Path

import matplotlib as mpl
import numpy as np
import pandas as pd
import polars as pl
import pytest
import shapely
from matplotlib import pyplot
from scipy.spatial.distance import pdist
from shapely import LineString, box

import crowdtwin as ct
from crowdtwin.twin.scenarios.station import SITE_FILE

EXAMPLES = Path(__file__).parents[3] / "examples"
FLOOR = box(0, 0, 20, 6)
DOORS = {"west": LineString([(0, 2), (0, 4)]), "east": LineString([(20, 2), (20, 4)])}


@pytest.fixture(scope="module")
def site():
    zones = {"left": box(0, 0, 10, 6), "$right^": box(10, 0, 20, 6)}
    return ct.make_site(FLOOR, doors=DOORS, zones=zones, obstacles=[box(9, 0, 11, 1)])


@pytest.fixture(autouse=True)
def _figures():
    mpl.use("agg")
    yield
    pyplot.close("all")


def test_one_person_walks_at_their_speed_to_the_only_door():
    simulation = ct.Simulation(FLOOR, doors={"east": DOORS["east"]})
    assert simulation.add_person(8, 3, speed=1.5, time=2) == "1"
    run = simulation.run(60)
    assert (run.left, list(run.tracks), run.tracks.time.min()) == (1, ["time", "id", "x", "y"], 2)
    assert run.seconds == pytest.approx(2 + 12 / 1.5, abs=1)
    pd.testing.assert_frame_equal(simulation.run(60).tracks, run.tracks)


def test_a_crowd_stands_clear_of_each_other_and_of_obstacles(site):
    simulation = ct.Simulation(site, seed=3)
    simulation.add_crowd(90, box(8, -5, 12, 50), door="east")
    start = simulation.run(0).tracks
    assert len(start) == 90
    assert pdist(start[["x", "y"]]).min() > 2 * site.settings.model.radius - 1e-3
    assert shapely.contains_xy(site.plan.walkable("0") & box(8, 0, 12, 6), start.x, start.y).all()
    with pytest.raises(ct.InputError, match=r"500 people do not fit into \d\d\.\d m²"):
        simulation.add_crowd(500, box(8, 0, 12, 6), door="east")


def test_a_stream_comes_one_by_one_and_turns_back_from_a_shut_door(site):
    simulation = ct.Simulation(site)
    simulation.add_crowd(6, box(3, 2, 4, 3), door="east", time=1, over=6)
    simulation.set_door("east", "closed", time=3)
    run = simulation.run(60, evacuate_at=8, states=True)
    people = run.tracks.groupby("id")
    assert people.time.min().tolist() == [1, 2, 3, 4, 5, 6]
    assert (people.x.last() < 1).all()
    assert set(run.tracks.query("time > 9").state) == {"evacuate"}
    assert run.time_to_clear > 0


def test_people_come_from_frames_with_different_columns(site):
    simulation = ct.Simulation(site)
    simulation.add_people(pl.DataFrame({"X": [5.0, 6.0], "Y": [3, 3], "group": ["a", "a"]}), door="east")
    simulation.add_people(pd.DataFrame({"id": ["ann", "off"], "x": [5, 50], "y": 5, "door": "west"}))
    with pytest.warns(ct.ResultWarning, match=r"people, row 4: x and y are 30\.0 m off the floor"):
        run = simulation.run(1)
    assert (run.tracks["id"].unique().sort().to_list(), run.groups) == (["1", "2", "ann"], 1)
    assert run.to_pedpy().data.id.unique().tolist() == [1, 2, 3]


def test_simulate_keeps_what_it_would_write(site, tmp_path):
    people = pd.DataFrame(
        {"time": pd.to_datetime(["2026-03-02 09:00:00", "2026-03-02 09:00:01"]), "id": ["a", "b"]}
    )
    people = people.assign(x=15, y=3, door="east")
    written = ct.simulate(site, people, str(tmp_path / "tracks.csv"))
    kept = ct.simulate(site, people)
    assert kept == written
    in_file = pd.read_csv(tmp_path / "tracks.csv")
    assert pd.to_datetime(in_file.time, format="ISO8601").tolist() == kept.tracks.time.tolist()
    assert np.allclose(in_file[["x", "y"]], kept.tracks[["x", "y"]], atol=1e-3)
    with pytest.raises(ct.InputError, match="written to a file"):
        _ = written.tracks


@pytest.mark.parametrize(
    ("misuse", "cause"),
    [
        (lambda _: ct.Simulation(FLOOR), "no door"),
        (lambda _: ct.Simulation([(0, 0), (1, 0), (1, 1)]), "floor is a list"),
        (lambda _: ct.Simulation(FLOOR, doors={"far": box(50, 0, 51, 1)}), "door 'far'"),
        (lambda _: ct.make_site(settings={"timezon": "UTC"}), r"\['timezon'\].*'timezone'"),
        (lambda site: ct.Simulation(site, doors=DOORS), "of its own"),
        (lambda site: ct.Simulation(site).run(1), "nobody"),
        (lambda site: ct.Simulation(site).add_person(1, 1), "which door.*'west', 'east'"),
        (lambda site: ct.Simulation(site).add_person(1, 1, door="eats"), "'east'"),
        (lambda site: ct.Simulation(site).add_crowd(1, box(50, 0, 51, 1)), "no floor"),
        (lambda site: ct.Simulation(site).add_people({"x": [1]}), "give x and y"),
        (lambda site: ct.Simulation(site).set_door("east", "shut"), "cannot be 'shut'"),
        (lambda site: ct.simulate(site, {"x": [1], "y": [1]}), "people has no column time"),
        (lambda site: ct.plot_site(site, storey="roof"), "no storey 'roof'"),
        (lambda site: ct.plot_tracks(site, {"time": [0], "zone": ["left"], "count": [1]}), "give tracks"),
    ],
)
def test_a_mistake_is_refused_with_its_cause(site, misuse, cause):
    with pytest.raises(ct.InputError, match=cause):
        misuse(site)


def test_tracks_are_drawn_with_their_speeds_and_not_across_gaps(site):
    tracks = {
        "time": [0, 1, 60, 0, 2],
        "id": ["a", "a", "a", "b", "b"],
        "x": [1, 2, 9, 5, 5],
        "y": [1, 1, 1, 2, 5],
    }
    axes = ct.plot_tracks(site, tracks, labels=True)
    (lines,) = axes.collections
    assert [step.tolist() for step in lines.get_segments()] == [[[1, 1], [2, 1]], [[5, 2], [5, 5]]]
    assert lines.get_array().tolist() == [1, 1.5]
    assert {text.get_text() for text in axes.texts} == {"left", "$right^", "west", "east"}
    axes.figure.canvas.draw()


def test_each_storey_is_drawn_and_measured_on_its_own():
    station = ct.load_site(SITE_FILE)
    assert ct.plot_site(station, storey="Platform").get_title().endswith("Platform")
    simulation = ct.Simulation(station)
    simulation.add_crowd(3, door=station.doors[0].id, storey="Platform")
    run = simulation.run(0.2)
    assert set(run.tracks.storey) == {"Platform"}
    assert len(ct.plot_tracks(station, run.tracks, storey="Concourse").collections[0].get_segments()) == 0
    assert len(run.to_pedpy("Platform").data) == 6
    with pytest.raises(ct.InputError, match="one storey"):
        run.to_pedpy()


def test_a_forecast_is_drawn_from_the_present_count_and_an_unknown_zone_is_not_drawn_empty():
    site = ct.make_site(settings={"zones": [{"id": "hall", "capacity": 50}, {"id": "_attic"}]})
    run = ct.replay(site, {"time": [0, 60], "zone": ["hall"] * 2, "count": [40, 40]}, forecast=False)
    axes = ct.plot_forecast(run.engine.forecast_job([600, 1800]).run())
    hall, capacity, attic = axes.lines
    assert (hall.get_xdata().tolist(), hall.get_ydata()[0]) == ([0, 10, 30], 40)
    assert capacity.get_ydata()[0] == 50
    assert np.isnan(attic.get_ydata()).all()
    assert [text.get_text() for text in axes.get_legend().texts] == ["hall (capacity 50)", "_attic (unknown)"]


def test_calibrate_takes_frames_and_names_the_one_that_is_too_short(site):
    tracks = pl.DataFrame({"time": [0, 1], "id": "a", "x": [2, 3], "y": 3})
    with pytest.raises(ct.InputError, match="tracks 1: give over"):
        ct.calibrate([(site, tracks), (site, tracks)])


def test_the_worked_example_finds_the_recorded_speed_and_comes_closer_to_its_flow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = runpy.run_path(EXAMPLES / "calibrate_and_measure.py")
    flows = names["flows"]
    assert names["calibration"].model.free_speed == pytest.approx(1.0, abs=0.1)
    assert "keep_right" not in names["calibration"].changes  # the recording has no counterflow
    assert abs(flows["fitted"] - flows["recorded"]) < abs(flows["default"] - flows["recorded"])
    assert flows["full, 1.5 m"] > 1.2 * flows["full, 0.9 m"]
    assert (tmp_path / "tracks.png").exists()


def test_a_person_without_an_id_gets_none_that_is_taken():
    simulation = ct.Simulation(box(0, 0, 20, 10), doors={"east": box(19, 0, 20, 10)})
    simulation.add_people({"id": [2, 3], "x": [2, 3], "y": [2, 8]})
    assert simulation.add_person(9, 5) == "4"
    assert set(simulation.run(1).tracks["id"]) == {"2", "3", "4"}
