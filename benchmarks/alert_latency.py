"""Time an alert from the message that completes its evidence to its arrival at a broker's subscriber.

1,000 people walk through a hall, tracked at 5 Hz, while `crowdtwin serve` forecasts and publishes as usual.
Each timed frame also puts two people in a booth that holds one. That frame alone is the evidence for a
capacity alert, and it passes through the tracker and every detector like any other.
Needs Mosquitto and the `dev` extra.
"""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import (
    FRAME_GAP,
    Mosquitto,
    MqttClient,
    Walkers,
    client_for,
    eventually,
    feature,
    served,
    write_site,
)
from shapely import Polygon, box

PEOPLE = 1000
BOOTHS = 250  # one alert each
LEAD_IN = 20.0  # s before the first
BOOTH, BOOTHS_IN_ROW = 3.0, 16  # m a side
ROOT = "crowdtwin/test"


def corner(booth: int) -> tuple[float, float]:
    """The booths lie south of the hall."""
    row, column = divmod(booth, BOOTHS_IN_ROW)
    return column * BOOTH, -(row + 1) * BOOTH


def booths(hall: Polygon) -> list[dict[str, object]]:
    area = box(0, corner(BOOTHS)[1], BOOTHS_IN_ROW * BOOTH, 0)
    floor = [feature("floor", area), feature("coverage", area.union(hall).envelope, id="camera")]
    shapes = (box(x, y, x + BOOTH, y + BOOTH) for x, y in map(corner, range(BOOTHS)))
    return [*floor, *(feature("zone", shape, id=str(n), capacity=1) for n, shape in enumerate(shapes))]


def with_visitors(frame: bytes, booth: int) -> bytes:
    content, (x, y) = json.loads(frame), corner(booth)
    content["ids"] += [f"{booth}a", f"{booth}b"]
    content["x"] += [x + 1, x + 2]
    content["y"] += [y + 1.5, y + 1.5]
    return json.dumps(content).encode()


def main() -> None:
    walkers, sent, arrived = Walkers(PEOPLE), {}, {}
    with tempfile.TemporaryDirectory() as folder, Mosquitto(folder) as broker:
        site_file = write_site(
            Path(folder),
            walkers.plan() + booths(box(0, 0, walkers.length, walkers.width)),
            mqtt=broker.settings,
        )
        with (
            served(site_file, folder) as (_, url),
            MqttClient(broker.port) as sensor,
            MqttClient(broker.port, f"{ROOT}/alerts", f"{ROOT}/peaks", f"{ROOT}/replies") as operator,
        ):
            eventually(lambda: all(link["up"] for link in client_for(url).get("/api/links").json()[:3]))
            start = time.time()
            for frame in walkers.live(start, LEAD_IN):
                sensor.send(f"{ROOT}/in/camera", frame)
            for booth, frame in enumerate(walkers.live(start, BOOTHS * FRAME_GAP)):
                payload, sent[str(booth)] = with_visitors(frame, booth), time.monotonic()
                sensor.send(f"{ROOT}/in/camera", payload)
            for frame in walkers.live(start, 2):
                sensor.send(f"{ROOT}/in/camera", frame)
            sensor.publish(f"{ROOT}/actions/mode", '{"mode": "normal"}')
            operator.receive(f"{ROOT}/replies")
    for message in operator.seen:
        event = json.loads(message.payload) if message.topic == f"{ROOT}/alerts" else {}
        if (event.get("kind"), event.get("severity")) == ("capacity", "critical"):
            arrived.setdefault(event["zone"], message.timestamp)
    assert len(arrived) == BOOTHS, f"only {len(arrived)} of {BOOTHS} alerts arrived"
    forecasts = {message.payload for message in operator.seen if message.topic == f"{ROOT}/peaks"}
    delays = 1000 * np.array([arrived[booth] - sent[booth] for booth in arrived])
    median, high, worst = np.percentile(delays, [50, 99, 100])
    print(f"{BOOTHS} alerts, while {len(forecasts)} forecasts were made")
    print(f"median {median:.0f} ms, 99th percentile {high:.0f} ms, worst {worst:.0f} ms")


if __name__ == "__main__":
    main()
