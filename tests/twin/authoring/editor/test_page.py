"""Drawing and saving, in a real browser against the real service."""

import re
import zipfile
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
import shapely
from playwright.sync_api import expect
from shapely import LineString, box
from support.access import TOKENS, VARIABLES
from support.browser import open_page
from support.live import client_for, live
from support.setting_up import TABLET, SetUp, features, setting_up, site_file, write_plan_picture
from support.sites import feature, write_site

from crowdtwin.twin.scenarios.station import SITE_FILE
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.site.reader import load_site

HALL = [
    feature("floor", box(0, 0, 30, 20)),
    feature("zone", box(0, 0, 30, 20), id="hall", tenant="city"),
    feature("door", LineString([(0, 8), (0, 12)]), id="main", into="hall"),
]


@pytest.fixture
def editing(browser, tmp_path):
    @contextmanager
    def start(plan=HALL, keys=None, **options):
        with (
            live(tmp_path, plan, **keys or {}) as client,
            setting_up(browser, client.base_url, **options) as user,
        ):
            yield user

    return start


def shape_of(folder, kind, index=-1):
    return shapely.geometry.shape(features(folder, kind)[index]["geometry"])


def near(*numbers):
    return pytest.approx(numbers, abs=0.06)


def test_every_kind_is_drawn_and_snaps_to_what_is_there(editing, tmp_path):
    with editing() as user:
        at = user.on_plan
        user.tool("Zone")
        user.drag(at((20, 10)), at((29.9, 19.9)))
        user.fill("Name", "hall")
        expect(user.side.get_by_role("alert")).to_have_text("The name hall is taken.")
        user.fill("Name", "reading <b>room</b>")
        user.fill("Capacity", "25")
        user.tool("Door")
        user.click(at((24, 10.1)), at((26, 9.9)))
        user.press("Enter", "o")
        user.click(*map(at, [(5, 5), (9, 5.1), (12, 12), (7, 8)]))
        user.press("Control+z")
        user.click(at((7, 9)), at((5, 5)))
        user.press("Backspace", "Control+z")  # deletes it, and brings it back
        user.press("l")
        user.drag(at((15, 0.1)), at((15.1, 19.9)))
        user.press("Escape", "w")
        user.drag(at((20, 10)), at((20.1, 19.9)))
        user.press("c")
        user.drag(at((2, 2)), at((12, 18)))
        user.save()
        expect(user.page.locator(".drawing")).to_contain_text("reading <b>room</b>")
    zone, door = shape_of(tmp_path, "zone"), shape_of(tmp_path, "door")
    assert (zone.bounds[:2], zone.bounds[2:]) == (near(20, 10), (30, 20))
    assert zone.boundary.covers(door)
    inner = {"kind": "door", "id": "door-1", "into": "reading <b>room</b>", "from": "hall"}
    assert features(tmp_path, "door")[-1]["properties"] == inner
    assert shape_of(tmp_path, "obstacle").bounds == near(19.9, 9.9, 20.1, 20.1)
    corners = shape_of(tmp_path, "obstacle", 0).exterior.coords[:-1]
    assert corners == [near(5, 5), near(9, 5), near(12, 12), near(7, 9)]
    left, bottom, right, top = shape_of(tmp_path, "line").bounds
    assert (right - left, bottom, top) == (0, 0, 20)
    assert shape_of(tmp_path, "coverage").bounds == near(2, 2, 12, 18)


