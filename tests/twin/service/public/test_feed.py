"""The feed of an engine that has seen some days, in a timezone whose hours start at a quarter past UTC's."""

import json
from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
from support.sites import level, write_site

from crowdtwin.ingest.times import MINUTE, microseconds
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.service.outlook.day import DayForecast, day_job
from crowdtwin.twin.service.public.feed import PublicFeed
from crowdtwin.twin.site.errors import SiteError
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.situation import Mode

MONDAY = datetime.fromisoformat("2024-01-08T00:00+05:45").timestamp()
ZONES = [
    {"id": "cafe", "capacity": 100, "display_name": "Café", "hours": "Mo-Fr 08:00-18:00"},
    {"id": "study", "capacity": 20},
    {"id": "gym", "capacity": 50, "hours": "Sa 10:00-12:00"},
    {"id": "office", "capacity": 30},
]
KEYS = {"timezone": "Asia/Kathmandu", "zones": ZONES, "public": {"zones": ["cafe", "study", "gym"]}}


def in_cafe(hour):
    return 0 if not 8 <= hour <= 18 else 95 if 11.9 < hour < 14.1 else 20 if 14.9 < hour < 17.1 else 50


def engine_after(folder, hours, students):
    engine = Engine(load_site(write_site(folder, **KEYS)))
    for hour in np.arange(0, hours, 1 / 6):
        for zone, count in (("cafe", in_cafe(hour % 24)), ("study", students(hour % 24)), ("office", 1)):
            engine.submit(level(MONDAY + round(hour * 3600), zone, count))
    engine.advance(microseconds(MONDAY + hours * 3600))
    return engine


def day_of(engine):
    return DayForecast.of(day_job(engine), engine.past_and_schedule())


def report(engine, **changes):
    feed = PublicFeed(engine.site, engine.site.settings.public, engine.now, np.random.default_rng(0))
    snapshot = engine.snapshot()
    feed.update(engine.now, snapshot.occupancy, replace(snapshot.situation, **changes), day_of(engine))
    return json.loads(feed.body)


@pytest.fixture(scope="module")
def wednesday(tmp_path_factory):
    """At 10:15, with an empty study."""
    return engine_after(tmp_path_factory.mktemp("site"), 58.25, lambda _: 0)


def test_it_tells_the_level_the_next_hours_the_quietest_time_and_the_opening_hours(wednesday):
    feed = report(wednesday)
    cafe, study, gym = feed["zones"]
    assert (cafe["name"], cafe["level"], cafe["closes"]) == ("Café", "moderate", "2024-01-10T18:00:00+05:45")
    assert [hour["start"][11:16] for hour in cafe["hours"]] == [f"{hour}:00" for hour in range(11, 23)]
    levels = [hour["level"] for hour in cafe["hours"]]
    assert (levels[1:3], levels[4:6], levels[7:]) == (["very_busy"] * 2, ["quiet"] * 2, ["closed"] * 5)
    assert cafe["quietest"] == {"start": "2024-01-10T15:00:00+05:45", "end": "2024-01-10T17:00:00+05:45"}
    assert (study["level"], study["quietest"], study["closes"]) == ("quiet", None, None)
    assert (gym["level"], gym["opens"]) == ("closed", "2024-01-13T10:00:00+05:45")
    assert (feed["quietest_zone"], feed["expires"]) == ("study", "2024-01-10T10:23:00+05:45")


def test_it_has_no_number_and_no_other_zone(wednesday):
    def refuse(number):
        pytest.fail(f"the feed has the number {number}")

    text = json.dumps(report(wednesday))
    json.loads(text, parse_int=refuse, parse_float=refuse)
    assert "office" not in text


def test_one_persons_presence_and_habits_change_no_byte(wednesday, tmp_path):
    assert report(engine_after(tmp_path, 58.25, lambda hour: 9 < hour < 16)) == report(wednesday)


@pytest.mark.parametrize("mode", [Mode.CLOSED, Mode.EVACUATION])
def test_a_site_that_is_closed_or_being_cleared_invites_nobody(wednesday, mode):
    feed = report(wednesday, mode=mode)
    assert {(zone["level"], zone["opens"], zone["quietest"]) for zone in feed["zones"]} == {
        ("closed", None, None)
    }
    assert feed["quietest_zone"] is None


def test_hours_that_no_earlier_day_has_shown_are_unknown(tmp_path):
    cafe = report(engine_after(tmp_path, 10.25, lambda _: 0))["zones"][0]
    assert cafe["level"] == "moderate"
    assert [hour["level"] for hour in cafe["hours"]] == ["unknown"] * 7 + ["closed"] * 5


def test_a_new_forecast_waits_for_the_end_of_the_period(wednesday):
    now = wednesday.now
    snapshot = wednesday.snapshot()
    day = day_of(wednesday)
    feed = PublicFeed(wednesday.site, wednesday.site.settings.public, now, np.random.default_rng(0))
    told = []
    for minute, forecast in ((5, None), (7, day), (10, day)):
        feed.update(now + minute * MINUTE, snapshot.occupancy, snapshot.situation, forecast)
        told.append(json.loads(feed.body)["zones"][0]["hours"][1]["level"])
    assert told == ["unknown", "unknown", "very_busy"]


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"public": {"zones": ["hal"]}}, "no zone 'hal'.*'hall'"),
        ({"public": {"zones": ["hall", "hall"]}}, "listed twice"),
        ({"public": {"zones": ["booth"]}}, "holds 4 people, and under 20 one person could show"),
        ({"public": {"zones": ["yard"]}}, "no `capacity`"),
        ({"public": {"zones": []}}, "name 1 to 100 zones"),
        ({"public": {}}, "zones"),
        ({"public": {"zones": ["hall"], "every": 5}}, "in seconds.*give 60 to 1800"),
        ({"building_control": {"within": [30]}}, "in seconds.*give 60 to 14400"),
        ({"building_control": {"zones": ["attic"]}}, "no zone 'attic'"),
    ],
)
def test_a_site_file_that_would_show_too_much_or_nothing_is_refused(tmp_path, keys, cause):
    zones = [{"id": "hall", "capacity": 20}, {"id": "booth", "capacity": 4}, {"id": "yard"}]
    with pytest.raises(SiteError, match=cause):
        load_site(write_site(tmp_path, zones=zones, **keys))
