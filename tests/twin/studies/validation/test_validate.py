from dataclasses import replace

import pytest
from matplotlib.image import imread
from shapely import LineString, box
from support.sites import feature, write_site
from typer.testing import CliRunner

from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.cli.main import app
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.studies.validation import standard
from crowdtwin.twin.studies.validation.site_plan import SiteExperiments
from crowdtwin.twin.studies.validation.trial import TrialFloor

ROOM = [
    feature("floor", box(0, 0, 14, 10)),
    feature("obstacle", box(6, 3, 8, 7)),
    feature("door", LineString([(0, 4), (0, 6)]), id="west"),
    feature("door", box(13, 0, 14, 3), id="east"),
]
UPSTAIRS = feature("floor", box(0, 0, 5, 10), storey="$up$")
STAIRS = feature("stairs", LineString([(3, 8), (8, 8)]), id="stairs", storey="$up$", to_storey="0")


def failures(experiment):
    return [check.name for check in experiment.checks if not check.passed]


def run(folder, features, **keys):
    arguments = ["validate", write_site(folder, features, **keys), "--out", folder / "plots", "--threads", 1]
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_a_sound_site_passes_with_a_plot_of_each_level(tmp_path):
    result = run(tmp_path, [*ROOM, UPSTAIRS, STAIRS])
    assert result.exit_code == 0, result.output
    assert "22 of 22 checks pass" in result.output
    for name in ("one-person", "small-group", "whole-site"):
        assert imread(tmp_path / "plots" / f"{name}.png").std() > 0.05


def test_a_storey_with_no_way_out_fails(tmp_path):
    result = run(tmp_path, [*ROOM, UPSTAIRS])
    assert result.exit_code == 1
    assert result.output.count("FAIL") == 1
    assert "FAIL  places with no route to a door" in result.output


def test_a_site_without_a_plan_is_refused(tmp_path):
    result = run(tmp_path, None)
    assert result.exit_code == 1
    assert "no plan" in result.output


def test_a_plan_without_doors_is_checked_between_its_corners(tmp_path):
    own = SiteExperiments(load_site(write_site(tmp_path, ROOM[:2])).plan, ModelSettings(), 1)
    assert failures(own.routes()) == failures(own.crossing()) == []


GHOSTS = dict.fromkeys(("repulsion", "time_gap", "keep_right", "yielding"), 0)


@pytest.mark.parametrize(
    ("experiment", "changes", "failure"),
    [
        (standard.free_walk, {"relaxation": 3}, "seconds to reach 90% of that speed"),
        (standard.head_on, GHOSTS, "least distance, in body widths"),
        (standard.bottleneck, GHOSTS, "people a second for each metre"),
        (standard.bottleneck, {"time_gap": 3, "creep_speed": 0.05}, "people a second for each metre"),
        (standard.speed_and_density, GHOSTS, "mean m/s off Weidmann's curve"),
    ],
)
def test_implausible_parameters_fail(experiment, changes, failure):
    assert failure in failures(experiment(ModelSettings(**changes)))


def test_a_trial_tells_who_is_stuck_and_who_is_in_a_wall():
    ground = TrialFloor.drawn(ModelSettings(), box(0, 0, 20, 2), box(19, 0, 20, 2))
    trial = ground.walk(ground.crowd(ground.at([[1 + 1j, 17 + 1j]])), 5)
    assert (trial.stuck, trial.in_walls) == (1, 0)
    assert replace(trial, places=trial.places + 2j).in_walls == 2
