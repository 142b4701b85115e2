import csv
import json

import numpy as np
import pytest
from support.films import GROUND_POINTS, PLAN, RATE, milling, picture, three_walkers, write_video
from support.sites import write_site

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.studies.replay.batch import ReplayOptions, replay_recordings


def replayed(folder, videos, features=None, cameras=({"id": "camera"},)):
    site = load_site(write_site(folder, features, cameras=list(cameras)))
    return replay_recordings(site, videos, folder / "out", ReplayOptions(every=1, forecast=False))


def film(path, scene, seconds, codec="MJPG"):
    return write_video(path, (picture(scene(n / RATE)) for n in range(seconds * RATE)), codec)


def test_a_camera_alone_raises_an_alert(tmp_path):
    video = film(tmp_path / "a.MP4", lambda t: milling(t, run_from=8), 10, "mp4v")
    replayed(tmp_path, [video])
    opened = json.loads((tmp_path / "out/alerts.jsonl").read_text().splitlines()[0])
    assert opened["kind"] == "dispersal"
    assert 8 < opened["time"] < 9.5
    assert {path.suffix for path in (tmp_path / "out").iterdir()} == {".csv", ".jsonl"}


def test_a_placed_camera_counts_at_the_rate_that_the_site_gives(tmp_path):
    camera = {"id": "camera", "fps": 5, "ground_points": GROUND_POINTS}
    summary = replayed(tmp_path, [film(tmp_path / "a.avi", three_walkers, 5)], PLAN, [camera])
    last = list(csv.DictReader((tmp_path / "out/occupancy.csv").read_text().splitlines()))[-1]
    assert (summary.seconds, summary.alerts, summary.rejected) == (9.8, {}, ())
    assert float(last["count"]) == pytest.approx(3, abs=0.5)


def test_a_file_cut_short_is_replayed_as_far_as_it_goes(tmp_path):
    video = film(tmp_path / "a.avi", three_walkers, 10)
    video.write_bytes(video.read_bytes()[: video.stat().st_size // 3])
    summary = replayed(tmp_path, [video])
    assert (round(summary.seconds), summary.alerts) == (3, {})


@pytest.mark.parametrize(
    ("names", "cameras", "cause"),
    [
        (["a.avi"], [], "a video needs a camera"),
        (["a.avi"], ["b", "c"], "as b.avi"),
        (["a.avi", "b.avi"], ["c"], "both videos of camera 'c'"),
        (["junk.mkv"], ["c"], "no frame can be decoded"),
        (["absent.mp4"], ["c"], "no such file"),
    ],
)
def test_videos_that_do_not_fit_are_refused(tmp_path, names, cameras, cause):
    (tmp_path / "junk.mkv").write_bytes(np.random.default_rng(0).bytes(5000))
    for name in ("a.avi", "b.avi"):
        write_video(tmp_path / name, [picture([])])
    with pytest.raises(InputError, match=cause):
        replayed(tmp_path, [tmp_path / name for name in names], cameras=[{"id": id} for id in cameras])


@pytest.mark.parametrize(
    ("features", "keys", "cause"),
    [
        (None, {"url": "rtsp://me:hunter2@cam/"}, "holds a password"),
        (None, {"url": "rtsp://me:hunter2/#@cam/"}, "holds a password"),
        (None, {"url": "http://cam/video?user=me&password=hunter2"}, "holds a password"),
        (None, {"url": "file:///hunter2"}, "give an address such as"),
        (None, {"url": "rtsp://cam/", "device": 0}, "not both"),
        (None, {"model": {"path": "a.onnx"}}, "needs ground_points"),
        (None, {"ground_points": GROUND_POINTS}, "need a plan"),
        (PLAN, {"ground_points": GROUND_POINTS, "storey": "roof"}, "no storey 'roof'"),
    ],
)
def test_mistakes_in_a_camera_are_named_without_its_password(tmp_path, features, keys, cause):
    with pytest.raises(InputError, match=cause) as error:
        load_site(write_site(tmp_path, features, cameras=[{"id": "camera", **keys}]))
    assert "hunter2" not in str(error.value)
