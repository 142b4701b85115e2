"""A save changes what the user has changed, and nothing else."""

import json
import random

import pytest
from playwright.sync_api import expect
from shapely import LineString, box
from support.live import client_for
from support.setting_up import features, setting_up, site_file
from support.sites import feature, write_site

from crowdtwin.twin.authoring.editor.edits import SiteEdit
from crowdtwin.twin.authoring.editor.session import Editor
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.site.reader import load_site

STOREYS = ("ground", "gallery")  # not numbers, so their order says which is above
SITE = """\
# The museum
name: museum
plan: plan.geojson
zones:
  - {id: ground-1,  capacity: 040}  # by the fire certificate
sources:
  # Above the ticket desk
  - {id: tracker, format: xovis, place: {x: 3.1234567, y: 4}}
  - {id: porch, format: axis, door: main, silence: 600}
"""


def museum(folder):
    """Each feature has a `tag`, which the page knows nothing of."""
    plan = [
        feature("door", LineString([(0, 8), (0, 12)]), id="main", into="ground-0", storey="ground", flow=2)
    ]
    for storey in STOREYS:
        plan += [
            feature("floor", box(0, 0, 30, 20), storey=storey),
            feature("zone", box(0, 0, 30, 20), id=f"{storey}-0", storey=storey),
            *(
                feature(
                    "zone", box(7 * n + 0.123456789, 15, 7 * n + 4, 18), id=f"{storey}-{n}", storey=storey
                )
                for n in (1, 2, 3)
            ),
        ]
    plan += [feature("stairs", LineString([(2, 2), (8, 2)]), id="up", storey="ground", to_storey="gallery")]
    for tag, one in enumerate(plan):
        one["properties"]["tag"] = tag
    write_site(folder, plan).write_text(SITE)
    return load_site(folder)


def tagged(folder):
    plan = json.loads((folder / "plan.geojson").read_text())
    return {one["properties"]["tag"]: one for one in plan["features"] if "tag" in one["properties"]}


class Hand:
    """Makes edits at random, and keeps the features and the site file as it should find them."""

    def __init__(self, user, folder, seed):
        self.user = user
        self.chance = random.Random(seed)
        self.features = tagged(folder)
        self.text = SITE
        self.moved = set()

    def edit(self):
        self.storey = self.chance.choice(STOREYS)
        self.user.page.get_by_role("navigation").get_by_role("button", name=self.storey).click()
        edits = [self.draw, self.redraw_floor, self.change_a_zone, self.change_a_zone, self.delete_and_undo]
        self.chance.choice(edits)()

    def draw(self):
        x, y = self.chance.uniform(10, 24), self.chance.uniform(4, 10)
        self.user.tool(self.chance.choice(["Zone", "Obstacle", "Wall", "Line", "Coverage"]))
        self.user.drag(self.user.on_plan((x, y)), self.user.on_plan((x + 2, y + 2)))

    def redraw_floor(self):
        corners = [self.user.on_plan(corner) for corner in ((0, 0), (30, 20))]
        self.user.pick("Floor 1")
        self.user.button("Delete").click()
        self.user.tool("Floor")
        self.user.drag(*corners)
        self.features = {tag: one for tag, one in self.features.items() if not self.is_here(one, "floor")}

    def delete_and_undo(self):
        self.user.button("Delete this storey").click()
        self.user.button("Undo").click()

    def change_a_zone(self):
        zones = [one["properties"] for one in self.features.values() if self.is_here(one, "zone")][1:]
        if not zones:
            return
        zone = self.chance.choice(zones)
        self.user.pick(zone["id"])
        action = self.chance.choice(["move", "rename", "delete"])
        if action == "move":
            self.user.page.get_by_label("Plan", exact=True).press("ArrowLeft")
            self.moved.add(zone["tag"])
        elif action == "rename":
            self.user.fill("Name", name := f"{zone['id']}x")
            self.text = self.text.replace(f"{zone['id']},  ", f"{name},  ")
            zone["id"] = name
        else:
            self.user.button("Delete").click()
            del self.features[zone["tag"]]
            if f"{zone['id']}," in self.text:
                self.text = self.text[: self.text.index("zones:")] + self.text[self.text.index("sources:") :]

    def is_here(self, one, kind):
        return (one["properties"]["kind"], one["properties"]["storey"]) == (kind, self.storey)

    def without_moves(self, features):
        return {tag: one["properties"] if tag in self.moved else one for tag, one in features.items()}


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.soak) for seed in range(2, 8))])
def test_drawn_edits_lose_and_move_nothing_else(browser, tmp_path, seed):
    with Service(museum(tmp_path), port=0) as service, setting_up(browser, service.url) as user:
        hand = Hand(user, tmp_path, seed)
        hand.storey = STOREYS[0]
        hand.redraw_floor()
        for _ in range(2):
            for _ in range(6):
                hand.edit()
            user.save()
            assert hand.without_moves(tagged(tmp_path)) == hand.without_moves(hand.features)
            assert (tmp_path / "site.yaml").read_text().split() == hand.text.split()
            assert load_site(tmp_path).plan.storeys == STOREYS


def test_a_program_that_draws_the_first_floor_last_leaves_its_sensors_on_it(tmp_path):
    editor = Editor(museum(tmp_path).file, lambda _: None)
    draft = editor.open().draft.model_dump(mode="json")
    draft["shapes"].append(draft["shapes"].pop(1) | {"origin": None})
    assert editor.save(SiteEdit(**draft)).is_usable
    assert [source.storey for source in load_site(tmp_path).settings.sources] == ["ground", None]


def test_nothing_is_called_saved_that_is_not_and_deleting_leaves_no_loose_end(browser, tmp_path):
    with Service(museum(tmp_path), port=0) as service, setting_up(browser, service.url) as user:
        state, refusal = user.page.locator(".state"), user.page.locator("header [role=alert]")
        user.tool("Zone")
        user.drag(user.on_plan((3, 5)), user.on_plan((0, 14)))
        user.page.keyboard.type("wolf den\n")  # five of these letters are keys of tools
        user.fill("Capacity", "1,200")
        user.fill("Capacity", "12 or so")
        user.button("Save").click()
        expect(refusal).to_contain_text("correct “Capacity” first")
        user.press("Escape")
        user.button("+ Add a storey").click()
        user.button("Save").click()
        expect(refusal).to_contain_text("Storey 2 is empty")
        expect(state).to_have_text("Unsaved changes")
        user.button("Delete this storey").click()

        user.pick("ground-0")
        user.button("Delete").click()
        flag = user.page.locator(".flag.warning", has_text="zone")
        expect(flag).to_contain_text("ground-0 is deleted")
        user.pick("main")
        user.button("Into wolf den, as drawn").click()
        expect(flag).to_have_count(0)
        user.button("Delete").click()
        user.save()
        expect(user.side).to_contain_text("is detached")
        with client_for(service.url) as client:
            assert client.get("/api/setup/heard").json()["sensors"]["porch"]["ago"] is None

        user.button("Delete this storey").click()
        user.button("Save").click()
        expect(user.side).to_contain_text("is on no storey of the plan")
    zone = features(tmp_path, "zone")[-1]["properties"]
    assert (zone["id"], zone["capacity"]) == ("wolf den", 1200)
    assert site_file(tmp_path)["sources"][1] == {"id": "porch", "format": "axis", "silence": 600, "doors": {}}
