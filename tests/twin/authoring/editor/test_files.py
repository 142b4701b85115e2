"""What a save does to the files, and what it refuses."""

import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from shapely import box
from shapely.geometry import mapping
from support.sites import feature, hall, write_site

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.authoring.editor.edits import SiteEdit
from crowdtwin.twin.authoring.editor.folder import NotSavedError
from crowdtwin.twin.authoring.editor.session import Editor
from crowdtwin.twin.authoring.editor.yaml_text import YamlText, put
from crowdtwin.twin.site.document import Document
from crowdtwin.twin.site.reader import load_site

BY_HAND = """\
# The town library
---
name: 010   # as on the lease
plan: plan.geojson

zones:
    # By the fire certificate
    - {id: left,   capacity: 300}   # ground floor
    # Closed on Sundays
    - id: archive
      capacity: 1.50
    - { id: no }

# Counters
doors:
    - {id: west, into: left}
    - {id: hatch, from: left, into: archive}

sources:
    - id: porch
      format: milesight
      topic: "porch/#"   # set by the installer
      door: west

# Outputs
mqtt: {host: 127.0.0.1, home_assistant: False}
webhook: ~
"""


class Session:
    def __init__(self, file, reload=lambda _: None):
        self.editor = Editor(file, reload)
        self.draft = self.editor.open().draft.model_dump(mode="json")
        self.named = {part["id"]: part for part in self.draft["shapes"] + self.draft["sensors"]}

    def save(self):
        return self.editor.save(SiteEdit(**self.draft))


@pytest.fixture
def file(tmp_path):
    write_site(tmp_path, hall()).write_text(BY_HAND)
    return tmp_path / "site.yaml"


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir() if path.is_file()}


def test_a_draft_without_changes_writes_nothing(file):
    before = contents(file.parent)
    assert Session(file).save().files == {}
    assert contents(file.parent) == before


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_only_the_lines_that_change_are_changed(file, newline):
    file.write_text(BY_HAND, newline=newline, encoding="utf-8-sig")
    file.chmod(0o640)
    session = Session(file)
    session.named["archive"]["capacity"] = 12
    session.named["porch"]["doors"] = {"1": "east"}
    session.draft["shapes"].remove(session.named["hatch"])
    session.draft["shapes"].append({"kind": "zone", "id": "true", "capacity": 5})
    assert session.save().is_usable
    expected = (
        BY_HAND.replace("1.50", "12")
        .replace("door: west", "door: east")
        .replace("    - {id: hatch, from: left, into: archive}\n", "")
        .replace("{ id: no }\n", '{ id: no }\n    - {id: "true", capacity: 5}\n')
    )
    assert file.read_bytes().decode() == expected.replace("\n", "\r\n" if newline == "\r\n" else "\n")
    assert file.stat().st_mode & 0o777 == 0o640


def test_deleting_an_entry_keeps_the_comments_around_it(file):
    session = Session(file)
    session.draft["shapes"].remove(session.named["left"])
    session.named["west"]["into"] = session.named["hatch"]["from_zone"] = "right"
    assert session.save().is_usable
    assert [line for line in BY_HAND.splitlines() if line.lstrip().startswith("#")] == [
        line for line in file.read_text().splitlines() if line.lstrip().startswith("#")
    ]
    assert load_site(file).zone_ids == ("right", "archive", "no")


@given(st.text(min_size=1), st.floats(-1e8, 1e8))
def test_any_name_and_number_read_back_as_they_were_put(name, number):
    text = YamlText(b"name: x\n")
    put(text.tree, "zones", [{"id": name, "capacity": number}])
    (zone,) = Document(Path("site.yaml"), text.content()).content["zones"]
    assert (zone["id"], float(zone["capacity"])) == (name, pytest.approx(number, abs=1e-6))


def test_what_the_page_does_not_know_survives_in_the_plan(tmp_path):
    plan = [
        *hall(),
        feature("terrain", box(2, 2, 4, 4), id="mat", friction=0.5, survey={"by": "Åsa", "ref": 2**70}),
        feature("obstacle", box(8, 8, 9, 9), height=2.0) | {"id": 17, "layer": "pillars"},
    ]
    plan[0]["geometry"]["coordinates"] = [[(*xy, 312.5) for xy in plan[0]["geometry"]["coordinates"][0]]]
    file, collection = (
        write_site(tmp_path, plan),
        {"type": "FeatureCollection", "crs": "local", "features": plan},
    )
    (tmp_path / "plan.geojson").write_text(json.dumps(collection))
    session = Session(file)
    assert session.editor.open().with_more == [5, 6]
    session.named["mat"]["geometry"] = plan[5]["geometry"] = mapping(box(2, 2, 5, 5))
    session.named["17"]["geometry"] = plan[6]["geometry"] = mapping(box(8, 8, 10, 9))
    assert list(session.save().files) == [tmp_path / "plan.geojson"]
    assert json.loads((tmp_path / "plan.geojson").read_text()) == json.loads(json.dumps(collection))


def test_a_drawn_zone_becomes_part_of_a_whole_in_the_site_file(file):
    session = Session(file)
    session.named["right"] |= {"within": "no", "capacity": 40}
    assert session.save().is_usable
    assert '- {id: right, capacity: 40, within: "no"}' in file.read_text()


