"""The steps of docs/guide/set-up.md, from an empty folder to a forecast."""

import re
import shlex
import subprocess
from contextlib import contextmanager

import pytest
import shapely
from playwright.sync_api import expect
from support.live import client_for, counts, launched, program, said_until
from support.servers import eventually, require
from support.setting_up import features, setting_up, site_file, write_plan_picture

from crowdtwin.twin.site.reader import read_site
from crowdtwin.twin.site.warnings import site_warnings


@contextmanager
def crowdtwin_setup(folder):
    with launched([*program(), "setup", folder, "--port=0", "--state", folder.parent / "state"]) as process:
        yield re.search(r"Set it up at (\S+)/setup", said_until(process, "Set it up at"))[1]


def test_a_plan_picture_becomes_a_live_site_with_a_counter_and_a_forecast(browser, tmp_path):
    folder, picture = tmp_path / "library", write_plan_picture(tmp_path / "plan.png")
    with crowdtwin_setup(folder) as url, client_for(url) as client, setting_up(browser, url) as user:
        page, at = user.page, user.on_picture
        page.get_by_label("Load a plan picture").set_input_files(picture)

        user.click(at((0, -1.2)), at((30, -1.2)))
        user.fill("Its real length", "30")

        user.drag(at((0, 0)), at((30, 20)))

        user.button("Make a zone of this floor").click()
        user.fill("Name", "hall")
        user.fill("Capacity", "120")

        user.tool("Door")
        user.drag(at((0, 8)), at((0, 12)))
        user.fill("Name", "main")
        expect(page.get_by_label("Into")).to_have_value("hall")

        user.save()
        expect(user.side).to_contain_text("Nothing heard yet")

        _, *arguments = shlex.split(user.side.locator("figure code").inner_text())
        subprocess.run([require("curl"), "--fail", "--noproxy", "*", *arguments], check=True)
        expect(user.side).to_contain_text(re.compile(r"Heard \d+ s ago: 3 in, 1 out"))

        page.get_by_role("link", name="See the forecast").click()
        expect(page.locator("main")).to_contain_text("hall")
        assert counts(client) == {"hall": pytest.approx(2, abs=0.5)}

        def forecast():
            return {row["horizon"]: row["count"] for row in client.get("/api/forecast").json()}

        eventually(lambda: forecast().get(900) is not None)

    reading = read_site(folder)
    assert not list(site_warnings(*reading))
    assert reading.site.space.zone_floor_areas == pytest.approx([600], rel=0.01)
    assert site_file(folder)["backdrops"][0]["width"] == pytest.approx(35, rel=0.005)
    (floor,), (door,) = features(folder, "floor"), features(folder, "door")
    assert shapely.geometry.shape(floor["geometry"]).boundary.covers(shapely.geometry.shape(door["geometry"]))
    assert door["properties"] == {"kind": "door", "id": "main", "into": "hall"}
