import csv
from dataclasses import replace

import numpy as np
import pytest
import yaml
from shapely import box
from support.cluster import DaskCluster
from support.sites import feature, frame, write_site
from typer.testing import CliRunner

from crowdtwin.ingest.errors import InputError
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.cli.main import app
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.studies.calibration import fitting
from crowdtwin.twin.studies.calibration.clips import Clips, ClipSimulator
from crowdtwin.twin.studies.calibration.excerpts import excerpts
from crowdtwin.twin.studies.calibration.runner import calibrate
from crowdtwin.twin.studies.calibration.scoring import ModelErrors, Scorer
from crowdtwin.twin.studies.calibration.split import CLIP_TICKS, blocks_of
from crowdtwin.twin.studies.calibration.tracks import SampledTracks
from crowdtwin.twin.studies.reading import read_input
from crowdtwin.twin.studies.simulation.runner import SimulationOptions, simulate

FLOOR = [feature("floor", box(0, 0, 30, 8))]
NARROWS = [*FLOOR, feature("obstacle", box(18, 0, 19, 3.5)), feature("obstacle", box(18, 4.5, 19, 8))]


@pytest.fixture
def brief_search(monkeypatch):
    monkeypatch.setattr(fitting, "_TRUST", (0.5,))
    monkeypatch.setattr("crowdtwin.twin.studies.calibration.scoring._MAX_REPEATS", 1)


def record(folder, features, model, *, people, seconds):
    """Simulated tracks with 3 cm of noise, from a camera that sees neither end, and a site without doors."""
    rng = np.random.default_rng(0)
    exit_door = feature("door", box(29, 0, 30, 8), id="exit")
    truth = load_site(write_site(folder / "truth", [*features, exit_door], model=model))
    rows = (f"{n * seconds / people},{n},1,{rng.uniform(1, 7)},exit\n" for n in range(people))
    (folder / "people.csv").write_text("time,id,x,y,door\n" + "".join(rows))
    simulate(truth, folder / "people.csv", folder / "all.csv", SimulationOptions(duration=2 * seconds))
    table = np.array(list(csv.reader((folder / "all.csv").read_text().splitlines()))[1:], float)
    table = table[(table[:, 2] > 5) & (table[:, 2] < 24)]
    table[:, 2:] += rng.normal(0, 0.03, (len(table), 2))
    np.savetxt(folder / "tracks.csv", table, "%.3f", ",", header="time,id,x,y")
    return write_site(folder, features), folder / "tracks.csv"


def test_a_free_speed_is_recovered_and_printed_to_paste(tmp_path, brief_search):
    site, tracks = record(
        tmp_path, FLOOR, {"free_speed": 0.95, "free_speed_spread": 0.1}, people=50, seconds=60
    )
    result = CliRunner().invoke(app, ["calibrate", str(site), str(tracks)], catch_exceptions=False)
    model = load_site(write_site(tmp_path, FLOOR, **yaml.safe_load(result.stdout))).settings.model
    assert model.free_speed == pytest.approx(0.95, abs=0.05)
    assert model.free_speed_spread == pytest.approx(0.1, abs=0.04)
    assert model.jam_density == ModelSettings.jam_density
    assert "held back" in result.stderr


def test_a_cluster_finds_the_same_fit(tmp_path, brief_search):
    site, tracks = record(tmp_path, FLOOR, {"free_speed": 0.95}, people=12, seconds=20)
    here = calibrate(load_site(site), tracks)
    with DaskCluster(tmp_path) as dask, dask.connect() as cluster:
        dask.add_workers(1)
        assert calibrate(load_site(site), tracks, mapper=cluster.map).changes == here.changes != {}


def test_even_a_brief_search_comes_closer_to_a_slower_jam(tmp_path, brief_search):
    site, tracks = record(tmp_path, NARROWS, {"time_gap": 1.6}, people=80, seconds=40)
    result = calibrate(load_site(site), tracks)
    assert abs(result.after.flow) < result.before.flow
    assert result.after.agreement > 0.9 > result.before.agreement
    assert result.after.loss < 0.6 * result.before.loss
    assert result.model.time_gap > 1.2 * ModelSettings.time_gap


