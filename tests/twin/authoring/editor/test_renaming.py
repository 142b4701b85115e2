"""What becomes of the keys and files that name a zone or door."""

from datetime import UTC, datetime, timedelta

import pytest
from support.sites import hall, write_site

from crowdtwin.twin.authoring.editor.edits import SiteEdit
from crowdtwin.twin.authoring.editor.session import Editor
from crowdtwin.twin.site.reader import load_site

NAMING = """\
behaviours:
  journeys:
    - id: left
      exits: [west, east]
      steps:
        - walk: left   # first
        - {wait: [right, left], seconds: 5}
polled:
  - id: plc
    protocol: modbus
    host: 127.0.0.1
    points:
      - {zone: left, count: "holding:1"}
      - {door: west, in: "holding:2", out: "holding:3"}
"""


def saved(file, without=None, **names):
    """Rename and delete as the page does."""
    editor = Editor(file, lambda _: None)
    draft = editor.open().draft.model_dump(mode="json")
    for shape in draft["shapes"]:
        shape |= {key: names[shape[key]] for key in ("id", "into", "from_zone") if shape[key] in names}
    draft["shapes"] = [shape for shape in draft["shapes"] if shape["id"] != without]
    return editor.save(SiteEdit(**draft))


@pytest.fixture
def file(tmp_path):
    file = write_site(tmp_path, hall())
    file.write_text("name: hall\nplan: plan.geojson\n" + NAMING)
    return file


def test_journeys_and_polled_points_follow_a_rename_also_when_names_are_swapped(file):
    assert saved(file, left="right", right="left", west="007").is_usable
    expected = (
        NAMING.replace("walk: left   #", "walk: right  #")
        .replace("[right, left]", "[left, right]")
        .replace("zone: left", "zone: right")
        .replace("west", '"007"')
    )
    assert file.read_text().endswith(expected)


def test_deleting_what_a_journey_names_stops_the_save(file):
    (finding,) = saved(file, without="west").findings
    assert (finding.severity, "no outer door 'west'" in finding.cause) == ("mistake", True)
    assert "west" in [door.id for door in load_site(file).doors]


def test_a_polled_point_goes_with_its_place_and_a_device_with_its_last_point(file):
    head = "name: hall\nplan: plan.geojson\n"
    polled = NAMING[NAMING.index("polled") :]
    file.write_text(head + polled)
    assert "removes its point" in saved(file, without="west").findings[0].cause
    assert file.read_text() == head + polled[: polled.index("      - {door")]
    assert "removes the device" in saved(file, without="left").findings[0].cause
    assert file.read_text() == head


@pytest.mark.parametrize(("old", "row"), [("left", "{},"), ("west", ",{}")])
def test_a_rename_waits_until_the_schedule_has_the_new_name(tmp_path, old, row):
    def book(name):
        day = datetime.now(UTC).date() + timedelta(days=100)
        rows = [f"{day} 09:00,{day} 10:00,{row.format(place)},20\n" for place in ("demolished", name, name)]
        (tmp_path / "week.csv").write_text("start,end,zone,door,people\n" + "".join(rows))

    book(old)
    file = write_site(tmp_path, hall(), schedule="week.csv")
    (finding,) = saved(file, **{old: "new"}).findings
    assert (finding.severity, finding.place, repr(old) in finding.cause) == (
        "mistake",
        "week.csv, line 3",
        True,
    )
    assert "new" not in (tmp_path / "plan.geojson").read_text()
    book("new")
    assert saved(file, **{old: "new"}).is_usable
    assert '"new"' in (tmp_path / "plan.geojson").read_text()


def test_rules_and_routes_follow_a_rename_and_keep_their_spelling(file):
    keys = "rules:\n  - {id: rush, watch: flow, zone: left, above: 60.0, for: 30}  # ours\n"
    keys += "routes:\n  - {id: duty, zones: [left, right]}\n"
    keys += "building_control: {zones: [left]}\n"
    file.write_text(f"name: hall\nplan: plan.geojson\n{keys}")
    assert saved(file, left="foyer").is_usable
    assert (
        file.read_text()
        == f"name: hall\nplan: plan.geojson\n{keys.replace('left', 'foyer').replace('}  #', '} #')}"
    )
    (problem, _, _) = saved(file, without="foyer").findings
    assert (problem.rule, "no zone 'foyer'" in problem.cause) == ("rush", True)
