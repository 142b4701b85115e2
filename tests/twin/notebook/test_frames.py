"""Data frames in, and data frames out."""

import warnings
from datetime import UTC, date, datetime, timedelta
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
import polars as pl
import pytest
from support.live import ROOMS
from support.sites import hall, write_site

import crowdtwin as ct
from crowdtwin.ingest.memory_tables import table_source
from crowdtwin.twin.studies.reading import read_input

VIENNA = ZoneInfo("Europe/Vienna")
LIBRARIES = pytest.mark.parametrize("make", [pd.DataFrame, pl.DataFrame], ids=["pandas", "polars"])
TRACKS = {"time": [0.0, 0.0, 0.04], "id": [1, 2, 1], "x": [2.0, 3.0, 2.05], "y": [5.0, 8.0, 5.0]}

pytestmark = pytest.mark.filterwarnings("error::crowdtwin.ResultWarning")


@pytest.fixture(scope="module")
def rooms():
    return ct.make_site(
        settings=ROOMS | {"timezone": "Europe/Vienna", "zones": [{"id": "hall", "capacity": 100}]}
    )


@pytest.fixture(scope="module")
def planned(tmp_path_factory):
    return ct.load_site(str(write_site(tmp_path_factory.mktemp("hall"), hall())))


def read(site, given):
    recording = read_input(table_source(given), site)
    return {name: column.tolist() for name, column in recording.rows.items()}, recording.rejections


def counts(start=datetime(2026, 3, 2, 9, tzinfo=VIENNA)):
    """40 people come in each of the first three minutes, and 10 leave in the fourth."""
    times = [start + timedelta(minutes=minute) for minute in range(5)]
    return {"time": times, "door": ["main"] * 5, "in": [0, 40, 40, 40, 0], "out": [0, 0, 0, 0, 10]}


@pytest.mark.parametrize(
    "shaped",
    [
        pl.DataFrame,
        pl.LazyFrame,
        dict,
        lambda c: pd.DataFrame(c, index=[7, 3, 7]),
        lambda c: pd.DataFrame(c).set_index(["id", "time"]),
        lambda c: pd.DataFrame(c).set_index("id", drop=False),
        lambda c: pd.DataFrame(c).convert_dtypes(),
        lambda c: pd.DataFrame(c).astype({"id": "category", "time": "float32"}),
        lambda c: pd.DataFrame(c).astype({"id": float}),
        lambda c: pd.DataFrame(c).assign(time=lambda f: pd.to_timedelta(f.time, "s")),
        lambda c: pd.DataFrame(c).assign(time=lambda f: pd.to_datetime(f.time, unit="s", utc=True)),
        lambda c: pd.DataFrame(c).rename(columns={"id": "ID", "x": "X (m)"}).assign(other=[[1], {}, None]),
        lambda c: pl.DataFrame(c).with_columns(pl.duration(milliseconds=pl.col("time") * 1000).alias("time")),
        lambda c: pl.DataFrame(c).with_columns(pl.col("id").cast(str).cast(pl.Categorical), other=[1, 2]),
    ],
)
def test_tracks_read_alike_however_the_frame_holds_them(planned, shaped):
    assert read(planned, shaped(TRACKS)) == (
        {"time": [0, 0, 40_000], "id": ["1", "2", "1"], "x": TRACKS["x"], "y": TRACKS["y"]},
        (),
    )


@pytest.mark.parametrize("make", [pl.DataFrame, pd.DataFrame, lambda c: pd.DataFrame(c).convert_dtypes()])
def test_a_blank_costs_only_its_row(planned, make):
    rows, rejections = read(planned, make(TRACKS | {"x": [2.0, None, 2.05]}))
    assert rows["id"] == ["1", "1"]
    assert [one.place for one in rejections] == ["row 2"]


def test_frame_numbers_take_their_rate_from_the_options_or_from_pedpy(planned):
    import pedpy

    rows = pd.DataFrame({"frame": [0, 0, 1], **{name: TRACKS[name] for name in ("id", "x", "y")}})
    with pytest.raises(ct.InputError, match="frame rate"):
        read(planned, rows)
    expected = read(planned, TRACKS)
    assert read(planned.with_read_options(ct.ReadOptions(fps=25)), rows) == expected
    assert read(planned, pedpy.TrajectoryData(rows, 25)) == expected


def test_a_time_with_a_timezone_keeps_its_instant_and_one_without_is_local(rooms):
    aware = pd.DataFrame(counts())
    expected = read(rooms, aware)
    assert expected[0]["time"][0] == ct.from_datetime(datetime(2026, 3, 2, 8, tzinfo=UTC))
    assert read(rooms, aware.assign(time=aware.time.dt.tz_convert("Asia/Tokyo"))) == expected
    assert read(rooms, aware.assign(time=aware.time.dt.tz_localize(None))) == expected
    assert read(rooms, aware.set_index("time").rename_axis(None)) == expected
    assert read(rooms, pl.DataFrame(counts())) == expected


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        (np.zeros((3, 4)), "is a ndarray: give a path"),
        (pd.Series([1]), "is a Series"),
        (pd.DataFrame([[1, 2]], columns=["x", "x"]), "two columns are named x"),
        (pd.DataFrame({"a": [1]}), "has the columns 'a'"),
        (pd.DataFrame(TRACKS).head(0), "no rows"),
        (pl.DataFrame(), "give one or more columns"),
        ("nowhere.csv", "nowhere.csv"),
    ],
)
def test_what_is_no_recording_is_refused_with_the_cause(rooms, given, cause):
    with pytest.raises(ct.InputError, match=cause):
        ct.replay(rooms, given)