@pytest.mark.soak
@pytest.mark.parametrize(("free_speed", "time_gap"), [(1.1, 1.2), (1.55, 0.5)])
def test_known_parameters_are_recovered(tmp_path, free_speed, time_gap):
    model = {"free_speed": free_speed, "time_gap": time_gap}
    site, tracks = record(tmp_path, NARROWS, model, people=round(200 / time_gap), seconds=100)
    result = calibrate(load_site(site), tracks)
    print(model, result.changes, result.before, result.after)
    assert result.after.is_good
    assert result.model.free_speed == pytest.approx(free_speed, rel=0.08)
    assert result.model.time_gap == pytest.approx(time_gap, rel=0.2)


def fit(model, residuals):
    return fitting.fit(model, lambda seed: lambda tried: np.array(residuals(tried)), lambda share: None)


def test_the_search_finds_what_matters_and_leaves_the_rest():
    found = fit(ModelSettings(), lambda model: [0.1, model.time_gap - 1.2, model.relaxation - 0.4])
    assert (found.time_gap, found.relaxation) == pytest.approx((1.2, 0.4), abs=0.03)
    assert found == ModelSettings(time_gap=found.time_gap, relaxation=found.relaxation)


def test_the_search_keeps_to_settings_that_work():
    assert fit(ModelSettings.preset("helbing"), lambda model: [1 / model.repulsion]).time_gap == 0
    found = fit(ModelSettings(), lambda model: [1 / model.wall_repulsion, 1 / model.persistence])
    assert found.wall_repulsion > ModelSettings.wall_repulsion
    assert found.persistence == 1


def test_one_fit_to_two_sites_is_judged_on_a_third(tmp_path, brief_search):
    slow = {"free_speed": 0.95, "free_speed_spread": 0.1}
    files = [
        *record(tmp_path / "hall", FLOOR, slow, people=30, seconds=25),
        *record(tmp_path / "gate", NARROWS, slow, people=12, seconds=20),
        *record(tmp_path / "other", FLOOR, slow, people=15, seconds=20),
    ]
    result = CliRunner().invoke(app, ["calibrate", *map(str, files), "--judge", str(files[5])])
    assert yaml.safe_load(result.stdout)["model"]["free_speed"] == pytest.approx(0.95, abs=0.06)
    assert [str(tracks) in result.stderr for tracks in files[1::2]] == [False, False, True]


def test_judged_tracks_have_no_part_in_the_fit(tmp_path, brief_search):
    site, slow = record(tmp_path / "slow", FLOOR, {"free_speed": 0.9}, people=25, seconds=20)
    _, fast = record(tmp_path / "fast", FLOOR, {"free_speed": 1.6}, people=40, seconds=20)
    site = load_site(site)
    result = calibrate(site, slow, judge_on=[(site, fast)])
    assert result.model.free_speed < 1.05
    assert result.after.distance > 2 * result.before.distance
    (copy := tmp_path / "copy.csv").write_bytes(slow.read_bytes())
    with pytest.raises(InputError, match=r"copy\.csv is also fitted"):
        calibrate([(site, slow), (site, fast)], judge_on=[(site, copy)])


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("site.yaml a.csv b.csv", "after its own site"),
        ("site.yaml a.csv --judge b.csv", "among the others too"),
        ("site.yaml a.csv --judge ./a.csv", "leave one or more to fit"),
    ],
)
def test_recordings_that_are_wrongly_listed_are_refused(arguments, cause):
    result = CliRunner().invoke(app, ["calibrate", *arguments.split()])
    assert result.exit_code == 1
    assert cause in result.stderr


def test_several_recordings_are_only_as_good_as_the_worst():
    good = ModelErrors(leavers=10, flow=0.07, flow_by_block=0.1, agreement=0.99, distance=0.2)
    both = ModelErrors.over([good, replace(good, flow=-0.09), replace(good, flow=np.nan, agreement=0.92)])
    assert (both.flow, both.agreement, both.is_good) == (-0.09, 0.92, False)


