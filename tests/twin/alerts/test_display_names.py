"""Alerts say a place's display name, and keep its id in their keys."""

from support.sites import door_count, level, write_site

from crowdtwin.detectors.findings import Finding, Kind, Severity
from crowdtwin.ingest.times import DAY, SECOND
from crowdtwin.twin import Engine, load_site
from crowdtwin.twin.alerts.messages import alert_title, first_event

SITE = {
    "display_name": "North Campus",
    "zones": [
        {"id": "b1", "display_name": "Library", "capacity": 30},
        {"id": "r1", "display_name": "Maps {wholes}", "capacity": 20, "within": "b1"},
    ],
    "doors": [{"id": "d1", "into": "r1", "display_name": "Front door"}],
}


def test_capacity_rule_and_sensor_alerts_from_opening_to_closing(tmp_path):
    rules = [{"id": "busy", "watch": "share", "above": 0.5, "zone": "r1"}]
    engine = Engine(load_site(write_site(tmp_path, rules=rules, **SITE)))
    events = []
    for second in range(0, 300, 5):
        engine.submit(level(second, "r1", 40))
        engine.submit(door_count(second, "d1", 0, 0))
        events += engine.advance(second * SECOND)
    events += engine.advance(3 * DAY)
    engine.submit(level(3 * 86_400, "r1", 1))
    events += engine.advance(3 * DAY + SECOND)
    said = "\n".join(event.message for event in events)
    for words in (
        "40 people in Maps {wholes}, over its capacity of 20, which takes Library over capacity too",
        "The occupancy in Maps {wholes} is 200% of its capacity",
        "The counter at Front door ",
        "The count in Maps {wholes} is unknown",
        "The count in Maps {wholes} was over its capacity of 20",
    ):
        assert words in said
    assert not any(name in said for name in ("r1", "b1", "d1"))
    over = next(event for event in events if event.kind == "capacity")
    assert (over.zone, over.zone_name, over.whole_zones) == ("r1", "Maps {wholes}", ("b1",))
    assert alert_title(over) == "Capacity in Maps {wholes}"


def test_a_finding_without_a_zone_names_its_door_and_the_site(tmp_path):
    site = load_site(write_site(tmp_path, **SITE))
    finding = Finding(
        key="k", kind=Kind.SURGE, severity=Severity.WARNING, message="{door} {place}", door="d1"
    )
    assert first_event(site, finding, 0).message == "Front door at North Campus"
