"""The shipped files, run against the programs that they are for."""

import configparser
import json
import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import httpx
import pytest
import yaml
from packaging.requirements import Requirement
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion
from support.live import ROOMS, address_in, client_for, launched, live, program, said_until
from support.payloads import TOPICS
from support.servers import LOOPBACK, InfluxDB, MqttClient, Peer, eventually, require
from support.sites import write_site

import crowdtwin
from crowdtwin.twin.site.reader import load_site

DEPLOY = Path(__file__).parents[2] / "deploy"
USERS = ("twin", "sensor", "viewer", "operator")


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(
        DEPLOY, tmp_path / "deploy", ignore=shutil.ignore_patterns(".env", "site", "state")
    )


def test_compose_needs_the_prepared_secrets_and_publishes_on_loopback_alone(copy):
    def config():
        command = [require("docker-compose"), "config", "--format=json"]
        return subprocess.run(command, cwd=copy, capture_output=True, text=True)

    assert "run ./prepare.sh" in config().stderr
    subprocess.run([copy / "prepare.sh"], check=True)
    written = (copy / ".env").read_text()
    subprocess.run([copy / "prepare.sh"], check=True)
    assert ((copy / ".env").read_text(), (copy / ".env").stat().st_mode & 0o777) == (written, 0o600)

    secrets = re.findall(r"=([0-9a-f]{40})$", written, re.MULTILINE)
    assert len(set(secrets)) == written.count("\n") - 1
    services = json.loads(config().stdout)["services"]
    for service in services.values():
        assert all(port["host_ip"] == LOOPBACK for port in service.get("ports", ()))
        assert all(Path(v["source"]).exists() for v in service["volumes"] if v["type"] == "bind")
        for name, value in service["environment"].items():
            assert value in secrets or not name.endswith(("PASSWORD", "TOKEN"))
    assert not services["twin"]["user"].startswith("0")
    settings = load_site(copy / "site").settings
    assert settings.mqtt.host in services
    assert settings.influxdb.username == services["influxdb"]["environment"]["INFLUXDB_WRITE_USER"]


def test_the_pinned_versions_meet_the_projects_requirements():
    pinned = dict(
        re.findall(r"^([\w.-]+)==([^\s;]+)", (DEPLOY / "requirements.txt").read_text(), re.MULTILINE)
    )
    project = tomllib.loads((DEPLOY.parent / "pyproject.toml").read_text())["project"]
    for wanted in map(Requirement, project["dependencies"]):
        assert pinned[wanted.name.replace(".", "-")] in wanted.specifier, "run `make pins`"


class GuardedMosquitto(Peer):
    """The container's start script and files, with their paths moved."""

    program = "sh"

    def _arguments(self):
        (self.folder / "data").mkdir()
        config = shutil.copytree(DEPLOY / "mosquitto", self.folder / "config")
        programs = Path(require("mosquitto")).parent
        for path in (config / "start.sh", config / "mosquitto.conf"):
            text = path.read_text().replace("/mosquitto/", f"{self.folder}/")
            text = text.replace("\nlistener 1883", f"\nuser root\nlistener {self.port} {LOOPBACK}")
            path.write_text(text.replace("exec mosquitto", f"exec {programs}/mosquitto"))
        return [config / "start.sh"]

    def client(self, user, *topics):
        return MqttClient(self.port, *topics, login=(user, f"{user}-secret"))


