import csv

import pytest
from shapely import LineString, box
from support.sites import feature, hall, write_site
from typer.testing import CliRunner

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.cli.main import app
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.studies.simulation.runner import SimulationOptions, simulate

TWO = "time,id,x,y,door,speed\n0,a,5,5,east,1\n1.01,b,25,15,west,\n"


@pytest.fixture
def run(tmp_path):
    def run(people, features=None, **options):
        (tmp_path / "people.csv").write_text(people)
        site = load_site(write_site(tmp_path, features or hall()))
        summary = simulate(site, tmp_path / "people.csv", tmp_path / "out.csv", SimulationOptions(**options))
        with (tmp_path / "out.csv").open() as file:
            return summary, list(csv.DictReader(file))

    return run


def track(rows, name):
    return {float(row["time"]): float(row["x"]) for row in rows if row["id"] == name}


def test_rows_run_from_each_appearance_up_to_and_including_the_duration(run):
    summary, rows = run(TWO, duration=4, every=0.5)
    assert list(rows[0]) == ["time", "id", "x", "y"]
    assert list(track(rows, "a")) == [step / 2 for step in range(9)]
    assert min(track(rows, "b")) == 1.5
    assert track(rows, "a")[0] == 5
    assert track(rows, "a")[4] - track(rows, "a")[3] == pytest.approx(1, abs=0.05)
    assert (summary.appeared, summary.left, summary.rows) == (2, 0, len(rows))


def test_the_run_ends_when_everyone_has_left(run):
    summary, rows = run(TWO, duration=86_400, every=1)
    assert summary.left == 2
    assert summary.seconds < 60
    assert max(track(rows, "a").values()) > 27


@pytest.mark.parametrize("every", [0.07, 0.01])
def test_rows_between_steps_are_interpolated_and_change_nothing(run, every):
    fine = track(run(TWO, duration=7, every=every, step=0.05)[1], "a")
    assert fine[7] == track(run(TWO, duration=7, every=7, step=0.05)[1], "a")[7]
    assert fine[7] - fine[round(7 - every, 2)] == pytest.approx(every, abs=0.004)


def test_the_seed_draws_the_speeds_that_are_not_given(run):
    ends = [track(run(TWO, duration=8, every=8, seed=seed)[1], "b")[8] for seed in (0, 0, 1)]
    assert ends[0] == ends[1] != ends[2]


def test_storeys_are_read_and_written(run):
    upstairs = [
        feature("floor", box(0, 0, 10, 10), storey="up"),
        feature("link", LineString([(5, 5), (8, 5)]), id="ramp", storey="up", to_storey="0"),
    ]
    summary, rows = run("time,id,x,y,door,storey\n0,a,2,5,west,up\n", hall() + upstairs, duration=60)
    assert (rows[0]["storey"], rows[-1]["storey"], summary.left) == ("up", "0", 1)


def test_dated_people_start_the_run_and_give_dated_rows(run):
    _, rows = run("time,id,x,y,door\n2025-03-01 09:00,=a,5,5,east\n", duration=1, every=1)
    assert [(row["time"], row["id"]) for row in rows] == [
        ("2025-03-01T09:00:00+00:00", "'=a"),
        ("2025-03-01T09:00:01+00:00", "'=a"),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("0,c,5,5,eastt,1", "did you mean 'east'"),
        ("0,c,500,5,east,1", "off the floor"),
        ("0,c,5,5,east,134", "speed is 134"),
        ("0,a,5,5,east,1", "earlier line"),
        ("0,c,five,5,east,1", "x is 'five'"),
    ],
)
def test_a_bad_row_is_reported_and_the_others_walk(run, row, cause):
    summary, _ = run(f"{TWO}{row}\n", duration=1)
    assert summary.people == 2
    assert summary.rejected[0].first.place == "line 4"
    assert cause in summary.rejected[0].first.cause


@pytest.mark.parametrize(
    ("people", "options", "cause"),
    [
        ("time,id,x,y,door\n", {}, "lists nobody"),
        ("time,id,x,y\n0,a,5,5\n", {}, "no column door"),
        ("time,id,x,y,door\n1700000000,a,5,5,east\n", {}, "after the run has ended"),
        (TWO, {"step": 5}, "step"),
        (TWO, {"every": 0}, "every is 0"),
    ],
)
def test_what_cannot_run_is_refused_with_the_cause(run, people, options, cause):
    with pytest.raises(InputError, match=cause):
        run(people, duration=1, **options)


def test_the_command_closes_with_a_summary(tmp_path):
    (tmp_path / "people.csv").write_text(TWO)
    files = [write_site(tmp_path, hall()), "--people", tmp_path / "people.csv", "--out", tmp_path / "out.csv"]
    result = CliRunner().invoke(app, ["simulate", *map(str, files), "--duration", "60"])
    assert result.exit_code == 0
    assert "Of 2 people, 2 left" in result.output