def test_shapes_and_corners_move_and_undo_goes_past_a_save(editing, tmp_path):
    with editing([*HALL, feature("obstacle", box(10, 5, 14, 9))]) as user:
        at = user.on_plan
        user.click(at((12, 7)))
        user.drag(at((12, 7)), at((14, 7)))
        user.drag(at((16, 9)), at((18, 12)))
        user.save()
        assert shape_of(tmp_path, "obstacle").bounds == near(12, 5, 18, 12)
        assert shape_of(tmp_path, "obstacle").area == pytest.approx(42, abs=0.7)

        user.drag(at((15, 12)), at((15, 15)))
        user.click(at((12, 5)))
        user.press("Delete")
        user.save()
        corners = sorted(shape_of(tmp_path, "obstacle").exterior.coords[:-1], key=lambda xy: round(sum(xy)))
        assert corners[:2] == [near(18, 5), near(12, 12)]
        assert len(corners) == 4

        user.press(*["Control+z"] * 4, "Control+y", "Control+z")
        expect(user.button("Undo")).to_be_disabled()
        user.save()
        assert shape_of(tmp_path, "obstacle").equals(box(10, 5, 14, 9))
    assert features(tmp_path, "zone")[0]["properties"]["tenant"] == "city"


def test_the_view_pans_and_zooms_and_the_keyboard_alone_draws(editing, tmp_path):
    with editing() as user:
        corner, middle = user.on_plan((30, 20)), user.on_plan((15, 10))
        user.page.mouse.move(*middle)
        user.page.mouse.wheel(0, -200)
        user.page.wait_for_timeout(100)
        assert user.on_plan((30, 20))[0] > corner[0] + 100
        assert user.on_plan((15, 10)) == pytest.approx(middle, abs=2)
        user.drag(middle, (middle[0] + 50, middle[1]))
        assert user.on_plan((15, 10))[0] == pytest.approx(middle[0] + 50, abs=2)
        user.press("0")
        assert user.on_plan((30, 20)) == pytest.approx(corner, abs=1)

        user.press(
            "o", "Shift+ArrowRight", "Enter", "Shift+ArrowRight", "Enter", "Shift+ArrowUp", "Enter", "Enter"
        )
        user.press("v", "ArrowUp", ",", "Shift+ArrowLeft", "Control+s")
        expect(user.page.locator(".state")).to_have_text("All saved")
    assert shape_of(tmp_path, "obstacle").area == pytest.approx(1)


def test_a_second_storey_gets_a_floor_a_picture_and_stairs(editing, tmp_path):
    with editing() as user:
        user.button("+ Add a storey").click()
        user.button("Copy the floor of Storey 0").click()
        user.fill("Storey name", "gallery")
        user.page.get_by_label("Add a picture").set_input_files(write_plan_picture(tmp_path / "up.png"))
        user.click(user.on_picture((0, 20)), user.on_picture((30, 20)))
        user.page.get_by_label("Unit").select_option("feet")
        user.fill("Its real length", "98,4")
        user.button("Adjust the picture").click()
        user.drag(user.on_picture((10, 10)), user.on_plan((10, 10)))
        user.button("Storey 0").click()
        user.tool("Stairs")
        user.drag(user.on_plan((10, 10)), user.on_plan((16, 10)))
        user.save()
        (row,) = user.page.request.get(user.page.url.replace("setup", "api/backdrops")).json()
    assert load_site(tmp_path).plan.storeys == ("0", "gallery")
    assert features(tmp_path, "stairs")[0]["properties"]["to_storey"] == "gallery"
    assert row["storey"] == "gallery"
    assert [row[key] for key in ("x", "y", "width", "height")] == pytest.approx(
        [-2.5, -2.5, 35, 25], abs=0.15
    )


def test_a_zone_and_a_storey_get_display_names_which_the_dashboard_shows(editing, tmp_path):
    with editing() as user:
        user.pick("hall")
        user.fill("Shown as", "Great Hall")
        user.pick("floor")
        user.fill("Storey shown as", "Ground floor")
        user.save()
        user.page.get_by_role("link", name="Dashboard").click()
        expect(user.page.get_by_role("heading", name="Great Hall")).to_be_visible()
    site = load_site(tmp_path)
    assert (site.zone_ids, site.display_names.storey("0")) == (("hall",), "Ground floor")


