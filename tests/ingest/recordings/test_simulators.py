"""One walk, as each simulator or archive writes it: person 4 goes east at 1.25 m/s, sampled every 0.4 s."""

import gzip
import json
import sqlite3
import sys
from contextlib import closing
from datetime import UTC

import h5py
import numpy as np
import pedpy
import pytest
from support.sites import hall, write_site

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.read_options import ReadOptions
from crowdtwin.ingest.tables import read_recording
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.studies.simulation.runner import SimulationOptions, simulate

FRAMES = range(1, 5)
WALK = [(0.4 * frame, 4, 0.5 * frame, 2) for frame in FRAMES]
FLOOR = "POLYGON ((0 0, 0 4, 9 4, 9 0, 0 0))"


def rows(header, row, frames=FRAMES):
    lines = (
        row.format(f=f, t=f * 0.4, x=f * 0.5, t1=f * 0.4 + 0.4, x1=f * 0.5 + 0.5, cm=f * 50) for f in frames
    )
    return header + "".join(f"{line}\n" for line in lines)


def walk_in(path, *settings):
    recording = read_recording(path, UTC, ReadOptions.parse(settings))
    assert recording.rejections == ()
    found = recording.rows
    return np.column_stack([found["time"] / 1e6, found["id"].astype(int), found["x"], found["y"]])


TEXTS = {
    "Pathfinder": (
        rows('"t","id","name","active","x","y","z"\n"s","","","","m","m","m"\n', '{t},4,"00004",1,{x},2,0')
        + '2,4,"00004",0,2,2,0\n',
    ),
    "Pathfinder's JSON": (
        json.dumps({"4": {"name": "a"} | {t: {"position": {"x": x, "y": y, "z": 0}} for t, _, x, y in WALK}}),
    ),
    "Vadere": (
        rows(
            "#IDXCOL=2,DATACOL=6,SEP=' '\npedestrianId simTime endTime-PID1 startX-PID1 startY-PID1 "
            "endX-PID1 endY-PID1 targetId-PID2\n",
            "4 {t} {t1} {x} 2 {x1} 2 3",
            FRAMES[:-1],
        ),
        "fps=2.5",
    ),
    "Vadere's older": (rows("timeStep pedestrianId x-PID1 y-PID1\n", "{f} 4 {x} 2"), "fps=2.5"),
    "PeTrack without comments": (rows("", "4 {f} {cm} 200 176"), "fps=2.5", "units=cm"),
    "PeTrack's CSV": (rows("# framerate: 2.5 fps\nid,frame,x[cm],y[cm],z[cm]\n", "4,{f},{cm},200,176"),),
    "a table of frames": (rows("frame,track_id,pos_x,pos_y\n", "{f},4,{x},2"), "fps=2.5"),
    "a table in centimetres": (rows("time,id,x (cm),y (cm)\n", "{t},4,{cm},200"),),
    "a date and a time": (rows("date,time,id,x,y\n", "1970-01-01,00:00:{t:06.3f},4,{x},2"),),
    "other headings": (rows("s,who,e,n\n", "{t},4,{x},2"), "time=s", "id=who", "x=e", "y=n"),
}


@pytest.mark.parametrize("form", TEXTS)
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_text(tmp_path, form, pack):
    text, *settings = TEXTS[form]
    (tmp_path / "run").write_bytes(pack(text.encode()))
    assert walk_in(tmp_path / "run", *settings) == pytest.approx(np.array(WALK))


def test_someone_stands_between_two_of_vaderes_steps(tmp_path):
    steps = "pedestrianId simTime endTime startX startY endX endY\n1 0 1 0 0 1 0\n1 3 4 1 0 2 0\n"
    (tmp_path / "a.traj").write_text(steps)
    assert walk_in(tmp_path / "a.traj", "fps=1")[:, 2].tolist() == [0, 1, 1, 1, 2]


def test_a_missing_rate_and_unit_are_asked_for_together(tmp_path):
    (tmp_path / "a.txt").write_text(TEXTS["PeTrack without comments"][0])
    with pytest.raises(InputError, match="`--read fps=25` and `--read units=cm`"):
        walk_in(tmp_path / "a.txt")


def test_jupedsim_and_the_archive_are_read_through_pedpy(tmp_path, monkeypatch):
    samples = [(4, frame, 0.5 * frame, 2.0) for frame in FRAMES]
    with closing(sqlite3.connect(tmp_path / "run.sqlite")) as database, database:
        database.executescript(
            "CREATE TABLE trajectory_data (id, frame, pos_x, pos_y);"
            "CREATE TABLE metadata (key, value); INSERT INTO metadata VALUES ('version', 1), ('fps', 2.5);"
            f"CREATE TABLE geometry (wkt); INSERT INTO geometry VALUES ('{FLOOR}');"
        )
        database.executemany("INSERT INTO trajectory_data VALUES (?, ?, ?, ?)", samples)
    with h5py.File(tmp_path / "run.h5", "w") as archive:
        archive["trajectory"] = np.array(samples, [("id", int), ("frame", int), ("x", float), ("y", float)])
        archive["trajectory"].attrs["fps"] = 2.5
        archive.attrs["wkt_geometry"] = FLOOR
    for name in ("run.sqlite", "run.h5"):
        assert walk_in(tmp_path / name) == pytest.approx(np.array(WALK))
        assert read_recording(tmp_path / name, UTC).walkable_area == FLOOR
    h5py.File(tmp_path / "other.h5", "w").close()
    with pytest.raises(InputError, match="is not the Jülich archive's HDF5"):
        walk_in(tmp_path / "other.h5")
    monkeypatch.setitem(sys.modules, "pedpy", None)
    with pytest.raises(InputError, match=r"pip install 'crowdtwin\[pedpy\]'"):
        walk_in(tmp_path / "run.h5")


def test_pedpy_opens_what_simulate_writes(tmp_path):
    site = load_site(write_site(tmp_path, hall()))
    (tmp_path / "people.csv").write_text(f"time,id,x,y,door\n0,ann,5,3,{site.doors[0].id}\n")
    for name in ("tracks.txt", "tracks.csv"):
        simulate(site, tmp_path / "people.csv", tmp_path / name, SimulationOptions(duration=1.2, every=0.4))
    opened = pedpy.load_trajectory(trajectory_file=tmp_path / "tracks.txt")
    written = read_recording(tmp_path / "tracks.csv", UTC).rows
    assert (opened.data["frame"] / opened.frame_rate).tolist() == pytest.approx([0, 0.4, 0.8, 1.2])
    assert (
        opened.data["x"].tolist() == written["x"].tolist() == walk_in(tmp_path / "tracks.txt")[:, 2].tolist()
    )
