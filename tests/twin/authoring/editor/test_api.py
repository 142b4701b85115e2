"""Set-up through the running service."""

import io

import numpy as np
import pytest
from PIL import Image
from shapely import box
from shapely.geometry import mapping
from support.films import project
from support.live import counts, live

from crowdtwin.twin.authoring.editor.homography_fit import fit_points

SITE = "/api/setup/site"


def test_the_twin_takes_up_a_saved_site_and_keeps_what_it_knew(tmp_path):
    with live(tmp_path) as client:
        for total in (1000, 1040):
            client.post(
                "/api/observations", json={"door": "main", "in": total, "out": 0, "running_total": True}
            )
        client.post("/api/actions/door", json={"door": "main", "state": "in_only"}).raise_for_status()
        assert counts(client)["hall"] == pytest.approx(40, abs=1)

        draft = client.get(SITE).json()["draft"]
        draft["shapes"][0] |= {"capacity": 500, "geometry": mapping(box(0, 0, 10, 10))}
        draft["shapes"] += [
            {"kind": "floor", "geometry": mapping(box(0, 0, 20, 10))},
            {"kind": "zone", "id": "new"},
        ]
        assert client.put(SITE, json=draft, timeout=300).json()["opened"]

        assert counts(client) == {"hall": pytest.approx(40, abs=1), "annex": None, "new": None}
        assert client.get("/api/situation").json()["doors"] == {"main": "in_only"}
        client.post("/api/observations", json={"door": "main", "in": 1045, "out": 0, "running_total": True})
        assert counts(client)["hall"] == pytest.approx(45, abs=1)
        assert client.put(SITE, json=draft).status_code == 409


def test_nothing_else_can_be_changed(tmp_path):
    with live(tmp_path) as client:
        before, draft = (tmp_path / "site.yaml").read_text(), client.get(SITE).json()["draft"]
        for change in (
            {"webhook": {"url": "http://127.0.0.1/"}},
            {"plan": "other.geojson"},
            {"sensors": [{"id": "a", "format": "video", "url": "rtsp://127.0.0.1/"}]},
            {"sensors": [{"id": "a", "format": "xovis", "topic": "a/#"}]},
            {"shapes": draft["shapes"] * 2},
            {"shapes": [{"kind": "floor"}]},
        ):
            assert client.put(SITE, json=draft | change).status_code == 422, change
    assert (tmp_path / "site.yaml").read_text() == before


def test_a_picture_of_several_megabytes_is_taken_and_served_encoded_anew(tmp_path):
    noise = np.random.default_rng(0).integers(0, 256, (600, 1200, 3), np.uint8)
    Image.fromarray(noise).save(upload := io.BytesIO(), "bmp")
    with live(tmp_path) as client:
        image = client.post("/api/setup/picture", content=upload.getvalue()).json()["image"]
        assert not (tmp_path / image).exists()
        draft = client.get(SITE).json()["draft"] | {"backdrops": [{"image": image, "width": 40}]}
        client.put(SITE, json=draft).raise_for_status()
        (row,) = client.get("/api/backdrops").json()
        served = client.get(row["url"])
    assert (row["height"], served.headers["content-type"]) == (20, "image/png")
    assert (np.asarray(Image.open(io.BytesIO(served.content))) == noise).all()


def test_a_site_that_was_broken_meanwhile_is_not_opened(tmp_path):
    with live(tmp_path) as client:
        (tmp_path / "site.yaml").write_text("name: test\ntimezone: Vienna\n")
        assert "line 2: timezone" in client.get(SITE).json()["detail"]


def test_the_error_of_a_fit_is_no_smaller_than_at_spots_that_it_has_not_seen():
    random, told, true = np.random.default_rng(0), [], []
    for _ in range(40):
        x, y = random.uniform((-5, 0), (5, 12), (40, 2)).T
        u, v = project(x, y)
        clicked = np.column_stack([u, v, x, y]) + random.normal(0, (1, 1, 0.1, 0.1), (40, 4))
        fit = fit_points(clicked[:8].tolist())
        *found, depth = np.array(fit.to_floor) @ [u, v, np.ones(40)]
        told.append(fit.error)
        true.append(np.sqrt(np.mean(np.hypot(*(found / depth - [x, y]))[8:] ** 2)))
    assert 1 <= np.median(told) / np.median(true) < 2
