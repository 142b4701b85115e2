"""Which route hears of what and when, on made-up events and a made-up clock."""

import random
from dataclasses import replace

import pytest
from shapely import box
from support.sites import feature, hall, write_site

from crowdtwin.base.records import from_json, to_json
from crowdtwin.detectors.findings import Comparison
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin import AlertEvent, AlertState, Kind, Severity, SiteError, load_site
from crowdtwin.twin.alerts.conditions import Condition
from crowdtwin.twin.alerts.events import Note
from crowdtwin.twin.service.outputs.routes.messages import alert_message, digest
from crowdtwin.twin.service.outputs.routes.policy import Dispatch, RoutedAlert, RoutingPolicy
from crowdtwin.twin.state.advice import Advice, AdviceOption

ZONES = [{"id": "hall", "capacity": 100, "within": "house"}, {"id": "house"}, {"id": "yard"}]
CHAIN = [
    {"id": "duty", "escalate_after": 120, "cool_down": 3600},
    {"id": "manager", "escalate_after": 300, "standby": True, "cool_down": 3600},
    {"id": "director", "standby": True, "cool_down": 3600},
]
OPTION = AdviceOption(
    id="a",
    zone="hall",
    text="Hold main for 6 minutes.",
    measures=(),
    peak=90,
    peak_without=150,
    delay=50,
    is_enough=True,
)


