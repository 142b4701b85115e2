"""A running service, by HTTP, MQTT, the page and the command line. The hall's tracks keep coming."""

import itertools
import json
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import httpx
from harness import Mosquitto, MqttClient, Walkers, chromium, client_for, eventually, open_page, served
from interfaces.commands import run
from interfaces.inputs import Inputs, Timing, timed

_LEAD_IN = 10  # s of tracks
_READS = ("api/occupancy", "api/forecast", "api/history", "api/alerts/history", "api/setup/site", "metrics")


def timings(given: Inputs) -> Iterator[Timing]:
    state = given.folder / "live-state"
    with Mosquitto(given.folder) as broker:
        hall = given.hall_with("live-hall", mqtt=broker.settings)
        campus = given.campus_with("live-campus", mqtt=broker.settings)
        run("learn", campus, given.counts, "--state", state)
        for name, site in (("hall", hall), ("campus", campus)):
            for interface, feature, seconds in _of_site(given, site, state, broker.port):
                yield interface, f"{feature}, {name}", seconds


def _of_site(given: Inputs, site: Path, state: Path, port: int) -> Iterator[Timing]:
    def start() -> None:
        with served(site, state):
            pass

    yield "command", "`serve` until ready", timed(start, 3)
    root, is_hall = f"crowdtwin/{site.parent.name}", "hall" in site.parent.name
    with (
        served(site, state) as (_, url),
        client_for(url) as api,
        MqttClient(port, f"{root}/replies", f"{root}/alerts") as mqtt,
        _filming(mqtt, f"{root}/in/camera", given.size.people if is_hall else 0),
    ):
        eventually(lambda: api.get("/api/forecast").json())
        count = {"door": "west" if is_hall else f"{given.rooms[0]}-door", "in": 1, "out": 1}
        yield "HTTP", "`POST` a count", timed(partial(_post, api, "observations", count), 21)
        yield "HTTP", "`POST` an action", timed(partial(_post, api, "actions/mode", {"mode": "normal"}), 21)
        for path in _READS:
            yield "HTTP", f"`GET /{path}`", timed(lambda path=path: api.get(path).raise_for_status(), 21)
        yield "HTTP", "a what-if", timed(partial(_post, api, "what-if", {"evacuate": True}), 3)
        yield "command", "`what-if`", timed(partial(run, "what-if", "--evacuate", "--url", url))

        def act() -> None:
            mqtt.send(f"{root}/actions/mode", json.dumps({"mode": "normal"}))
            mqtt.receive(f"{root}/replies")

        yield "MQTT", "an action until its reply", timed(act, 21)
        yield from _on_the_page(url, api)
        yield "HTTP", "a reload", timed(partial(_post, api, "reload", {}))


def _on_the_page(url: str, api: httpx.Client) -> Iterator[Timing]:
    with chromium() as browser, open_page(browser, url) as page:
        raised = itertools.count(len(api.get("/api/alerts").json()) + 1)

        def load(path: str, ready: str) -> None:
            page.goto(url + path)
            page.wait_for_function(f"() => document.querySelector('{ready}')", polling=10)

        def alert() -> None:
            _post(api, "actions/test-alert", {})
            page.wait_for_function(
                "n => parseInt(document.title.slice(1)) >= n", arg=next(raised), polling=10
            )

        yield "page", "opening set-up", timed(partial(load, "/setup", "main"), 3)
        yield "page", "opening the dashboard", timed(partial(load, "/", "main h3"), 3)
        yield "page", "a test alert until it is shown", timed(alert)


def _post(api: httpx.Client, path: str, content: object) -> None:
    api.post(f"/api/{path}", json=content).raise_for_status()


@contextmanager
def _filming(mqtt: MqttClient, topic: str, people: int) -> Iterator[None]:
    if not people:
        yield
        return
    stopping = threading.Event()

    def film() -> None:
        frames = Walkers(people).live(time.time(), 3600)
        for frame in itertools.takewhile(lambda _: not stopping.is_set(), frames):
            mqtt.send(topic, frame)

    camera = threading.Thread(target=film)
    camera.start()
    time.sleep(_LEAD_IN)
    try:
        yield
    finally:
        stopping.set()
        camera.join()
