import json
import re
from pathlib import Path

import pytest
import yaml
from PIL import Image
from shapely import Point, box
from support.sites import feature, hall, write_site

from crowdtwin.ingest.errors import InputError
from crowdtwin.sim.behaviours.settings import BehaviourSettings
from crowdtwin.twin.site.reader import load_site

PAGE = Path(__file__).parents[3] / "docs/reference/simulation.md"
DESK = feature("service", Point(10, 10), id="desk")


def trip(*steps, **keys):
    return {"journeys": [{"id": "trip", "steps": list(steps), **keys}]}


@pytest.mark.parametrize(
    ("features", "behaviours", "cause"),
    [
        ([DESK], trip({"serve": "dsk"}), "journey 'trip': the plan has no service point 'dsk': did you mean"),
        ([], trip({"walk": "east"}), "no zone 'east'"),
        ([], trip({"walk": "left"}, exits=["gate"]), "no outer door 'gate'"),
        ([], trip({"wait": "left"}), "give `seconds`"),
        ([DESK], trip({"serve": "desk", "walk": "left"}), "exactly one"),
        ([], {"journeys": trip()["journeys"] * 2}, "two journeys have the id 'trip'"),
        (
            [feature("zone", box(31, 0, 35, 5), id="yard")],
            trip({"walk": "yard"}),
            "'yard', which has no floor",
        ),
        ([feature("service", Point(35, 5), id="desk")], {}, "'desk' is off the floor"),
        ([feature("attraction", Point(35, 5))], {}, "attraction at 35, 5 is off the floor"),
        ([feature("service", Point(5, 5), id="desk", servers=0)], {}, "servers is 0"),
        ([feature("terrain", box(0, 0, 5, 5), friction=85)], {}, "friction is 85"),
        ([], {"states": {"evacuate": {"relaxation": 0.05}}}, "relaxation is 0.05: give 0.1"),
        ([], {"states": {"running": {"speed": 2}}}, "running"),
        ([], {"herding": {"strenght": 0.2}}, "strenght"),
        ([], {"groups": {"spacing": [2, 1]}}, "smaller number first"),
        ([], {"groups": {"ties": "friends.csv"}}, "friends.csv"),
        ([], {"terrain": {"maps": [{"file": "floor.xml"}]}}, "floor.xml"),
    ],
)
def test_an_error_is_named_when_the_site_is_read(tmp_path, features, behaviours, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        load_site(write_site(tmp_path, hall() + features, behaviours=behaviours))


def test_a_map_that_misses_the_floor_is_refused(tmp_path):
    (tmp_path / "floor.csv").write_text("x,y,friction\n0,0,0.5\n")
    terrain = {"maps": [{"file": "floor.csv", "origin": [500, 0]}]}
    with pytest.raises(InputError, match=r"floor\.csv lies off the floor"):
        load_site(write_site(tmp_path, hall(), behaviours={"terrain": terrain}))


def test_the_manual_s_examples_make_one_site_that_uses_every_behaviour(tmp_path):
    def examples(language):
        section = PAGE.read_text().split("\n## Behaviours\n")[1]
        return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)

    behaviours = {}
    for example in examples("yaml"):
        behaviours |= yaml.safe_load(example)["behaviours"]
    zones = [feature("zone", box(16, y, 26, y + 5), id=name) for y, name in ((1, "platform"), (14, "shop"))]
    (tmp_path / "floor.xml").write_text(*examples("xml"))
    (tmp_path / "friends.csv").write_text("a,b,weight\nanna,ben,0.9\n")
    for name in ("light.png", "saliency.png"):
        Image.radial_gradient("L").save(tmp_path / name)
    drawn = [item for example in examples("json") for item in json.loads(f"[{example}]")]
    space = load_site(write_site(tmp_path, hall() + zones + drawn, behaviours=behaviours)).space
    passes = {type(behaviour).__name__ for behaviour in space.behaviours}
    assert passes == {"StateMachine", "Services", "Attraction", "Herding", "Groups", "Terrain"}
    assert behaviours.keys() == vars(BehaviourSettings()).keys()