def test_the_broker_lets_each_user_do_their_own_part_and_no_other(tmp_path, monkeypatch):
    for user in USERS:
        monkeypatch.setenv(f"MQTT_{user.upper()}_PASSWORD", f"{user}-secret")
    monkeypatch.setenv("CROWDTWIN_MQTT_PASSWORD", "twin-secret")
    with (
        GuardedMosquitto(tmp_path) as broker,
        broker.client("viewer", "crowdtwin/#") as viewer,
        broker.client("sensor", "#") as sensor,
        broker.client("operator") as operator,
        live(tmp_path, mqtt={"port": broker.port, "username": "twin"}) as twin,
    ):
        viewer.receive("crowdtwin/test/status")
        eventually(lambda: all(link["up"] for link in twin.get("/api/links").json()[:2]))
        for intruder in (viewer, operator):
            intruder.publish("crowdtwin/test/in/forged", '{"zone": "annex", "count": 9}')
            intruder.publish("crowdtwin/test/alerts", '"forged"')
        for intruder in (viewer, sensor):
            intruder.publish("crowdtwin/test/actions/mode", '{"mode": "evacuation"}')
        sensor.publish("crowdtwin/test/in/counter", '{"zone": "hall", "count": 150}')
        assert json.loads(viewer.receive("crowdtwin/test/alerts").payload)["kind"] == "capacity"
        operator.publish("crowdtwin/test/actions/mode", '{"mode": "event"}')
        viewer.receive("crowdtwin/test/replies")

        assert twin.get("/api/situation").json()["mode"] == "event"
        assert [source["id"] for source in twin.get("/api/sources").json()] == ["counter"]
        assert not [message for message in viewer.seen if "/in/" in message.topic]
        assert not [message for message in viewer.seen if b"evacuation" in message.payload]
        assert sensor.has_nothing()

        answers, stranger = [], Client(CallbackAPIVersion.VERSION2)
        stranger.on_connect = lambda _client, _data, _flags, reason, _: answers.append(str(reason))
        stranger.connect(LOOPBACK, broker.port)
        eventually(lambda: stranger.loop(0.1) is None or answers)
        assert answers == ["Not authorized"]


def test_the_sensor_user_may_publish_on_each_makers_default_topic(tmp_path, monkeypatch):
    for user in USERS:
        monkeypatch.setenv(f"MQTT_{user.upper()}_PASSWORD", f"{user}-secret")
    allowed = [
        *TOPICS.values(),
        "application/1/device/aa/event/up",
        "v3/campus@ttn/devices/door/up",
        "cam7/onvif-mj/VideoAnalytics/1/people",
        "room204/status",
    ]
    with (
        GuardedMosquitto(tmp_path) as broker,
        broker.client("twin", "#") as twin,
        broker.client("sensor") as sensor,
    ):
        for topic in ["homeassistant/status", "crowdtwin/test/status", "lights/hall/set", *allowed]:
            sensor.publish(topic, "1")
        twin.receive(allowed[-1])
        assert [message.topic for message in twin.seen] == allowed


def queries_in(part):
    if isinstance(part, dict):
        yield from [part["query"]] if "query" in part else queries_in(list(part.values()))
    elif isinstance(part, list):
        for item in part:
            yield from queries_in(item)


def test_each_of_grafanas_queries_finds_what_a_twin_wrote(tmp_path):
    dashboard = json.loads((DEPLOY / "grafana/dashboards/crowdtwin.json").read_text())
    (source,) = yaml.safe_load((DEPLOY / "grafana/datasources/influxdb.yaml").read_text())["datasources"]
    assert {panel["datasource"]["uid"] for panel in dashboard["panels"]} == {source["uid"]}
    values = {"site": "test", "zone": "hall", "horizon": "2", "__interval": "1s"}
    values["timeFilter"] = "time > now() - 5m AND time < now() + 1m"
    with InfluxDB(tmp_path) as database:
        database.query(f"CREATE DATABASE {source['jsonData']['dbName']}")
        database.query((DEPLOY / "influxdb/retention.iql").read_text())
        assert [row["name"] for row in database.query("SHOW RETENTION POLICIES") if row["default"]] == [
            "year"
        ]
        keys = {"influxdb": database.settings | {"every": 0.2}, "forecast": {"horizons": [2]}}
        with live(tmp_path, **keys) as twin:

            def has_every_column(query):
                twin.post("/api/observations", json={"zone": "hall", "count": 150})
                rows = database.query(re.sub(r"\$(\w+)", lambda name: values[name[1]], query))
                return any(None not in row.values() for row in rows)

            queries = list(queries_in(dashboard))
            assert len(queries) > len(dashboard["panels"])
            for query in queries:
                eventually(lambda query=query: has_every_column(query))


