import json
import math
import re
import threading
import time
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect
from support.browser import chromium, open_page
from support.live import client_for, served
from support.servers import InfluxDB, Mosquitto, MqttClient, eventually
from support.sites import write_site
from support.walkers import Walkers

PEOPLE = 150
CALM = 20  # s of ordinary walking


@contextmanager
def camera(port, walkers, danger):
    """Publishes a crowd in real time. Yields a function that makes those near `danger` run from it."""
    scared, done = threading.Event(), threading.Event()

    def film():
        start = time.time()
        with MqttClient(port) as sensor:
            while not done.is_set():
                if scared.is_set():
                    walkers.flee(*danger, radius=5)
                    scared.clear()
                for frame in walkers.live(start, 1):
                    sensor.send("crowdtwin/test/in/camera", frame)

    thread = threading.Thread(target=film)
    thread.start()
    try:
        yield scared.set
    finally:
        done.set()
        thread.join()


def test_tracks_on_the_broker_give_an_alert_there_in_influxdb_and_on_the_page(tmp_path):
    walkers = Walkers(PEOPLE)
    danger = (walkers.length * 0.4, walkers.width / 2)
    with (
        Mosquitto(tmp_path) as broker,
        InfluxDB(tmp_path) as influx,
        chromium() as browser,
        MqttClient(broker.port, "crowdtwin/test/alerts") as operator,
    ):
        outputs = {"mqtt": broker.settings, "influxdb": influx.settings | {"every": 1}}
        site_file = write_site(tmp_path, walkers.plan(), forecast={"budget": 100_000}, **outputs)
        with served(site_file, tmp_path) as (_, url), client_for(url) as client:
            eventually(lambda: client.get("/api/links").json()[0]["up"])
            with camera(broker.port, walkers, danger) as scare:
                time.sleep(CALM)
                with open_page(browser, url, {"width": 1200, "height": 700}) as page:
                    expect(page.get_by_label(re.compile(r"^1[45]\d people seen"))).to_be_visible()
                    assert client.get("/api/alerts?closed=true").json() == []
                    scare()
                    alert = json.loads(operator.receive("crowdtwin/test/alerts").payload)
                    expect(page.get_by_role("region", name="Alerts")).to_contain_text(
                        re.compile("dispersal", re.I)
                    )
            grids = client.get(f"/api/alerts/{alert['id']}/review").json()
            (stored,) = eventually(lambda: influx.query("SELECT * FROM alert WHERE state = 'open' LIMIT 1"))
            occupancy = influx.query("SELECT median(count) FROM occupancy GROUP BY zone")
            forecasts = influx.query("SELECT count FROM forecast WHERE horizon = '10' AND time < now() + 1m")
            tables = {row["name"] for row in influx.query("SHOW MEASUREMENTS")}
            skill = client.get("/api/skill").json()

    assert (alert["state"], alert["kind"]) == ("open", "dispersal")
    assert math.dist((alert["x"], alert["y"]), danger) < 5
    assert (stored["id"], stored["message"]) == (alert["id"], alert["message"])
    assert [zone["median"] for zone in occupancy] == pytest.approx([PEOPLE / 2] * 2, abs=10)
    assert any(row["count"] > 0 for row in forecasts)
    assert {"flows", "peaks", "skill", "overview"} <= tables
    assert any(row["verified"] for row in skill)
    assert grids[0]["time"] < alert["time"]
    assert max(max(row) for row in grids[0]["density"]) == pytest.approx(0.45, abs=0.3)