def test_an_error_is_shown_at_its_shape_and_stops_the_save(editing, tmp_path):
    with editing() as user:
        before = (tmp_path / "plan.geojson").read_bytes()
        user.pick("main")
        user.drag(user.on_plan((0, 9)), user.on_plan((-1, 9)))
        expect(user.page.locator(".flag.mistake")).to_contain_text("1.0 m off the floor")
        user.press("Escape")
        user.button("Save").click()
        expect(user.page.get_by_label("Name", exact=True)).to_have_value("main")
        expect(user.side).to_contain_text("1.0 m off the floor")
        assert (tmp_path / "plan.geojson").read_bytes() == before
        user.button("Undo").click()
        expect(user.page.locator(".flag")).to_have_count(0)

        user.button("Back").click()
        (tmp_path / "plan.pdf").write_bytes(b"%PDF-1.7")
        user.page.get_by_label("Add a picture").set_input_files(tmp_path / "plan.pdf")
        expect(user.page.get_by_role("alert")).to_contain_text(re.compile("plan.pdf .* export a PDF"))


def downloaded(user, folder):
    with user.page.expect_download() as download:
        user.button("Download the files").click()
    zipfile.ZipFile(download.value.path()).extractall(folder)
    return load_site(folder)


def test_files_that_changed_meanwhile_are_left_alone(editing, tmp_path):
    with editing() as user:
        user.pick("hall")
        user.fill("Capacity", "80")
        with (tmp_path / "site.yaml").open("a") as file:
            file.write("timezone: Europe/Vienna\n")
        user.button("Save").click()
        expect(user.page.get_by_role("alert")).to_contain_text("has been changed since it was opened")
        assert load_site(tmp_path).zones[0].capacity is None
        mine = downloaded(user, tmp_path / "mine")
        assert (mine.zones[0].capacity, mine.timezone.key) == (80, "Europe/Vienna")
        assert features(tmp_path / "mine", "zone")[0]["properties"]["tenant"] == "city"
        user.page.get_by_role("link", name="Discard mine and open again").click()
        user.pick("hall")
        user.fill("Capacity", "90")
        user.save()
    assert (site_file(tmp_path)["timezone"], load_site(tmp_path).zones[0].capacity) == ("Europe/Vienna", 90)


def test_the_demo_cannot_be_saved_but_can_be_downloaded(browser, tmp_path):
    site = replace(load_site(SITE_FILE), file=None)
    with Service(site, port=0) as service, setting_up(browser, service.url) as user:
        expect(user.page.locator("header")).to_contain_text(
            "cannot be saved, because this site is the demo's"
        )
        user.pick("cafe")
        user.fill("Capacity", "30")
        copy = downloaded(user, tmp_path)
        with client_for(service.url) as client:
            refusal = client.put("/api/setup/site", json=client.get("/api/setup/site").json()["draft"])
    assert refusal.status_code == 409
    assert {zone.id: zone.capacity for zone in set(copy.zones) - set(site.zones)} == {"cafe": 30}
    assert copy.drawing == site.drawing


def test_a_site_with_counters_alone_gains_rooms_and_then_a_plan(editing, tmp_path):
    booking = f"start,zone,people\n{datetime.now(UTC).date() + timedelta(days=9)} 09:00,hall,20\n"
    (tmp_path / "week.csv").write_text(booking)
    with editing(None, {"schedule": "week.csv"}) as user:
        user.button("Add a door").click()
        user.choose("From", "hall")
        user.choose("Into", "annex")
        user.pick("hall")
        user.fill("Name", "foyer")
        user.button("Draw without one").click()
        user.drag((300, 300), (700, 600))
        user.pick("foyer")
        user.button("Draw it on the plan").click()
        user.drag((300, 300), (500, 600))
        user.button("Save").click()
        expect(user.side).to_contain_text(re.compile("week.csv, line 2: change the schedule first.*'hall'"))
        (tmp_path / "week.csv").write_text(booking.replace("hall", "foyer"))
        user.save()
    keys = site_file(tmp_path)
    assert keys["zones"] == [{"id": "foyer", "capacity": 100}, {"id": "annex"}]
    assert keys["doors"] == [
        {"id": "main", "into": "foyer"},
        {"id": "door-1", "into": "annex", "from": "foyer"},
    ]
    assert shape_of(tmp_path, "zone").area == pytest.approx(shape_of(tmp_path, "floor").area / 2, rel=0.01)


