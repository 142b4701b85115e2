"""Time `crowdtwin serve` until it is ready, how much it takes in by HTTP and by MQTT, and its what-ifs.

The service is a process of its own. A rate counts a message once the engine has worked through it.
Needs Mosquitto and the `dev` extra.
"""

import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx
import msgspec
from harness import Mosquitto, MqttClient, Walkers, client_for, eventually, free_port, served, write_site

STARTS = 5
SECONDS = 3.0  # of sending, for each rate
LEAD_IN = 20.0  # s of tracks before the what-ifs
WINDOW = 50  # messages that may be on their way at once


def seconds_to_ready(site_file: Path) -> float:
    began = time.perf_counter()
    with served(site_file, site_file.parent) as (_, url):
        ready = time.perf_counter()
        client_for(url).get("/readyz").raise_for_status()
    return ready - began


def messages_per_second(
    send: Callable[[bytes], object], message: Callable[[], bytes], api: httpx.Client
) -> float:
    def taken() -> int:
        sources = api.get("/api/sources").json()
        assert not any(source["rejected"] for source in sources), sources
        return sum(source["observations"] for source in sources)

    before, sent, spent = taken(), 0, 0.0
    while spent < SECONDS:
        payloads = [message() for _ in range(WINDOW)]
        began = time.perf_counter()
        for payload in payloads:
            send(payload)
        sent += WINDOW
        while taken() < before + sent:
            time.sleep(0.002)
        spent += time.perf_counter() - began
    return sent / spent


def messages_of(people: int) -> Callable[[], bytes]:
    """Whole frames from an hour ago on, so that sending fast never dates one in the future."""
    if not people:
        return lambda: msgspec.json.encode({"door": "main", "in": 1, "out": 1})
    walkers, start = Walkers(people), time.time() - 3600
    return lambda: walkers.frame(start)


def site_for(people: int, folder: Path, **keys: object) -> Path:
    if people:
        return write_site(folder, Walkers(people).plan(), **keys)
    return write_site(folder, zones=[{"id": "hall"}], doors=[{"id": "main", "into": "hall"}], **keys)


def rate(people: int, transport: str, folder: Path, broker: Mosquitto) -> float:
    site_file = site_for(people, folder, name=folder.name, mqtt=broker.settings)
    with served(site_file, folder) as (_, url), client_for(url) as api, MqttClient(broker.port) as sensor:
        eventually(lambda: api.get("/api/links").json()[0]["up"])
        senders = {
            "HTTP": lambda payload: api.post("/api/observations", content=payload).raise_for_status(),
            "MQTT": lambda payload: sensor.send(f"crowdtwin/{folder.name}/in/sensor", payload),
        }
        return messages_per_second(senders[transport], messages_of(people), api)


def what_if_seconds(folder: Path) -> dict[str, float]:
    """Five minutes ahead from 500 people, whose tracks go on coming in."""
    walkers, seconds = Walkers(500), {}
    cases = {
        "close a door": {"doors": {"east": "closed"}},
        "add 200 arrivals": {"surges": [{"door": "west", "people": 200}]},
        "evacuate": {"evacuate": True},
    }
    with (
        served(site_for(500, folder), folder) as (_, url),
        client_for(url) as api,
        ThreadPoolExecutor() as pool,
    ):
        start = time.time()

        def film(length: float) -> None:
            for frame in walkers.live(start, length):
                api.post("/api/observations", content=frame)

        film(LEAD_IN)
        for name, edits in cases.items():
            reply = pool.submit(api.post, "/api/what-if", json=edits)
            while not reply.done():
                film(1)
            seconds[name] = reply.result().raise_for_status().elapsed.total_seconds()
    return seconds


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Mosquitto(name) as broker:
        absent = {"url": f"http://127.0.0.1:{free_port()}"}
        for people, label in ((0, "counters alone"), (1000, "with a plan")):
            site_file = site_for(people, Path(name, f"start-{people}"), mqtt=broker.settings, influxdb=absent)
            seconds_to_ready(site_file)  # fills the kernel cache
            times = [seconds_to_ready(site_file) for _ in range(STARTS)]
            print(f"ready, {label}: median {statistics.median(times):.2f} s, worst {max(times):.2f} s")
        for transport in ("HTTP", "MQTT"):
            for people in (0, 100, 1000):
                speed = rate(people, transport, Path(name, f"{transport}-{people}"), broker)
                label = f"frames of {people:,}" if people else "single counts"
                print(f"{transport}, {label}: {speed:,.0f} messages/s, {speed * (people or 1):,.0f} rows/s")
        for case, seconds in what_if_seconds(Path(name, "what-if")).items():
            print(f"what-if, {case}: {seconds:.2f} s")


if __name__ == "__main__":
    main()
