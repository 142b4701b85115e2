"""Run without the broker, InfluxDB and the webhook, and kill the service meanwhile."""

import re
import time
import zlib

import numpy as np
import pytest
from support.harness import SITE, Harness
from support.servers import MqttClient, eventually
from support.traffic import BY_HTTP, SITE_KEYS, Traffic

from crowdtwin.twin.service.store.database import Database


def spooled_samples(twin):
    """The times of those on the disk. The spool also holds the history of counts."""
    with Database(twin.folder / "state" / "test").reading() as connection:
        rows = connection.execute("SELECT item FROM spool WHERE output = 'InfluxDB metrics'").fetchall()
    stamps = (re.search(rb"(?m)^overview.* (\d+)000$", zlib.decompress(item)) for (item,) in rows)
    return {int(stamp[1]) / 1e6 for stamp in stamps if stamp}


@pytest.mark.parametrize(
    ("seconds", "rest"), [(2, 0.1), pytest.param(600, 0.5, marks=pytest.mark.soak)], ids=["2 s", "10 min"]
)
def test_an_outage_of_every_server_loses_no_alert_and_no_metric(tmp_path, seconds, rest):
    every = 2 * rest + 0.1
    with Harness(tmp_path, metrics_every=every, **SITE_KEYS) as harness, Traffic(harness, rest) as traffic:
        twin, servers = harness.twin, (harness.broker, harness.influx, harness.hook)
        with traffic.flowing(), traffic.without_untimed():
            eventually(lambda: harness.published and harness.influx.query("SELECT * FROM overview"))
            for server in servers:
                server.stop()
            left = time.time()
            time.sleep(seconds / 2)
            eventually(lambda: spooled_samples(twin))
            twin.stop()
            killed = time.time()
            twin.start()
            resumed = time.time()
            time.sleep(seconds / 2)
            eventually(lambda: max(spooled_samples(twin)) > resumed)
            waiting = {name: link["waiting"] for name, link in twin.links.items() if link["up"] is False}
            spooled, back = spooled_samples(twin), time.time()
            for server in servers:
                server.start()
        traffic.settle()
        traffic.end_tests()
        incidents, events = harness.account_for_alerts()
        eventually(lambda: harness.influx.query(f"SELECT * FROM overview WHERE time > {back * 1e9:.0f}"))
        times = [row["time"] / 1e6 for row in harness.influx.query("SELECT * FROM overview")]
        with MqttClient(harness.broker.port, f"{SITE}/status") as peer:
            assert peer.receive(f"{SITE}/status").payload == b"online"
        missing, links = traffic.missing((*BY_HTTP, "totals")), twin.links

    print(f"\n{len(events)} events of {len(incidents)} alerts, and {len(times)} samples; waiting: {waiting}")
    assert all(waiting[name] for name in ("MQTT alerts", "InfluxDB alerts", "InfluxDB metrics", "webhook"))
    assert set(missing.values()) == {0}, missing
    assert [name for name, link in links.items() if link["dropped"]] == []
    assert spooled <= set(times)
    assert min(spooled) < killed < resumed < max(spooled)
    if seconds > 60:
        for start, end in ((left, killed), (resumed, back)):
            during = sorted(moment for moment in times if start < moment < end)
            assert np.diff([start, *during, end]).max() < 5 * every
