"""The site's own rules through a whole engine, with figures worked out by hand."""

from dataclasses import replace

import numpy as np
import pytest
from shapely import LineString, box
from support.sites import door_count, feature, frame, hall, level, write_site

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin import (
    Acknowledge,
    AddNote,
    Engine,
    Figures,
    InputError,
    MarkFalse,
    Mode,
    Mute,
    Schedule,
    ScheduleEntry,
    SetMode,
    SiteError,
    load_site,
)
from crowdtwin.twin.state.renaming import Renaming

MONDAY = 1_798_416_000  # 2026-12-28, 00:00 UTC
HOUR = 3600
BUSY = {"id": "busy", "watch": "share", "above": 0.5}


class Twin:
    """A hall for 100 with one door. `hold` has its level sensor report every 5 s."""

    def __init__(self, folder, *rules, start=MONDAY, features=None, **keys):
        rooms = {"zones": [{"id": "hall", "capacity": 100}], "doors": [{"id": "main", "into": "hall"}]}
        self.engine = Engine(
            load_site(write_site(folder, features, rules=rules, **({} if features else rooms) | keys))
        )
        self.seconds = start
        self.advance(0)

    @property
    def alerts(self):
        return [alert for alert in self.engine.snapshot().alerts if alert.kind == "rule"]

    def advance(self, seconds):
        self.seconds += seconds
        events = self.engine.advance(round(self.seconds * SECOND))
        assert not self.engine.snapshot().failures
        return [event for event in events if event.kind == "rule"]

    def hold(self, count, seconds=5, zone="hall"):
        events = []
        for _ in range(seconds // 5):
            self.engine.submit(level(self.seconds + 1, zone, count))
            events += self.advance(5)
        return events

    def count(self, after, entered, left=0, door="main"):
        self.engine.submit(door_count(self.seconds + after, door, entered, left))
        return self.advance(after)

    def act(self, action, **keys):
        self.engine.submit(action(received=self.seconds * SECOND, by="desk", **keys))
        return self.advance(1)

    def forecast(self, **changes):
        """The twin's own forecast, as if verified, with some figures replaced."""
        made = self.engine.forecast_job().run()
        self.engine.submit(replace(made, is_tried=np.ones_like(made.is_tried), **changes))
        return self.advance(1)

    def restart(self, after=0):
        self.engine = Engine(self.engine.site, self.engine.memory())
        return self.advance(after)


def figures(*values):
    value = np.array(values, float)
    return Figures(value, value, value, np.ones(value.shape, np.int8))


def test_a_share_must_last_and_ends_30_s_after_it_has_eased(tmp_path):
    twin = Twin(tmp_path, BUSY | {"for": 60, "instruction": "open the annex."})
    assert twin.hold(50, 120) + twin.hold(60, 55) + twin.hold(49) == []
    began = twin.seconds + 1
    (opened,) = twin.hold(60, 120)
    assert opened.time == (began + 60) * SECOND
    assert (opened.rule, opened.zone, opened.people, opened.severity) == ("busy", "hall", 60, "warning")
    assert (
        opened.message
        == "The occupancy in hall is 60% of its capacity, over the limit of 50%: open the annex."
    )
    assert "close" not in [event.state for event in twin.hold(46, 300)]
    eased = twin.seconds + 1
    (closed,) = twin.hold(40, 60)
    assert (closed.state, closed.time, closed.peak) == ("close", (eased + 30) * SECOND, 60)


@pytest.mark.parametrize("restarts", [False, True])
@pytest.mark.parametrize("answer", [Acknowledge, MarkFalse, Mute])
def test_an_answer_at_60_covers_70_but_not_80(tmp_path, answer, restarts):
    twin = Twin(tmp_path, BUSY | {"for": 120})
    (opened,) = twin.hold(60, 130)
    twin.act(answer, alert=opened.id, **({"seconds": HOUR} if answer is Mute else {}))
    if restarts:
        assert twin.restart(after=5) == []
    assert twin.hold(70, 200) == []
    (event,) = twin.hold(80)
    assert (event.people, event.acknowledged, event.muted) == (80, False, False)
    assert (event.id == opened.id) == (answer is not MarkFalse)


def test_muting_one_rule_leaves_the_next(tmp_path):
    twin = Twin(tmp_path, BUSY, BUSY | {"id": "full", "above": 0.65, "severity": "critical"})
    (opened,) = twin.hold(60)
    twin.act(Mute, alert=opened.id, kind=opened.kind, zone="hall", seconds=HOUR)
    assert [(event.rule, event.severity) for event in twin.hold(66)] == [("full", "critical")]


@pytest.mark.parametrize(("downtime", "after"), [(5, 300), (HOUR, 200 + HOUR + 300)])
def test_a_duration_goes_on_through_a_short_restart(tmp_path, downtime, after):
    twin = Twin(tmp_path, BUSY | {"for": 300})
    twin.hold(60, 200)
    twin.restart(after=downtime)
    (opened,) = twin.hold(60, 400)
    assert opened.time == (MONDAY + 1 + after) * SECOND


def test_an_unknown_count_is_not_fine(tmp_path):
    twin = Twin(tmp_path, BUSY)
    (opened,) = twin.hold(60, 300)
    twin.advance(3 * HOUR)
    twin.restart(after=HOUR)
    twin.advance(HOUR)
    (alert,) = twin.alerts
    assert (alert.id, alert.message) == (
        opened.id,
        "The rule “busy” has no figure in hall now: check on the spot.",
    )
    assert twin.hold(10, 60)[-1].state == "close"


def test_a_rule_holds_only_in_its_hours_by_the_sites_clock(tmp_path):
    rule = BUSY | {"hours": "Mo-Fr 09:00-09:05"}
    twin = Twin(tmp_path, rule, start=MONDAY + 8 * HOUR - 120, timezone="Europe/Vienna")
    events = twin.hold(60, 600)
    assert [(event.state, event.time // SECOND - MONDAY - 8 * HOUR) for event in events] == [
        ("open", 0),
        ("close", 300),
    ]


def test_one_person_in_a_closed_room_is_one_alert(tmp_path):
    zones = [{"id": "hall", "within": "house"}, {"id": "house"}]
    rule = {"id": "night", "watch": "present_while_closed", "for": 60}
    twin = Twin(tmp_path, rule, start=MONDAY + 18 * HOUR - 60, hours="08:00-18:00", zones=zones)
    (opened,) = twin.hold(1, 300)
    assert (opened.time, opened.message) == (
        (MONDAY + 18 * HOUR + 60) * SECOND,
        "There is 1 person in hall, which is closed.",
    )
    assert twin.hold(0, 60)[-1].state == "close"


@pytest.mark.parametrize("how", ["mode", "closure"])
def test_a_door_counter_finds_someone_who_enters_a_closed_site(tmp_path, how):
    twin = Twin(tmp_path, {"id": "night", "watch": "present_while_closed"})
    if how == "mode":
        twin.act(SetMode, mode=Mode.CLOSED)
    else:
        closure = ScheduleEntry(
            id="works", start=MONDAY * SECOND, end=(MONDAY + HOUR) * SECOND, kind="closed"
        )
        twin.act(Schedule, entries=(closure,))
    assert [event for _ in range(10) for event in twin.count(60, 0)] == []
    (opened,) = twin.count(60, 1)
    assert opened.people == 1


def test_a_day_of_miscounts_is_no_intruder(tmp_path):
    twin = Twin(
        tmp_path,
        {"id": "night", "watch": "present_while_closed"},
        start=MONDAY + 8 * HOUR,
        hours="08:00-18:00",
    )
    day = [(50, 0)] * 20 + [(0, 50)] * 19 + [(0, 46)] + [(0, 0)] * 20  # 4 of 1,000 exits are missed
    assert [event for row in day for event in twin.count(900, *row)] == []


def test_a_flow_is_that_of_the_last_minute(tmp_path):
    twin = Twin(tmp_path, {"id": "rush", "watch": "flow", "door": "main", "direction": "in", "above": 30})
    assert [event for step in range(100) for event in twin.count(2.1 + step % 3 / 3, 1, 1)] == []
    twin.advance(120)
    assert [event for step in range(30) for event in twin.count(1 + step % 3 / 3, 1)] == []
    (opened,) = twin.count(1.1, 1)
    assert opened.message == "The flow in through main is 31 people a minute, over the limit of 30."
    assert twin.advance(100)[-1].state == "close"


def test_a_quarter_hours_count_is_spread_over_it_and_a_zone_sums_its_doors(tmp_path):
    doors = [{"id": "main", "into": "hall"}, {"id": "back", "into": "annex", "from": "hall"}]
    rule = {"id": "rush", "watch": "flow", "zone": "hall", "direction": "in", "above": 30}
    twin = Twin(tmp_path, rule, zones=[{"id": "hall"}, {"id": "annex"}], doors=doors)

    def quarter(main, back):
        return twin.count(900, main, 300) + twin.count(0, 100, back, door="back") + twin.advance(0)

    assert [event for _ in range(8) for event in quarter(300, 100)] == []  # 26.7 a minute
    quarter(450, 150)
    twin.advance(800)
    assert [alert.message for alert in twin.alerts] == [
        "The flow into hall is 40 people a minute, over the limit of 30."
    ]
    twin.advance(5 * HOUR)
    assert "has no figure" in twin.alerts[0].message


def test_a_forecast_share_warns_ahead_and_its_coming_true_is_worse(tmp_path):
    twin = Twin(tmp_path, BUSY | {"ahead": 600}, forecast={"horizons": [300, 1800]})
    assert twin.engine.site.horizons == (300, 600, 1800)
    twin.hold(20, 30)
    assert twin.forecast(peak=figures([30], [45], [90])) == []
    (opened,) = twin.forecast(peak=figures([55], [70], [90]))
    assert (
        opened.message
        == "The occupancy in hall may reach 70% of its capacity within 10 min, over the limit of 50%."
    )
    assert (opened.lead, opened.people) == (300, 20)
    twin.act(Acknowledge, alert=opened.id)
    (worse,) = twin.hold(55)
    assert (worse.id, worse.lead, worse.acknowledged) == (opened.id, None, False)


def test_a_forecast_flow_is_the_mean_between_two_horizons(tmp_path):
    rule = {"id": "rush", "watch": "flow", "door": "main", "direction": "in", "above": 20, "ahead": 600}
    twin = Twin(tmp_path, rule, forecast={"horizons": [300, 600, 1800]})
    for _ in range(4):
        twin.count(30, 1)
    assert twin.forecast(flows={"main": figures([90, 500], [180, 900], [2000, 2000])}) == []
    (opened,) = twin.forecast(flows={"main": figures([50, 0], [200, 0], [200, 0])})
    assert "may reach 30 people a minute within 10 min" in opened.message


def test_people_who_are_forecast_to_stay_past_closing_time_are_a_warning(tmp_path):
    rule = {"id": "late", "watch": "present_while_closed", "ahead": 1800}
    keys = {"hours": "08:00-18:00", "forecast": {"horizons": [300, 1800]}}
    twin = Twin(tmp_path, rule, start=MONDAY + 17.75 * HOUR, **keys)
    twin.hold(20, 30)
    assert twin.forecast(occupancy=figures([20], [0])) == []
    (opened,) = twin.forecast(occupancy=figures([20], [6]))
    assert opened.lead == pytest.approx(1800, abs=2)
    assert "6 people" in opened.message


def test_density_flow_and_a_forecast_wait_on_a_plan(tmp_path):
    plan = [
        *hall(),
        feature("zone", box(20, 0, 24, 2), id="corner"),
        feature("service", LineString([(10, 18), (5, 18)]), id="tickets"),
    ]
    rules = [
        {"id": "dense", "watch": "density", "above": 0.4},
        {"id": "queue", "watch": "wait", "zone": "left", "above": 600, "ahead": 300},
        {"id": "rush", "watch": "flow", "door": "west", "direction": "in", "above": 20},
    ]
    twin = Twin(tmp_path, *rules, features=plan)
    for step in range(1, 101):  # four stand on the corner's 8 m², and one comes in every 2 s
        walked = [(f"w{one}", 0.5 + 0.65 * (step - 4 * one)) for one in range(1, step // 4 + 1)]
        walkers = [(name, x, 10) for name, x in walked if x < 29.6]
        people = [(f"s{one}", 20.5 + one, 1) for one in range(4)] + walkers
        twin.engine.submit(frame(twin.seconds + 0.5, *zip(*people, strict=True)))
        twin.advance(0.5)
    horizons = np.array(twin.engine.site.horizons)
    twin.forecast(waits={"tickets": figures(*np.where(horizons < 300, 120, 960))})
    messages = {alert.rule: alert.message for alert in twin.alerts}
    assert messages["dense"] == "The density in corner is 0.5 people per m², over the limit of 0.4."
    assert messages["queue"] == "The wait at tickets may reach 16 min within 5 min, over the limit of 10 min."
    (dense,) = [alert.id for alert in twin.alerts if alert.rule == "dense"]
    kept = twin.engine.snapshot().reviews[dense][-1]
    assert kept.density[int(1 - kept.y), int(22 - kept.x)] > 0.1
    assert messages["rush"] in [
        f"The flow in through west is {n} people a minute, over the limit of 20." for n in (24, 25)
    ]


def test_an_alert_follows_its_renamed_zone(tmp_path):
    twin = Twin(tmp_path, BUSY)
    (opened,) = twin.hold(60, 30)
    site = load_site(write_site(tmp_path, rules=[BUSY], zones=[{"id": "foyer", "capacity": 100}]))
    twin.engine = Engine(site, Renaming.of({"hall": "foyer"}, {}).in_memory(twin.engine.memory(), ["hall"]))
    twin.hold(60, 120, zone="foyer")
    assert [(alert.id, alert.zone) for alert in twin.alerts] == [(opened.id, "foyer")]


def test_notes_change_no_answer(tmp_path):
    twin = Twin(tmp_path, BUSY)
    (opened,) = twin.hold(60)
    (noted,) = twin.act(AddNote, alert=opened.id, text="Steward sent")
    assert (noted.state, noted.acknowledged, noted.notes[0].text) == ("update", False, "Steward sent")
    twin.act(MarkFalse, alert=opened.id)
    for number in range(25):
        (noted,) = twin.act(AddNote, alert=opened.id, text=str(number))
    assert (noted.state, noted.is_marked_false, len(noted.notes)) == ("close", True, 20)
    with pytest.raises(InputError, match="needs a `text`"):
        twin.act(AddNote, alert=opened.id, text=" ")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"above": 80}, "write 0.8 for 80%"),
        ({"above": 0}, "give `above`"),
        ({"zone": "hal"}, "did you mean 'hall'"),
        ({"watch": "density"}, "watches nothing, as there is no drawn zone"),
        ({"watch": "wait"}, "watches nothing, as there is no service point"),
        ({"door": "main"}, "only a `flow` has a `door`"),
        ({"ahead": 15}, "`ahead` is in seconds"),
        ({"hours": "weekdays"}, "cannot read the hours"),
        ({"for": "5 min"}, "give a number"),
    ],
)
def test_a_faulty_rule_is_refused_with_its_line_and_cause(tmp_path, change, cause):
    with pytest.raises(SiteError, match=f"line .*{cause}"):
        Twin(tmp_path, BUSY | change)


def test_a_real_queue_of_16_minutes_raises_an_alert(tmp_path):
    desk = feature("service", LineString([(3, 18), (28, 18)]), id="tickets", service_time=30)
    rule = {"id": "queue", "watch": "wait", "above": 600, "severity": "critical"}
    twin = Twin(tmp_path, rule, features=[*hall(), desk])
    for _ in range(30):
        twin.engine.submit(frame(twin.seconds + 0.5, range(32), 3 + 0.7 * np.arange(32), [18] * 32))
        twin.advance(0.5)
    (opened,) = twin.forecast()
    assert (opened.zone, opened.severity) == ("left", "critical")
    assert opened.evidence[0].observed == pytest.approx(32 * 30, rel=0.1)