def test_an_operator_signs_in_and_sets_up_one_of_several_sites(browser, tmp_path, monkeypatch):
    for variable, token in VARIABLES.items():
        monkeypatch.setenv(variable, token)
    rooms = {"zones": [{"id": "hall"}], "doors": [{"id": "main", "into": "hall"}]}
    sites = [load_site(write_site(tmp_path / name, name=name, **rooms)) for name in ("north", "south")]
    with Service(*sites, port=0) as service, open_page(browser, f"{service.url}/setup?site=south") as page:
        user = SetUp(page)
        page.locator("#token").fill(TOKENS["operate"])
        page.locator("#token").press("Enter")
        user.pick("main")
        user.fill("Name", "gate")
        user.save()
        expect(user.side).to_contain_text(re.compile(r"\?site=south&source=gate.* Bearer"))
    assert [load_site(site.file).doors[0].id for site in sites] == ["main", "gate"]


def test_fingers_draw_and_pinch_on_a_tablet(editing, tmp_path):
    with editing(viewport=TABLET, has_touch=True) as user:
        user.tool("Obstacle")
        for corner in [(5, 5), (10, 5), (10, 10)]:
            user.page.touchscreen.tap(*user.on_plan(corner))
        user.button("Finish").tap()
        (x, y), (right, _) = user.on_plan((15, 10)), user.on_plan((30, 10))
        touch = user.page.context.new_cdp_session(user.page)
        for kind, spread in (("touchStart", 50), ("touchMove", 75), ("touchMove", 100), ("touchEnd", None)):
            fingers = [{"x": x + side * spread, "y": y} for side in (-1, 1) if spread]
            touch.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": fingers})
        assert user.on_plan((30, 10))[0] - x == pytest.approx(2 * (right - x), rel=0.05)
        assert user.page.evaluate("document.documentElement.scrollWidth") == TABLET["width"]
        user.save()
    assert [shape_of(tmp_path, "obstacle", index).area for index in (0, -1)] == pytest.approx(
        [12.5] * 2, abs=0.5
    )


def test_a_rule_is_added_follows_its_zone_and_is_deleted(editing, tmp_path):
    with editing() as user:
        user.button("Add a rule").click()
        user.fill("Name", "packed")
        user.choose("Watch", "Density")
        user.choose("Where", "zone hall")
        user.fill("Above, people per m²", "2,5")
        user.fill("Lasting, min", "2")
        user.fill("Hours", "weekends")
        expect(user.page.locator(".side .finding")).to_contain_text("cannot read the hours")
        user.fill("Hours", "Sa-Su 10:00-18:00")
        user.choose("Severity", "Critical")
        user.fill("What to do", "open the side gate")
        user.save()
        (rule,) = load_site(tmp_path).settings.rules
        assert (rule.id, rule.watch, rule.zone, rule.above, rule.lasting) == (
            "packed",
            "density",
            "hall",
            2.5,
            120,
        )
        assert (rule.hours, rule.severity, rule.instruction) == (
            "Sa-Su 10:00-18:00",
            "critical",
            "open the side gate",
        )
        user.pick("hall")
        user.fill("Name", "foyer")
        user.save()
        assert load_site(tmp_path).settings.rules == (replace(rule, zone="foyer"),)
        user.pick("packed")
        user.button("Delete").click()
        user.save()
        assert "rules" not in site_file(tmp_path)
