"""Names can be read and found, and nothing is cut or covered."""

from itertools import combinations, product

import pytest
from playwright.sync_api import expect
from shapely import box
from support.browser import PHONE, WALL, button, reads, region, zone
from support.dashboard import Stage, alert
from support.live import live
from support.servers import eventually
from support.sites import feature, write_site

from crowdtwin.twin.site.reader import load_site

LAPTOP = {"width": 1280, "height": 800}
BUILDINGS = {"sci": "Science Building", "lib": "Main Library"}
CAMPUS = [
    *({"id": building, "display_name": name} for building, name in BUILDINGS.items()),
    *({"id": f"{one}-k", "display_name": "Kitchen", "within": one, "capacity": 9} for one in BUILDINGS),
    *(
        {"id": f"{one}-{n}", "display_name": f"Seminar room {one[0]}{n:02}", "within": one, "capacity": 30}
        for one, n in product(BUILDINGS, range(14))
    ),
]
_CUT = """(all) => all
    .filter((one) => one.scrollWidth > one.clientWidth || one.scrollHeight > one.clientHeight)
    .map((one) => one.innerText)"""


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_thirty_rooms_show_their_whole_names_and_a_building_can_be_found(tmp_path, enter, visit):
    doors = [{"id": "d1", "into": "lib-k", "display_name": "Hatch"}]
    client = enter(live(tmp_path, display_name="North Campus", zones=CAMPUS, doors=doors))
    client.post("/api/actions/head-count", json={"zone": "lib-k", "count": 12})
    page = visit(client)
    expect(page).to_have_title("(1) North Campus · crowdtwin")
    reads(region(page, "Alerts"), "Critical · Kitchen, Main Library · 12 people")
    reads(page.get_by_role("table", name="Doors"), "Hatch outside → Kitchen, Main Library")
    reads(page.get_by_role("group", name="Main Library"), "Kitchen 12 / 9")
    for size in (PHONE, WALL, LAPTOP):
        page.set_viewport_size(size)
        eventually(lambda: fits(page) and page.locator(".tile h3, .responses").evaluate_all(_CUT) == [])
    for typed, tiles in (("library", 16), ("kitchen", 2), ("sci-13", 1)):
        page.get_by_label("Find a zone").fill(typed)
        expect(page.locator(".tile")).to_have_count(tiles)
    page.get_by_role("tab", name="Operate").click()
    expect(page.get_by_label("Real state of Hatch")).to_be_visible()
    assert not any(place in page.locator("main").inner_text() for place in ("lib-", "sci-", "d1"))

    page.set_viewport_size(PHONE)
    page.goto(f"{client.base_url}/api/report")
    assert fits(page)
    assert page.get_by_role("cell", name="Seminar room l01").bounding_box()["height"] < 50


@pytest.mark.parametrize("zones", [6, 14])
def test_on_a_laptop_no_card_is_cut_and_no_tag_covers_a_name(tmp_path, enter, visit, zones):
    plan = [feature("floor", box(0, 0, 10 * zones, 20), display_name="Ground")]
    plan += [
        feature("zone", box(10 * n, 0, 10 * n + 10, 20), id=f"z{n}", display_name=f"Bay {n}", capacity=9)
        for n in range(zones)
    ]
    stage = Stage(load_site(write_site(tmp_path, plan)))
    stage.show(alerts=tuple(alert(kind, x=15, y=15, extent=4) for kind in ("stall", "gathering", "crush")))
    page = visit(enter(stage.served()), LAPTOP)
    expect(page.locator(".alert-mark button")).to_have_count(3)
    expect(page.locator(".label", has_text="Bay 1 ")).to_be_visible()
    shown = [one.bounding_box() for one in page.locator(".alert-mark button, .label").all()]
    boxes = [box(at["x"], at["y"], at["x"] + at["width"], at["y"] + at["height"]) for at in shown]
    assert not any(one.intersects(other) for one, other in combinations(boxes, 2))
    for number in range(6):
        expect(zone(page, f"Bay {number}")).to_be_in_viewport(ratio=0.99)
    assert page.locator(".card.zone").evaluate_all(_CUT) == []
    button(page, f"Zone Bay {zones - 1}").click()
    expect(zone(page, f"Bay {zones - 1}")).to_be_in_viewport(ratio=0.99)
