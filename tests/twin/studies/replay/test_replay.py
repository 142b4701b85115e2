import csv
import json

import numpy as np
import pytest
from support.sites import hall, write_site
from typer.testing import CliRunner

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.times import microseconds
from crowdtwin.twin.cli.main import app
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.studies.replay.batch import ReplayOptions, replay_recordings
from crowdtwin.twin.studies.replay.inputs import InputFiles

ROOM = {
    "timezone": "Europe/Vienna",
    "zones": [{"id": "room", "capacity": 20}],
    "doors": [{"id": "main", "into": "room"}],
}
HALL = {"features": hall(), "zones": [{"id": "left", "capacity": 3}], "forecast": {"budget": 50_000}}


def levels(*rows):
    return "time,zone,count\n" + "".join(f"{time},room,{count}\n" for time, count in rows)


def walkers(until, names=range(30)):
    """One person enters each second and crosses the hall, seen at 2.5 Hz."""
    rows = [
        f"{time:.1f},{name},{1.5 + 1.2 * (time - start):.2f},{2 + start * 7 % 16}\n"
        for time in np.arange(0, until + 0.01, 0.4)
        for start, name in enumerate(names)
        if 0 <= time - start < 22
    ]
    return "time,id,x,y\n" + "".join(rows)


def crush(start, end):
    """People who stand at 7 per m²."""
    places = 0.38 * np.mgrid[60:69, 20:29].reshape(2, -1).T
    moments = np.arange(start, end, 0.4)
    return "".join(f"{t:.1f},c{n},{x:.2f},{y:.2f}\n" for t in moments for n, (x, y) in enumerate(places))


@pytest.fixture
def run(tmp_path):
    def run(keys, *texts, **options):
        files = [tmp_path / f"input-{number}.csv" for number in range(len(texts))]
        for file, text in zip(files, texts, strict=True):
            file.write_text(text)
        out = tmp_path / "out"
        summary = replay_recordings(
            load_site(write_site(tmp_path, **keys)), files, out, ReplayOptions(**options)
        )
        written = {
            path.stem: list(csv.DictReader(path.read_text().splitlines())) for path in out.glob("*.csv")
        }
        written["alerts"] = [json.loads(line) for line in (out / "alerts.jsonl").read_text().splitlines()]
        return summary, written

    return run


def times(rows):
    return sorted({float(row["time"]) for row in rows})


def test_reports_fall_on_multiples_from_the_first_observation_to_the_last(run):
    summary, written = run(ROOM, levels((50, 1), (120, 9), (121, 15), (240, 4)), every=60, horizons=(900,))
    assert times(written["occupancy"]) == times(written["scores"]) == [60, 120, 180, 240]
    assert times(written["forecast"]) == [60, 120, 180, 240]
    assert float(written["occupancy"][1]["count"]) == pytest.approx(9, abs=1)
    assert (summary.rows, summary.reports, summary.seconds) == (4, 4, 190)
    assert times(written["capacity"]) == [60, 120, 180, 240]


def test_times_are_written_in_the_form_of_the_input(run):
    _, written = run(ROOM, levels(("2024-07-01 12:00", 1)), every=60)
    assert written["occupancy"][0]["time"] == "2024-07-01T12:00:00+02:00"


def test_reports_pause_an_hour_after_the_last_input(run):
    _, written = run(ROOM, levels((0, 1), (86_000, 1), (86_400, 1)), every=1800, forecast=False)
    assert times(written["occupancy"]) == [0, 1800, 3600, 86_400]


def test_alerts_after_the_last_report_are_written(run):
    summary, written = run(ROOM, levels((0, 1), *((t, 90) for t in range(60, 600, 60))), every=3600)
    assert times(written["occupancy"]) == [0]
    assert ("capacity", "open") in {(event["kind"], event["state"]) for event in written["alerts"]}
    assert summary.alerts["capacity"] == 1


def test_nothing_is_written_before_from_but_the_twin_learns(run):
    doors = "time,door,in,out\n" + "".join(f"{t},main,9,0\n" for t in range(0, 601, 60))
    _, whole = run(ROOM, doors, every=60)
    _, late = run(ROOM, doors, every=60, since=microseconds(480))
    assert late["occupancy"] == whole["occupancy"][8:]
    assert times(late["forecast"]) == [480, 540, 600]
    # Advice needs forecasts, which begin with the reports, so only the whole run has given some by then.
    late, whole = (run(ROOM, doors, every=60, forecast=False, since=s)[1] for s in (microseconds(480), 0))
    assert late["alerts"] == [event for event in whole["alerts"] if event["time"] >= 480] != whole["alerts"]


@pytest.mark.parametrize(("span", "every"), [(600, 1), (86_400, 60), (30 * 86_400, 1800)])
def test_the_default_interval_suits_the_length_of_the_input(tmp_path, span, every):
    (tmp_path / "levels.csv").write_text(levels(*((t, 1) for t in range(0, span + 1, min(span, 3600)))))
    site = load_site(write_site(tmp_path))
    assert InputFiles([tmp_path / "levels.csv"], site).round_interval(0) == every