def test_each_error_names_its_shape_or_sensor_and_nothing_is_written(file):
    session, before = Session(file), contents(file.parent)
    shapes = session.draft["shapes"]
    shapes.insert(0, {"kind": "zone", "id": "attic", "capacity": -1})
    shapes[4]["geometry"]["coordinates"] = [[[0, 0], [5, 5], [5, 0], [0, 5], [0, 0]]]
    session.named["hatch"]["into"] = "cellar"
    session.named["porch"]["doors"] = {"1": "north"}
    found = {(one.shape, one.sensor): one.cause for one in session.save().findings}
    assert found.keys() == {(0, None), (4, None), (len(shapes) - 1, None), (None, "porch")}
    assert "self-intersection" in found[4, None]
    assert contents(file.parent) == before


def test_a_value_that_an_anchor_shares_is_not_changed_behind_the_users_back(tmp_path):
    (tmp_path / "site.yaml").write_text(
        "name: x\nzones:\n- &room {id: a, capacity: 9}\n- {<<: *room, id: b}\n"
    )
    session = Session(tmp_path / "site.yaml")
    session.named["a"]["capacity"] = 20
    assert ["anchor" in finding.cause for finding in session.save().findings] == [True]
    session.named["a"]["capacity"], session.named["b"]["capacity"] = 9, 20
    assert session.save().is_usable
    assert [zone.capacity for zone in load_site(tmp_path).zones] == [9, 20]


def test_a_sensor_with_an_address_is_neither_removed_nor_given_another_format(file):
    for sensors in ([], [{"id": "porch", "format": "xovis", "doors": {"1": "west"}}]):
        session = Session(file)
        session.draft["sensors"] = sensors
        with pytest.raises(InputError, match="remove it in the site file"):
            session.save()


@pytest.mark.parametrize("name", ["../outside.png", "private.png", "backdrop-0123456789ab.png"])
def test_a_draft_cannot_name_a_file(tmp_path, name):
    session = Session(write_site(tmp_path / "site"))
    for path in ("outside.png", "site/private.png"):
        Image.new("L", (4, 4)).save(tmp_path / path)
    session.draft["backdrops"] = [{"image": name}]
    for attempt in (session.save, lambda: session.editor.picture(name)):
        with pytest.raises(InputError, match="no picture"):
            attempt()


def test_a_first_plan_does_not_replace_a_file_that_lies_there(tmp_path):
    (tmp_path / "plan.geojson").write_text("an older plan")
    session = Session(write_site(tmp_path))
    session.draft["shapes"] = [{"kind": "floor", "geometry": mapping(box(0, 0, 5, 5))}]
    session.save()
    assert (tmp_path / "plan.geojson").read_text() == "an older plan"
    assert load_site(tmp_path).settings.plan == "plan-2.geojson"


def link_plan_from_outside(folder):
    (folder / "plan.geojson").symlink_to((folder / "plan.geojson").rename(folder.parent / "common.geojson"))


@pytest.mark.parametrize(
    ("hinder", "cause"),
    [
        (lambda folder: folder.chmod(0o555), "folder is read-only"),
        (lambda folder: (folder / "site.yaml").chmod(0o444), "site.yaml is read-only"),
        (link_plan_from_outside, "plan.geojson lies outside"),
    ],
)
def test_files_that_must_stay_are_not_written(tmp_path, hinder, cause):
    file = write_site(tmp_path / "site", hall())
    hinder(file.parent)
    session, before = Session(file), contents(file.parent)
    session.named["left"]["capacity"] = 5
    assert cause in session.editor.open().read_only
    with pytest.raises(NotSavedError, match=cause):
        session.save()
    assert contents(file.parent) == before
    file.parent.chmod(0o755)


@pytest.mark.parametrize("failing", ["fsync", "replace", "reload"])
def test_a_save_that_fails_midway_leaves_the_old_files(file, monkeypatch, failing):
    calls, real = [], getattr(os, failing, None)

    def reload(_):
        raise InputError("the camera needs a password")

    def fail_the_second(*arguments):
        calls.append(arguments)
        if len(calls) == 2:
            raise OSError(28, "No space left on device")
        real(*arguments)

    session, before = Session(file, reload), contents(file.parent)
    session.named["left"]["capacity"] = session.named["right"]["capacity"] = 5
    monkeypatch.setattr(os, failing, fail_the_second, raising=False)
    with pytest.raises((NotSavedError, InputError), match="password" if failing == "reload" else "No space"):
        session.save()
    assert contents(file.parent) == before


def test_display_names_are_saved_beside_their_ids_and_can_be_taken_away(file):
    session = Session(file)
    for place, name in {
        "left": "Reading room",
        "right": "Stacks",
        "hatch": " Hatch  A ",
        "": "Ground",
    }.items():
        session.named[place]["display_name"] = name
    assert session.save().is_usable
    names = load_site(file).display_names
    assert [names.zone("left"), names.zone("right"), names.door("hatch"), names.storey("0")] == [
        "Reading room",
        "Stacks",
        "Hatch A",
        "Ground",
    ]
    session = Session(file)
    assert session.named["right"]["display_name"] == "Stacks"
    for shape in session.draft["shapes"]:
        shape["display_name"] = None
    assert session.save().is_usable
    assert load_site(file).written_names == {}