@LIBRARIES
def test_a_replay_gives_frames_of_the_library_that_it_was_given(rooms, make):
    run = ct.replay(rooms, make(counts()), every=60)
    occupancy = run.occupancy
    assert type(occupancy) is type(run.alerts) is type(run.waits) is make
    assert [round(count) for count in occupancy["count"].to_list()[1:]] == [40, 80, 120, 110]
    assert occupancy["time"].to_list() == counts()["time"]
    assert str(occupancy["time"].to_list()[0].tzinfo) == "Europe/Vienna"
    assert run.crossings["in"].sum() == 120
    assert run.alerts["kind"].to_list()[0] == "capacity"
    assert run.alerts["opened"].to_list()[0] == counts()["time"][3]
    assert (run.waits.shape, run.paths.shape) == ((0, 7), (0, 5))
    blanks = occupancy["density"].isna().sum() if make is pd.DataFrame else occupancy["density"].null_count()
    assert blanks == 5


def test_the_frames_hold_what_the_files_hold(planned, tmp_path):
    seconds = np.arange(0, 4, 0.5)
    tracks = pd.DataFrame({"time": seconds, "id": "=a", "x": 13 + seconds, "y": 5})
    run = ct.replay(planned, tracks, every=1, horizons=[1], paths=True)
    ct.replay_recordings(planned, tracks, str(tmp_path), ct.ReplayOptions(every=1, horizons=(1,), paths=True))
    assert set(run.paths["id"]) == {"=a"}
    for name in ("occupancy", "forecast", "scores", "flows", "skill", "paths"):
        written = pd.read_csv(tmp_path / f"{name}.csv").replace("'=a", "=a")
        pd.testing.assert_frame_equal(getattr(run, name), written, check_dtype=False, atol=1e-3)


def test_rows_that_are_left_out_are_named_in_a_warning_at_the_callers_line(rooms):
    with pytest.warns(ct.ResultWarning, match="Left out 1 row: .*'side'") as caught:
        ct.replay(rooms, counts() | {"door": ["main"] * 4 + ["side"]}, forecast=False)
    assert caught[0].filename == __file__


def test_frames_and_files_replay_together(rooms, tmp_path):
    (tmp_path / "levels.csv").write_text("time,zone,count\n2026-03-02 09:10,hall,7\n")
    run = ct.replay(rooms, [pl.DataFrame(counts()), str(tmp_path / "levels.csv")], forecast=False, every=60)
    assert set(run.summary.sources) == {"table 1", "levels"}
    assert run.occupancy["count"][-1] == 7


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_the_engines_results_become_frames(rooms, library):
    run = ct.replay(rooms, counts(), forecast=False)
    engine = run.engine
    snapshot = engine.snapshot()
    now = ct.to_frame(snapshot, library=library, timezone=rooms.timezone)
    assert (now["time"][0], round(now["count"][0])) == (counts()["time"][-1], 110)
    assert ct.to_frame(snapshot.alerts, library=library)["severity"].to_list() == ["critical"]
    assert ct.to_frame([], library=library).shape[0] == 0
    forecast = ct.to_frame(engine.forecast_job([60, 600]).run(), library=library)
    assert forecast["horizon"].to_list() == [60, 600]
    edits = {
        "surge": ct.WhatIf(surges=(ct.Surge(door="main", people=50),)),
        "shut": ct.WhatIf(doors={"main": "closed"}),
    }
    swept = ct.to_frame(ct.sweep(engine, edits, [120]), library=library)
    assert swept["scenario"].to_list() == ["as it is", "surge", "shut"]
    assert swept["count"][1] > swept["count"][0] + 30
    read_back = ct.to_frame(ct.read_columns(counts(), VIENNA), library=library)
    assert (read_back["time"].to_list(), read_back["in"].to_list()) == (counts()["time"], counts()["in"])
    with pytest.raises(TypeError, match="a Replay is not one of"):
        ct.to_frame(run)


def test_a_state_or_a_mode_may_be_given_as_text(rooms):
    engine = ct.Engine(rooms)
    engine.submit(ct.SetMode(received=0, mode="evacuation"))
    engine.submit(ct.SetDoor(received=0, door="main", state="closed"))
    engine.advance(0)
    situation = engine.snapshot().situation
    assert situation.mode is ct.Mode.EVACUATION
    assert situation.doors["main"] is ct.Passage.CLOSED
    with pytest.raises(ct.InputError, match="'shut'"):
        engine.what_if_job(ct.WhatIf(doors={"main": "shut"}))


@LIBRARIES
def test_utilisation_comes_as_frames(rooms, make):
    times = [datetime(2026, 3, 2, 9, tzinfo=VIENNA) + timedelta(minutes=5 * step) for step in range(25)]
    levels = {"time": times, "zone": ["hall"] * 25, "count": [20] * 12 + [60] * 13}
    used = ct.utilisation(rooms, make(levels), first=date(2026, 3, 2))
    assert used.rooms["peak"].to_list()[-1] == 60
    assert used.rooms["peak_time"].to_list()[-1] == times[12]
    assert used.rooms["mean"].to_list()[-1] == pytest.approx(40, abs=1)
    assert str(used.days["date"].to_list()[0])[:10] == "2026-03-02"
    assert {20, 60} <= set(used.hours["mean"].to_list())
    assert used.doors["id"].to_list() == ["main"]


def test_counts_in_a_frame_can_be_learned(rooms):
    now = ct.from_datetime(counts()["time"][-1])
    with warnings.catch_warnings(action="error"):
        learned = ct.learn_counts(rooms, pd.DataFrame(counts()), ct.Memory(), now)
    assert learned.rows == 5
