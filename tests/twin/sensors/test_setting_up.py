"""What an installer meets: the site file, `decode`, `discover` and the live service."""

import re
import time
from pathlib import Path

import pytest
import yaml
from support.live import ROOMS, counts, live
from support.payloads import FOLDER, NAMES, TOPICS, example, totals_uplink, xovis_interval
from support.servers import LOOPBACK, Mosquitto, MqttClient, eventually, free_port
from support.sites import hall, write_site
from typer.testing import CliRunner

from crowdtwin.twin.cli.main import app
from crowdtwin.twin.site.errors import SiteError
from crowdtwin.twin.site.reader import load_site

SQUARE = [[0, 900, 0, 0], [900, 900, 9, 0], [900, 0, 9, 9], [0, 0, 0, 9]]
COUNT = {"format": "generic", "paths": {"count": "@"}}


def run(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)))


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"format": "xovi"}, "did you mean 'xovis'"),
        ({"door": None}, "feeds nothing"),
        ({"door": "wets"}, "feeds 'wets', which is no door: did you mean 'west'"),
        ({"zones": {"A": "attic"}}, "feeds 'attic', which is no zone"),
        ({"topic": "a/b"}, "there is no broker"),
        ({"topic": "a/#/b"}, "is no topic"),
        ({"topic": "#"}, "the twin's own topics"),
        ({"invert": ["2"]}, "`invert` names '2'"),
        ({"place": {"tunr": 9}}, "did you mean 'turn'"),
        ({"place": {}, "storey": "9"}, "is on no storey"),
        ({"silence": 0}, "more than 0"),
        ({"format": "hikvision", "place": {}}, "gives no positions"),
        ({"format": "axis", "place": {}}, "give `ground_points`"),
        ({"format": "axis", "ground_points": SQUARE}, "in pixels with `image"),
        ({"format": "frigate", "ground_points": [SQUARE[0], *SQUARE[:3]]}, "repeated or lie in a line"),
        ({"format": "generic"}, "go together"),
        ({"format": "generic", "paths": {"in": "a["}}, "`in` is no JMESPath"),
        ({"format": "generic", "paths": {"time": "t"}}, "give `in` and `out`"),
    ],
)
def test_a_mistake_in_a_source_is_named_with_its_line(tmp_path, keys, cause):
    entry = {"id": "a", "format": "xovis", "door": "west"} | keys
    with pytest.raises(SiteError, match=rf"line \d+: .*{re.escape(cause)}") as refusal:
        load_site(write_site(tmp_path, hall(), sources=[entry]))
    assert len(refusal.value.errors) == 1


def test_sources_that_would_spoil_each_other_are_refused(tmp_path):
    twice = [{"id": name, "format": "axis", "push": "a", "door": "main"} for name in "ab"]
    presence = {"id": "pir", "format": "generic", "paths": {"presence": "@"}, "zone": "hall"}
    with pytest.raises(
        SiteError, match=r"(?s)counts the same line as 'a'.*overrule the zone's door counters"
    ):
        load_site(write_site(tmp_path, sources=[*twice, presence], **ROOMS))


def test_check_doubts_a_stray_ground_point(tmp_path):
    entry = {"id": "a", "format": "frigate", "ground_points": [*SQUARE, [450, 450, 7.5, 4.5]]}
    result = run("check", write_site(tmp_path, hall(), sources=[entry]))
    assert (result.exit_code, "ground point 5 lies" in result.output) == (0, True)
    assert "1 source." in result.output


def test_decode_shows_a_payload_in_the_devices_terms_and_in_the_sites(tmp_path):
    assert (
        "line 'Main door': 11 in, 4 out in 60 s\n"
        in run("decode", "xovis", FOLDER / "xovis/logics_push.json").stdout
    )
    entry = {"id": "a", "format": "xovis", "doors": {"Threshold": "west"}, "invert": True, "place": {"x": 5}}
    site = write_site(tmp_path, hall(), sources=[entry])
    shown = run("decode", "xovis", FOLDER / "xovis/live_push.json", "--site", site).stdout
    assert "2207: 0.31, -0.06 -> plan 5.31, -0.06" in shown
    assert "1 in, 0 out -> door 'west', inverted" in shown
    wrong = run("decode", "axis", FOLDER / "xovis/live_push.json")
    assert (wrong.exit_code, "it is no Axis event" in wrong.stderr) == (1, True)