def test_a_large_crowd_is_cut_into_patches_with_their_neighbours(tmp_path):
    space = load_site(write_site(tmp_path, [feature("floor", box(0, 0, 70, 50))])).space
    x, y = np.mgrid[1:51, 1:41].reshape(2, -1)
    ids = list(map(str, range(len(x))))
    tracks = SampledTracks.of([frame(t, ids, x + t, y) for t in range(8)], space)
    patches = excerpts(tracks, np.array([0]), CLIP_TICKS, at_exits=False)
    clips = Clips.of(tracks, patches, CLIP_TICKS, space.layout)
    assert clips.simulated.sum(axis=1).tolist() == [300] * 6
    assert len(np.unique(clips.place[clips.simulated, 0])) == 1800
    everyone = tracks.place[tracks.tick == 0]
    for places, simulated in zip(clips.place[..., 0], clips.simulated, strict=True):
        is_near = abs(everyone[:, None] - places[simulated]).min(axis=1) < 2.5
        assert set(places[~np.isnan(places)]) == set(everyone[is_near])


def test_a_clip_that_starts_in_a_queue_gets_no_head_start(tmp_path):
    site, path = record(tmp_path, NARROWS, {}, people=120, seconds=30)
    site = load_site(site)
    tracks = SampledTracks.of(read_input(path, site), site.space)
    layout = site.space.layout
    clips = Clips.of(tracks, excerpts(tracks, np.array([10, 90]), 15, at_exits=False), 15, layout)
    simulator = ClipSimulator.of(layout, clips, ModelSettings())
    assert simulator.is_queued.any(axis=1).tolist() == [False, True]
    eager = ModelSettings(time_gap=0.3, relaxation=0.25)
    beyond = simulator.run(eager, 0)[1, clips.simulated[1]].real + layout.plane.origin_x > 18.5
    assert (beyond[:, -1] & ~beyond[:, 0]).sum() <= 6 * simulator.world.openings["flow"].max() + 3


def test_the_residuals_add_up_to_the_squared_errors(tmp_path):
    space = load_site(write_site(tmp_path, FLOOR)).space
    tracks = SampledTracks.of([frame(t, ["a"], [1 + t], [4]) for t in range(25)], space)
    model = ModelSettings(free_speed=1.05, free_speed_spread=0, relaxation=0.1, sway=0)
    scorer = Scorer.of(tracks, blocks_of(tracks), space.layout, model, 1)
    ahead = 0.05 * 0.4 * np.arange(1, CLIP_TICKS + 1)
    assert (scorer.residuals(model, 0) ** 2).sum() == pytest.approx((ahead**2).mean(), rel=0.1)


def test_jumps_cut_a_track_and_those_who_stand_are_not_simulated(tmp_path):
    space = load_site(write_site(tmp_path, FLOOR)).space
    frames = [
        frame(t, ["walks", "stands"], [1 + t / 2, 25], [1 if t < 30 else 7, 4]) for t in np.arange(0, 50, 0.5)
    ]
    tracks = SampledTracks.of(frames, space)
    assert np.nan_to_num(tracks.free_speeds) == pytest.approx([0.5, 0.5, 0])
    fitted, held = blocks_of(tracks).train_test_split()
    assert min(abs(held.starts - fitted.starts[:, None]).ravel()) >= held.ticks
    first = excerpts(tracks, np.array([0]), CLIP_TICKS, at_exits=False)
    assert Clips.of(tracks, first, CLIP_TICKS, space.layout).simulated.tolist() == [[True, False]]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,zone,count\n0,a,1\n", "holds zone levels"),
        ("time,id,x,y\n", "over 18 s"),
        ("time,id,x,y\n" + "".join(f"{t},a,{t},4\n" for t in range(10)), "over 18 s"),
        ("time,id,x,y\n" + "".join(f"{t},a,4,4\n" for t in range(100)), "in which people walk"),
        ("time,id,x,y\n" + "".join(f"{t},a,{t}000,4000\n" for t in range(100)), "off the plan"),
    ],
    ids=lambda value: value[:20],
)
def test_a_recording_that_cannot_be_fitted_is_refused(tmp_path, text, cause):
    (tmp_path / "tracks.csv").write_text(text)
    with pytest.raises(InputError, match=cause):
        calibrate(load_site(write_site(tmp_path, FLOOR)), tmp_path / "tracks.csv")
