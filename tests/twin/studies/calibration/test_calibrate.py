import csv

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
from crowdtwin.twin.studies.calibration.clips import Clips
from crowdtwin.twin.studies.calibration.runner import calibrate
from crowdtwin.twin.studies.calibration.split import CLIP_TICKS, train_test_split
from crowdtwin.twin.studies.calibration.tracks import SampledTracks
from crowdtwin.twin.studies.simulation.runner import SimulationOptions, simulate

FLOOR = [feature("floor", box(0, 0, 30, 8))]
NARROWS = [*FLOOR, feature("obstacle", box(18, 0, 19, 3.5)), feature("obstacle", box(18, 4.5, 19, 8))]


@pytest.fixture
def brief_search(monkeypatch):
    monkeypatch.setattr(fitting, "_GENERATIONS", 4)
    monkeypatch.setattr("crowdtwin.twin.studies.calibration.scoring._MAX_REPEATS", 2)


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


def test_the_search_finds_what_matters_and_leaves_the_rest():
    def loss(model, seed):
        return 0.1 + abs(model.time_gap - 1.2) + abs(model.relaxation - 0.4)

    found = fitting.fit(ModelSettings(), loss, lambda share: None)
    assert (found.time_gap, found.relaxation) == pytest.approx((1.2, 0.4), abs=0.03)
    assert found == ModelSettings(time_gap=found.time_gap, relaxation=found.relaxation)


def test_the_search_keeps_to_settings_that_work():
    helbing = ModelSettings.preset("helbing")
    assert fitting.fit(helbing, lambda model, seed: 1 / model.repulsion, lambda share: None).time_gap == 0
    found = fitting.fit(ModelSettings(), lambda model, seed: 1 / model.wall_repulsion, lambda share: None)
    assert found.wall_repulsion > ModelSettings.wall_repulsion


def test_jumps_cut_a_track_and_those_who_stand_are_not_simulated(tmp_path):
    space = load_site(write_site(tmp_path, FLOOR)).space
    frames = [
        frame(t, ["walks", "stands"], [1 + t / 2, 25], [1 if t < 30 else 7, 4]) for t in np.arange(0, 50, 0.5)
    ]
    tracks = SampledTracks.of(frames, space)
    assert np.nan_to_num(tracks.free_speeds) == pytest.approx([0.5, 0.5, 0])
    fitted, held = train_test_split(tracks)
    assert min(abs(held.starts - fitted.starts[:, None]).ravel()) >= held.ticks
    assert Clips.of(tracks, np.array([0]), CLIP_TICKS, space.layout).simulated.tolist() == [[True, False]]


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