def test_files_of_one_name_are_two_sources_and_one_file_given_twice_is_one(tmp_path):
    files = [tmp_path / "north" / "tracks.csv", tmp_path / "south" / "tracks.csv"]
    for file in files:
        file.parent.mkdir()
        file.write_text(walkers(0))
    sources = [frame.source for frame in InputFiles([*files, files[0]], load_site(write_site(tmp_path)))]
    assert len(sources) == len(set(sources)) == 2


def test_later_input_changes_nothing(run):
    options = {"every": 4, "horizons": (2, 6), "paths": True}
    short, long = (run(HALL, walkers(until), **options)[1] for until in (20, 28))
    del short["skill"], long["skill"]  # it is written at the end
    assert short["paths"]
    assert short["alerts"]
    assert short == {name: [row for row in rows if float(row["time"]) <= 20] for name, rows in long.items()}


@pytest.mark.parametrize("other", [{"every": 1.5}, {"horizons": (1, 9)}, {"threads": 2}, {"forecast": False}])
def test_estimates_and_alerts_do_not_depend_on_the_options(run, other):
    usual = {"every": 6, "horizons": (3,)}
    tracks = walkers(24) + crush(10, 20)
    first, second = (run(HALL, tracks, **options)[1] for options in (usual, usual | other))
    for name in ("occupancy", "scores"):
        assert first[name] == [row for row in second[name] if float(row["time"]) % 6 == 0]
    assert of_the_crowd(first["alerts"]) == of_the_crowd(second["alerts"]) != []
    if "threads" in other:
        assert first == second


def of_the_crowd(events):
    """A capacity alert may rest on a forecast."""
    return [event for event in events if event["kind"] != "capacity"]


def test_ids_stay_text_in_a_spreadsheet(run):
    _, written = run(HALL, walkers(8, ["-5", "=1+1", '"a,b"', "007"]), every=8, horizons=(1,), paths=True)
    assert {row["id"] for row in written["paths"]} == {"-5", "'=1+1", "a,b", "007"}


def test_only_the_files_of_an_earlier_run_are_replaced(run, tmp_path):
    run(HALL, walkers(4), every=4, horizons=(1,), paths=True)
    (tmp_path / "out" / "mine.csv").write_text("a\n1\n")
    _, written = run(ROOM, levels((0, 1)), forecast=False)
    assert written.keys() == {"occupancy", "forecast", "scores", "alerts", "mine"}
    assert written["forecast"] == written["alerts"] == []


def test_the_sites_schedule_is_used_and_its_bad_rows_are_counted(run, tmp_path):
    (tmp_path / "week.csv").write_text("start,end,zone,people\n1800,9000,room,15\n0,60,attic,5\n")
    rows, options = levels((0, 0), (600, 0)), {"every": 600, "horizons": (3600,)}
    summary, booked = run(ROOM | {"schedule": "week.csv"}, rows, **options)
    assert float(booked["forecast"][-1]["count"]) > float(
        run(ROOM, rows, **options)[1]["forecast"][-1]["count"]
    )
    assert [cause.first.source for cause in summary.rejected] == ["week.csv"]


def test_rejections_are_counted_by_cause(run):
    doors = "time,door,in,out\n0,main,1,0\n1,mian,1,0\n2,main,x,0\n3,main,y,0\n4,main,z,0\n5,mian,1,0\n"
    summary, _ = run(ROOM, doors)
    assert [(cause.rows, cause.first.cause) for cause in summary.rejected] == [
        (3, "in is 'x': give a number"),
        (2, "the site has no door 'mian': did you mean 'main'?"),
    ]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        (levels(), {}, "no rows to replay"),
        (walkers(2), {}, "tracks need a plan"),
        (levels((0, 1)), {"since": 1}, "after the last observation"),
        (levels((0, 1)), {"every": 0}, "every is 0"),
        (levels((0, 1)), {"horizons": (0.1,)}, "0.4 s"),
        (levels((0, 1)), {"paths": True, "forecast": False}, "paths are forecasts"),
    ],
)
def test_what_cannot_run_is_refused_before_anything_is_written(run, tmp_path, text, options, cause):
    with pytest.raises(InputError, match=cause):
        run(ROOM, text, **options)
    assert not (tmp_path / "out").exists()


def command(folder, name, *options):
    (folder / name).write_text(levels((0, 1), (30, "many"), (60, 2)))
    arguments = [write_site(folder, **ROOM), folder / name, "--out", folder, *options]
    return CliRunner().invoke(app, ["replay", *map(str, arguments)], catch_exceptions=False)


def test_the_command_closes_with_a_summary(tmp_path):
    result = command(tmp_path, "levels.csv", "--every", 30, "--horizons", 30)
    assert result.exit_code == 0
    for phrase in (
        "2 rows",
        "3 reports",
        "Alerts: none",
        "if nothing changed",
        "levels.csv, line 3: count is 'many'",
    ):
        assert phrase in result.output


@pytest.mark.parametrize(
    ("name", "options", "cause"),
    [
        ("levels.csv", ["--from", "noon"], "--from is 'noon'"),
        ("levels.csv", ["--horizons", "1h"], "give seconds"),
        ("occupancy.csv", [], "would be overwritten"),
    ],
)
def test_the_command_names_a_wrong_option(tmp_path, name, options, cause):
    result = command(tmp_path, name, *options)
    assert result.exit_code == 1
    assert cause in result.output
