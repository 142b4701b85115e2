import pytest
from shapely import box
from support.films import GROUND_POINTS, PLAN, RATE, RtspCamera, picture, three_walkers, write_video
from support.live import client_for, live, served
from support.servers import eventually
from support.sites import feature, write_site

from crowdtwin.ingest.errors import InputError


@pytest.fixture
def camera(tmp_path):
    video = write_video(tmp_path / "loop.avi", (picture(three_walkers(n / RATE)) for n in range(8 * RATE)))
    with RtspCamera(tmp_path, video) as server:
        yield server


def reading(client):
    (row,) = client.get("/api/occupancy").json()
    return row["basis"], round(row["count"] or 0)


def link(client):
    return next(one for one in client.get("/api/links").json() if one["name"].startswith("camera"))


@pytest.mark.parametrize("wait_for_unknown", [False, pytest.param(True, marks=pytest.mark.soak)])
def test_a_stream_that_stalls_or_restarts_comes_back(tmp_path, camera, monkeypatch, wait_for_unknown):
    monkeypatch.setenv("CROWDTWIN_CAMERA_MAIN_HALL_PASSWORD", camera.password)
    cameras = [{"id": "main-hall", "url": camera.url, "ground_points": GROUND_POINTS}]
    with live(
        tmp_path, [*PLAN, feature("coverage", box(-10, -2, 10, 16), id="main-hall")], cameras=cameras
    ) as client:
        for lose, restore in ((camera.stall, lambda: camera.stall(False)), (camera.stop, camera.start)):
            eventually(lambda: reading(client) == ("measured", 3))
            lose()
            if wait_for_unknown:  # the simulator stands in for a while first
                eventually(lambda: reading(client)[0] == "unknown")
            eventually(lambda: reading(client)[0] != "measured" and not link(client)["up"])
            eventually(lambda: "main-hall sends no picture" in client.get("/api/alerts").text)
            restore()
        eventually(lambda: reading(client) == ("measured", 3))


def test_a_wrong_password_is_reported_and_never_shown(tmp_path, camera, monkeypatch, capfd):
    monkeypatch.setenv("CROWDTWIN_CAMERA_PASSWORD", "hunter2")
    for verbose in ("OPENCV_FFMPEG_DEBUG", "OPENCV_VIDEOIO_DEBUG"):
        monkeypatch.setenv(verbose, "1")
    monkeypatch.setenv("OPENCV_LOG_LEVEL", "DEBUG")
    monkeypatch.setenv("OPENCV_FFMPEG_LOGLEVEL", "56")  # its most talkative
    site = write_site(tmp_path, cameras=[{"id": "camera", "url": camera.url}])
    with served(site, tmp_path / "state") as (process, url), client_for(url) as client:
        assert "check its address, password" in eventually(lambda: link(client)["problem"])
        said = client.get("/api/links").text + client.get("/api/sources").text
        process.terminate()
        said += process.stdout.read()
    said += capfd.readouterr().out
    assert "hunter2" not in said
    assert "rtsp" not in said.lower()  # nor anything else that the libraries say of the stream


def test_a_missing_password_stops_the_start(tmp_path):
    cameras = [{"id": "gate", "url": "rtsp://me:{password}@127.0.0.1/"}]
    with (
        pytest.raises(InputError, match="set CROWDTWIN_CAMERA_GATE_PASSWORD"),
        live(tmp_path, cameras=cameras),
    ):
        pass
