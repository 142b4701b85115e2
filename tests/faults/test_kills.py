"""Kill the service, the broker and InfluxDB at random moments under load."""

import random
import time
from collections import Counter
from contextlib import nullcontext
from datetime import datetime
from statistics import median

import pytest
from support.harness import Harness, filming
from support.servers import Mosquitto, eventually
from support.traffic import SITE_KEYS, Traffic
from support.walkers import Walkers

# So that kills also fall in and between checkpoints.
OFTEN_SAVED = (
    "from crowdtwin.twin.service.runtime import checkpointer; "
    "checkpointer.SAVE_INTERVAL = 2; checkpointer._SAVING_RATE = 1e9"
)


def kill_the_service(harness, chance):
    twin, seconds = harness.twin, chance.randrange(1000, 9000)
    told = {
        "mode": chance.choice(["normal", "event"]),
        "doors": {"keyed door": chance.choice(["in_only", "open"])},
    }
    assert twin.post("actions/mode", {"mode": told["mode"]})
    assert twin.post("actions/door", {"door": "keyed door", "state": told["doors"]["keyed door"]})
    assert twin.post("actions/mute", {"zone": "timed", "seconds": seconds, "by": str(seconds)})
    time.sleep(chance.choice([0, chance.uniform(0, 1)]))
    twin.stop()
    if chance.random() < 0.25:  # once more, while it starts
        twin.launch()
        time.sleep(chance.uniform(0.5, 1) * twin.starts[-1][0])
        twin.stop()
    twin.start()
    situation = twin.get("situation")
    assert situation["mode"] == told["mode"]
    assert situation["doors"].get("keyed door", "open") == told["doors"]["keyed door"]
    assert [mute["by"] for mute in twin.get("mutes")] == [str(seconds)]


def kill_the_broker(harness, traffic, chance):
    """Returns when it died, and when it was back."""
    with traffic.without_untimed():
        time.sleep(0.5)  # for the last acknowledgements
        harness.broker.save()
        time.sleep(chance.uniform(0, 2))
        harness.broker.stop()
        died = time.time()
        time.sleep(chance.uniform(0, 1))
        harness.broker.start()
        eventually(lambda: harness.twin.links["MQTT input"]["up"])
    return died, time.time()


def is_the_brokers_fault(incident, outages):
    """Without the broker the camera truly is unheard, until it has connected again."""
    opened = datetime.fromisoformat(incident["opened"]).timestamp()
    return incident["kind"] == "sensor" and any(died < opened < back + 3 for died, back in outages)


@pytest.mark.parametrize(
    ("victims", "people"),
    [
        pytest.param({"service": 2, "broker": 1, "InfluxDB": 1}, 0, id="4 kills"),
        pytest.param(
            {"service": 30, "broker": 10, "InfluxDB": 10}, 100, id="50 kills", marks=pytest.mark.soak
        ),
    ],
)
def test_every_alert_and_acknowledged_count_is_accounted_for(tmp_path, victims, people):
    chance, order, outages = random.Random(8), list(Counter(victims).elements()), []
    chance.shuffle(order)
    walkers = Walkers(people) if people else None
    plan = walkers and walkers.plan()
    with (
        Harness(tmp_path, plan, prelude=OFTEN_SAVED, **SITE_KEYS) as harness,
        Traffic(harness, rest=0.2) as traffic,
    ):
        with filming(harness.broker, walkers) if people else nullcontext():
            with traffic.flowing():
                for victim in order:
                    time.sleep(chance.uniform(0.5, 4 if people else 1.5))
                    if victim == "service":
                        kill_the_service(harness, chance)
                    elif victim == "broker":
                        outages.append(kill_the_broker(harness, traffic, chance))
                    else:
                        harness.influx.stop()
                        harness.influx.start()
            traffic.settle()
            traffic.end_tests()
            missing, (incidents, events) = traffic.missing(), harness.account_for_alerts()
        starts, log = harness.twin.starts[1:], harness.twin.log

    lost = missing.pop("increments")
    real = [one for one in incidents if not (one["test"] or is_the_brokers_fault(one, outages))]
    print(f"\n{sum(traffic.sent.values())} counts; {lost} of {traffic.sent['increments']} lost by the broker")
    print(f"{len(events)} events of {len(incidents)} alerts, {len(harness.published)} messages received")
    for name, seconds in zip(("wall", "processor"), zip(*starts, strict=True), strict=True):
        print(f"ready after {median(seconds):.1f} s, at most {max(seconds):.1f} s ({name})")
    assert set(missing.values()) == {0}, missing
    # The broker had acknowledged these to their sender, but neither passed them on nor saved them.
    at_risk = [
        at
        for at in traffic.increments_taken_at
        if any(0 <= died - at < Mosquitto.SAVES_EVERY for died, _ in outages)
    ]
    assert 0 <= lost <= len(at_risk)
    raisers = Counter(one["notes"][0]["by"] for one in incidents if one["test"])
    assert {raisers[by] for by in traffic.tests_acknowledged} == {1}
    assert [(one["kind"], one["zone"], one["closed"]) for one in real] == [("capacity", "stage", None)]
    assert all(one["closed"] for one in incidents if one["test"])
    assert max(processor for _, processor in starts) < 5
    assert "Traceback" not in log
