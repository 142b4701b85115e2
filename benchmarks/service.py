"""How much `crowdtwin serve` takes in, by HTTP and by MQTT.

The service is a process of its own. A rate counts a message once the engine has worked through it.
Needs Mosquitto and the `dev` extra.
"""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import httpx
import msgspec
from harness import Mosquitto, MqttClient, Walkers, client_for, eventually, served, write_site

SECONDS = 3.0  # of sending, for each rate
WINDOW = 50  # messages that may be on their way at once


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


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Mosquitto(name) as broker:
        for transport in ("HTTP", "MQTT"):
            for people in (0, 100, 1000):
                speed = rate(people, transport, Path(name, f"{transport}-{people}"), broker)
                label = f"frames of {people:,}" if people else "single counts"
                print(f"{transport}, {label}: {speed:,.0f} messages/s, {speed * (people or 1):,.0f} rows/s")


if __name__ == "__main__":
    main()