class Routing:
    """The policy, restarted from its stored form at every step. `sent` has the second and route of each."""

    def __init__(self, folder, *routes, features=None):
        self.site = load_site(write_site(folder, features, routes=routes, zones=[] if features else ZONES))
        self.policy = RoutingPolicy(self.site, {})
        self.seconds = 0
        self.off_duty = set()
        self.sent = []
        self.dispatches = []
        self.latest = {}

    def event(self, people, alert="a", state=None, **rest):
        before = self.latest.get(alert)
        event = self.latest[alert] = AlertEvent(
            **{
                "id": alert,
                "seq": before.seq + 1 if before else 0,
                "state": AlertState(state or ("update" if before else "open")),
                "time": self.seconds * SECOND,
                "opened": before.opened if before else self.seconds * SECOND,
                "site": "test",
                "kind": Kind.CAPACITY,
                "severity": Severity.CRITICAL if people > 100 else Severity.WARNING,
                "message": f"There are {people} people in hall.",
                "zone": "hall",
                "people": people,
                "evidence": (Comparison("occupancy", "people", 100, people),),
            }
            | rest
        )
        return self._send(self.policy.take(event))

    def wait(self, seconds):
        routes = []
        for _ in range(seconds // 10):
            self.seconds += 10
            routes += self._send(list(self.policy.alerts))
        return routes

    def _send(self, alerts):
        now = self.seconds * SECOND
        due = [
            one
            for alert in alerts
            for one in self.policy.due(alert, now, lambda r: r.id not in self.off_duty)
        ]
        self.dispatches += due
        self.sent += [(self.seconds, one.route) for one in due]
        stored = {key: from_json(to_json(alert), RoutedAlert) for key, alert in self.policy.alerts.items()}
        self.policy = RoutingPolicy(self.site, stored)
        return [one.route for one in due]


def test_each_filter_keeps_its_alerts_out(tmp_path):
    routing = Routing(
        tmp_path,
        {"id": "all"},
        {"id": "house", "zones": ["house"]},
        {"id": "yard", "zones": ["yard"]},
        {"id": "sensors", "kinds": ["sensor"]},
        {"id": "critical", "severity": "critical"},
        {"id": "here", "sites": ["test", "other"], "zones": ["hall", "of the other"]},
        {"id": "elsewhere", "sites": ["other"]},
        {"id": "night", "hours": "22:00-06:00"},
    )
    routing.off_duty = {"night"}
    assert routing.event(90) == ["all", "house", "here"]
    assert routing.event(110) == ["all", "house", "critical", "here"]
    assert routing.event(0, "b", kind=Kind.SENSOR, zone=None, evidence=()) == ["all", "sensors"]
    routing.event(0, "b", "close", kind=Kind.SENSOR, zone=None, evidence=())
    routing.off_duty = set()
    assert routing.wait(10) == ["night"]  # of what is still open when its shift begins


def test_a_zone_filter_takes_what_lies_in_its_shape(tmp_path):
    plan = [*hall(), feature("zone", box(12, 0, 18, 5), id="gates")]
    routing = Routing(tmp_path, {"id": "left", "zones": ["left"]}, features=plan)
    assert routing.event(9, "a", zone="gates", x=14.0, y=2.0, storey="0") == ["left"]
    assert routing.event(9, "b", zone="gates", x=16.0, y=2.0, storey="0") == []


def test_the_cool_down_holds_back_all_but_a_worsening_and_new_advice(tmp_path):
    routing = Routing(tmp_path, {"id": "phone"})
    advice = Advice(time=0, options=(OPTION,))
    steps = [
        (90, {}),
        (95, {}),
        (104, {}),
        (120, {}),
        (130, {}),
        (130, {"advice": advice}),
        (125, {"advice": advice}),
    ]
    assert [bool(routing.event(people, **rest)) for people, rest in steps] == [1, 0, 1, 0, 1, 1, 0]
    routing.sent.clear()
    routing.wait(1000)
    assert routing.sent == [(300, "phone")]
    assert routing.dispatches[-1].event.people == 125


def test_that_nothing_helps_waits_unless_it_takes_an_option_back(tmp_path):
    routing = Routing(tmp_path, {"id": "phone"})
    nothing = Advice(time=0, message="Nothing helps.")
    steps = [None, nothing, Advice(time=0, options=(OPTION,)), nothing]
    assert [bool(routing.event(110, advice=advice)) for advice in steps] == [1, 0, 1, 1]
    assert alert_message(routing.site, routing.dispatches[1]).title.startswith("CRITICAL, advice:")


def test_an_answer_is_told_once_and_its_lapse_at_once(tmp_path):
    routing = Routing(tmp_path, {"id": "phone"})
    notes = (Note("acknowledged", "Ann", 1),)
    routing.event(150)
    assert routing.event(110, acknowledged=True, notes=notes) == []
    assert routing.event(140, notes=notes) == ["phone"]
    routing.event(140, acknowledged=True, notes=(*notes, Note("acknowledged", "Ann", 2)))
    assert routing.wait(300) == ["phone"]
    routing.event(115, acknowledged=True, notes=routing.latest["a"].notes)
    assert routing.wait(1000) == []


def test_an_alert_that_flaps_is_one_for_people_and_each_for_a_program(tmp_path):
    routing = Routing(tmp_path, {"id": "phone"}, {"id": "hook", "webhook": {}})
    for alert in "abcd":
        routing.event(105, alert)
        routing.wait(30)
        routing.event(105, alert, "close")
        routing.wait(30)
    routing.wait(600)
    assert [(one.event.id, one.event.state) for one in routing.dispatches if one.route == "phone"] == [
        ("a", "open"),
        ("d", "close"),
    ]
    assert [route for _, route in routing.sent].count("hook") == 8
    assert routing.policy.alerts == {}


def test_an_unanswered_critical_alert_goes_down_the_chain(tmp_path):
    routing = Routing(tmp_path, *CHAIN)
    routing.event(90)
    routing.wait(600)
    routing.event(110)
    routing.wait(2000)
    assert routing.sent == [(0, "duty"), (600, "duty"), (720, "manager"), (1020, "director")]


@pytest.mark.parametrize("answer", [{"acknowledged": True}, {"muted": True}, {"state": "close"}])
def test_an_answer_stops_escalation_until_it_turns_worse(tmp_path, answer):
    routing = Routing(tmp_path, *CHAIN)
    routing.event(110)
    routing.wait(110)
    routing.event(110, **answer)
    assert routing.wait(1000) == []
    assert routing.event(150, "b" if "state" in answer else "a") == ["duty"]
    assert routing.wait(120) == ["manager"]


@pytest.mark.parametrize(
    ("off", "sent"),
    [("manager", [(0, "duty"), (120, "director")]), ("duty", [(120, "manager"), (420, "director")])],
)
def test_escalation_passes_whoever_is_off_duty(tmp_path, off, sent):
    routing = Routing(tmp_path, *CHAIN)
    routing.off_duty = {off}
    routing.event(110)
    routing.wait(1000)
    assert routing.sent == sent


@pytest.mark.parametrize("seed", range(5))
def test_a_reader_never_believes_in_less_than_there_is(tmp_path, seed):
    chance = random.Random(seed)
    routing = Routing(tmp_path, {"id": "phone"})
    alert = 0
    for _ in range(150):
        ends = str(alert) in routing.latest and chance.random() < 0.2
        routing.event(chance.randint(80, 200), str(alert), "close" if ends else None)
        last = routing.dispatches[-1].event
        if not ends:
            assert last.state != "close"
            assert Condition.of(last).covers(Condition.of(routing.latest[str(alert)]))
        alert += ends
        routing.wait(chance.choice([0, 10, 60, 400]))
    assert len(routing.dispatches) < 150


def test_a_message_leads_with_what_to_do_and_a_flood_is_one(tmp_path):
    routing = Routing(tmp_path, {"id": "phone"})
    routing.event(110)
    routing.seconds = 300
    notes = (Note("noted", "Ann", 240 * SECOND, "Steward\nsent"),)
    routing.event(150, advice=Advice(time=0, options=(OPTION,)), notes=notes)
    first, worse = (alert_message(routing.site, one) for one in routing.dispatches)
    assert (first.title, worse.title) == (
        "CRITICAL: Capacity in hall (test)",
        "CRITICAL, worse: Capacity in hall (test)",
    )
    assert worse.text.splitlines() == [
        "There are 150 people in hall.",
        "1. Hold main for 6 minutes.",
        "00:04 Ann: Steward sent",
        "Thu 1 Jan 00:05, open since 00:00",
    ]
    warning = replace(routing.latest["a"], severity=Severity.WARNING, advice=None)
    flood = [alert_message(routing.site, Dispatch("phone", replace(warning, id=str(n)))) for n in range(30)]
    whole = digest(routing.site, [first, *flood, worse])
    assert whole.title == f"{worse.title} and 30 more"
    assert whole.text.endswith("And 21 more: see the dashboard.")


@pytest.mark.parametrize(
    ("routes", "cause"),
    [
        ([{"id": "a", "url": "ntfys://host/hidden"}], "is a secret: remove it"),
        ([{"id": "a b"}], "names a variable"),
        ([{"id": "a-b"}, {"id": "A_b"}], "would share its secret"),
        ([{"id": "a", "zones": ["hal"]}], "did you mean 'hall'"),
        ([{"id": "a", "escalate_after": 60}], "none to escalate to"),
        ([{"id": "a", "escalate_after": 60, "escalate_to": "c"}], "no route here"),
        ([{"id": "a", "escalate_after": 60}, {"id": "b", "escalate_after": 9, "escalate_to": "a"}], "circle"),
        ([{"id": "a"}, {"id": "b", "standby": True}], "none escalates to it"),
    ],
)
def test_a_faulty_route_is_refused_with_its_line_and_cause(tmp_path, routes, cause):
    with pytest.raises(SiteError, match=f"line .*{cause}") as refusal:
        Routing(tmp_path, *routes)
    assert "hidden" not in str(refusal.value)