def test_grafanas_lines_break_where_a_count_was_unknown_and_nowhere_else(tmp_path):
    """Points are 20 s apart, and Grafana asks for every 10 s."""
    dashboard = json.loads((DEPLOY / "grafana/dashboards/crowdtwin.json").read_text())
    values = {"site": "test", "zone": "hall", "horizon": "2", "__interval": "10s"}
    values["timeFilter"] = "time >= 0s AND time < 100s"
    counts = [5, 6, None, 8, 9]
    lines = []
    for number, count in enumerate(counts):
        figures = "known=0" if count is None else f"known=1,count={count},low=0,high=9"
        for point in (
            f"occupancy,site=test,zone=hall,basis={'unknown' if count is None else 'measured'} {figures}",
            f"forecast,site=test,zone=hall,horizon=2 {figures}",
            "capacity,site=test,zone=hall capacity=100",
            "skill,site=test,zone=hall,horizon=2 error=1,persistence_error=2",
            "overview,site=test score=0,alerts=0",
        ):
            lines.append(f"{point} {20 * number}")
    with InfluxDB(tmp_path) as database:
        database.query("CREATE DATABASE crowdtwin")
        httpx.post(
            f"{database.url}/write?db=crowdtwin&precision=s", content="\n".join(lines)
        ).raise_for_status()
        graphs = [query for query in queries_in(dashboard) if "GROUP BY time" in query]
        assert len(graphs) == 6
        for query in graphs:
            rows = database.query(re.sub(r"\$(\w+)", lambda name: values[name[1]], query))
            drawn = [list(row.values())[1] for row in rows]
            assert drawn == counts if '"count"' in query else len(drawn) == 5 and None not in drawn


def test_systemd_accepts_the_unit(tmp_path):
    unit = tmp_path / "crowdtwin.service"
    unit.write_text((DEPLOY / unit.name).read_text().replace("/opt/crowdtwin/bin/crowdtwin", sys.executable))
    result = subprocess.run([require("systemd-analyze", "systemd"), "verify", unit], capture_output=True)
    assert (result.returncode, unit.name.encode() in result.stderr) == (0, False), result.stderr


def test_the_units_command_runs_from_a_read_only_install_without_a_home_or_privileges(tmp_path):
    unit = configparser.ConfigParser(interpolation=None)
    unit.read_string(
        re.sub(r"(?<=[ =])/(etc|var)/", rf"{tmp_path}/\1/", (DEPLOY / "crowdtwin.service").read_text())
    )
    write_site(tmp_path / "etc/crowdtwin/site", None, **ROOMS)
    install = shutil.copytree(Path(crowdtwin.__file__).parent, tmp_path / "opt/crowdtwin").parent
    subprocess.run(["chmod", "-R", "a-w", install], check=True)
    # Without its capabilities, root is held to a file's permissions like anyone else.
    plainly = [require("setpriv", "util-linux"), "--bounding-set=-all"] if os.geteuid() == 0 else []
    assert subprocess.run([*plainly, "touch", install / "file"], capture_output=True).returncode
    command = [*plainly, *program()]
    command += [*shlex.split(unit["Service"]["ExecStart"])[1:], "--port=0"]
    environment = dict([unit["Service"]["Environment"].split("=")], PYTHONPATH=install, HOME=install)
    with launched(command, cwd=install, env=environment) as process:
        with client_for(address_in(said_until(process, "is live at"))) as client:
            client.post("/api/observations", json={"door": "main", "in": 3, "out": 0})
            assert client.get("/api/occupancy").json()[0]["count"] == 3
        process.terminate()
        assert process.wait() == 0
    subprocess.run(["chmod", "-R", "u+w", install], check=True)
