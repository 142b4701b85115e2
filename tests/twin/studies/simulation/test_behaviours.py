import csv

import pytest
from shapely import Point
from support.sites import feature, hall, write_site
from typer.testing import CliRunner

from crowdtwin.twin.cli.main import app

DESK = feature("service", Point(10, 10), id="desk", service_time=10, spread=0)
TICKETS = {"journeys": [{"id": "tickets", "steps": [{"serve": "desk"}]}]}
HEADER = "time,id,x,y,door,speed"


@pytest.fixture
def run(tmp_path):
    def run(people, *options, features=(), **behaviours):
        """Returns what the command printed, and each person's rows."""
        (tmp_path / "people.csv").write_text(people)
        site, out = write_site(tmp_path, [*hall(), *features], behaviours=behaviours), tmp_path / "out.csv"
        files = [site, "--people", tmp_path / "people.csv", "--out", out]
        result = CliRunner().invoke(app, ["simulate", *map(str, [*files, "--duration", 120, *options])])
        tracks = {}
        for row in csv.DictReader(out.read_text().splitlines()) if result.exit_code == 0 else ():
            tracks.setdefault(row["id"], []).append(row)
        return result.output, tracks

    return run


def x_at(track, time):
    return next(float(row["x"]) for row in track if float(row["time"]) == time)


def test_journeys_are_given_by_name_and_their_waits_close_the_run(run):
    people = f"{HEADER},journey\n0,a,9,10,east,1,tickets\n0,b,8,10,east,1,tickets\n0,c,8,3,east,1,\n"
    output, tracks = run(f"{people}0,d,8,5,east,1,ticket\n", "--states", features=[DESK], **TICKETS)
    states = {name: {row["state"] for row in track} for name, track in tracks.items()}
    assert states == {"a": {"walk", "served"}, "b": {"walk", "queue", "served"}, "c": {"walk"}}
    assert "desk served 2, after 5.0 s on average and 10.0 s at most; 0 still in line" in output
    assert "no journey 'ticket': did you mean 'tickets'" in output


def test_without_the_column_journeys_are_drawn(run):
    output, tracks = run(f"{HEADER}\n0,a,5,5,east,1\n", features=[DESK], **TICKETS)
    assert "desk served 1" in output
    assert list(tracks["a"][0]) == ["time", "id", "x", "y"]


def test_delays_and_groups_need_nothing_in_the_site_file(run):
    rows = ["0,a,3,3,east,1,10,", "0,b,3,10,east,0.8,,x", "0,c,3,11,east,1.7,,x", "0,d,27,17,west,1.5,,x"]
    output, tracks = run("\n".join([f"{HEADER},delay,group", *rows]))
    assert x_at(tracks["a"], 10) == pytest.approx(3, abs=0.05)
    assert x_at(tracks["a"], 15) > 7
    assert [x_at(tracks[name], 15) - x_at(tracks[name], 5) for name in "bcd"] == pytest.approx(
        [10, 10, -15], abs=0.5
    )
    assert "1 group." in output


def test_the_site_s_social_graph_makes_groups_of_its_strong_ties(run, tmp_path):
    (tmp_path / "friends.csv").write_text("a,b,weight\na,b,0.9\nb,c,0.1\nc,stranger,1\n")
    people = f"{HEADER}\n0,a,3,9,east,1\n0,b,3,10,east,1.5\n0,c,3,13,east,1.5\n"
    _, tracks = run(people, groups={"ties": "friends.csv"})
    assert [x_at(tracks[name], 15) - x_at(tracks[name], 5) for name in "abc"] == pytest.approx(
        [10, 10, 15], abs=0.5
    )


def test_doors_close_and_open_on_time(run):
    shut = ["--door", "5:east=closed", "--door", "0:west=in_only", "--door", "20.5:east=open"]
    _, tracks = run(f"{HEADER}\n0,a,5,10,east,1\n", *shut)
    assert x_at(tracks["a"], 20) == pytest.approx(x_at(tracks["a"], 9), abs=0.1)
    assert float(tracks["a"][-1]["time"]) == pytest.approx(24 + 15.5, abs=1.5)


@pytest.mark.parametrize("model", [[], ["--quick"]])
def test_the_time_to_clear_does_not_depend_on_how_often_rows_are_written(run, model):
    def time_to_clear(every):
        options = ["--evacuate", 4, "--every", every, "--door", "4:east=closed", *model]
        output, _ = run(f"{HEADER}\n0,a,17,10,east,1\n", *options)
        return float(output.split("The site was clear ")[1].split(" s after the alarm")[0])

    assert time_to_clear(0.07) == time_to_clear(30) == pytest.approx(20, rel=0.08)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--quick"], "say when the evacuation starts"),
        (["--evacuate", 500], "give 0 to 120 s"),
        (["--evacuate", 100], "Everyone had left before the alarm"),
        (["--evacuate", 1, "--door", "0:east=closed", "--door", "0:west=closed"], "not clear by the end"),
        (["--door", "east=closed"], "as in 30:east=closed"),
        (["--door", "5:eastt=closed"], "did you mean 'east'"),
        (["--door", "5:east=close"], "did you mean 'closed'"),
    ],
)
def test_what_does_not_work_out_is_said(run, options, message):
    assert message in run(f"{HEADER}\n0,a,25,10,east,1\n", *options)[0]