def test_discover_drafts_a_site_file_that_works(tmp_path):
    with Mosquitto(tmp_path) as broker, MqttClient(broker.port) as peer:
        for name in NAMES:
            if name != "frigate/event_end.json":
                peer.publish(TOPICS.get(name, f"site/{name}"), example(name), retain=True)
        peer.publish("room204/status", "online", retain=True)
        result = run("discover", LOOPBACK, "--port", broker.port, "--seconds", 2)
        assert "'site/fiware/keyvalues.json'" in result.stderr
        blanks = {"DOOR": "west", "ZONE": "left", "[[U, V, X, Y]]": SQUARE, "WIDTH, HEIGHT": "900, 900"}
        text = result.stdout.replace("x: X, y: Y", "x: 9, y: 9")
        for blank, value in blanks.items():
            text = text.replace(blank, str(value))
        sources = yaml.safe_load(text)["sources"]
        site = load_site(write_site(tmp_path, hall(), mqtt=broker.settings, sources=sources))
    by_topic = {(entry.topic, entry.device): entry for entry in site.settings.sources}
    assert len({entry.format for entry in by_topic.values()}) == 11
    assert by_topic["frigate/#", None].zones == {"lobby": "left"}
    assert by_topic["frigate/#", "lobby_cam"].ground_points
    assert by_topic["room204/sensor/people_count/state", None].status == "room204/status"


def test_discover_says_when_there_is_no_broker():
    result = run("discover", LOOPBACK, "--port", free_port())
    assert (result.exit_code, "cannot be reached" in result.stderr) == (1, True)


def test_a_push_is_counted_and_its_totals_outlive_a_restart(tmp_path):
    sources = [
        {"id": name, "format": "milesight-lorawan", "push": "lora", "device": name.upper(), "door": "main"}
        for name in ("aa", "bb")
    ]
    for totals, expected in (([100, 104], 8), ([109], 18)):
        with live(tmp_path, state=tmp_path / "state", sources=sources) as client:
            for total in totals:
                for device in ("aa", "bb", "cc"):
                    reply = client.post(
                        "/api/push/lora?event=up", content=totals_uplink(total, 0, device=device)
                    )
                    assert (reply.json()["accepted"], reply.json()["rejected"]) == (
                        device != "cc",
                        device == "cc",
                    )
            assert counts(client)["hall"] == pytest.approx(expected, abs=0.5)
            assert client.post("/api/push/lora", content=b"\xff").json()["rejections"]
            assert "did you mean 'lora'" in client.post("/api/push/lorra").json()["detail"]


def test_topics_reach_their_sources_once(tmp_path):
    sources = [
        {"id": "door", "format": "xovis", "topic": "a/door", "doors": {"Door": "main"}},
        {"id": "room", **COUNT, "topic": "a/room/#", "status": "a/room/status", "zone": "annex"},
    ]
    with Mosquitto(tmp_path) as broker, MqttClient(broker.port) as peer:
        peer.publish("a/room/people", "3", retain=True)
        peer.publish("a/room/status", "online", retain=True)
        with live(tmp_path, mqtt=broker.settings, sources=sources) as client:
            eventually(lambda: counts(client)["annex"] == 3)
            peer.publish("a/door", xovis_interval(time.time() - 60, time.time(), 6, 1))
            eventually(lambda: counts(client)["hall"] == pytest.approx(5, abs=0.5))
            assert [source["rejected"] for source in client.get("/api/sources").json()] == [0, 0]


@pytest.mark.parametrize("heading", ["Makers' formats", "Generic format"])
def test_the_manuals_sources_are_usable(tmp_path, heading):
    page = (Path(__file__).parents[3] / "docs/reference/sensors.md").read_text()
    text = re.split(r"## (?:Generic format|BACnet)", page.split(f"## {heading}\n")[1])[0]
    keys = {"mqtt": {}} | yaml.safe_load("".join(re.findall(r"```yaml\n(.*?)```", text, re.DOTALL)))
    doors, zones = ([{"id": n} for n in names] for names in (["main", "side", "north"], ["booth", "room"]))
    assert (
        len(load_site(write_site(tmp_path, hall(), doors=doors, zones=zones, **keys)).settings.sources) == 3
    )
