"""Large crowds: what a person costs the engine, and how soon the live service alerts.

    python benchmarks/scale.py engine [--people N ...] [--cameras N] [--blind SHARE] [--plan FLOOR.wkt]
    python benchmarks/scale.py live [--people N] [--rate HZ] [--cameras N] [--plan FLOOR.wkt]

`engine` gives processor time and memory, each size in a process of its own, with ten snapshots a second as
the service takes them. `live` sends the frames through Mosquitto to `crowdtwin serve`, which forecasts as
usual, and times its alerts at a subscriber. The plan is a hall with pillars that grows with the crowd, unless
one is given; either gets 64 doors. Needs Linux and the `dev` extra.
"""

import argparse
import json
import multiprocessing
import pickle
import queue
import re
import tempfile
import time
from collections import Counter, defaultdict
from contextlib import suppress
from datetime import datetime
from pathlib import Path

import msgspec
import numpy as np
import shapely
from harness import Mosquitto, MqttClient, client_for, eventually, feature, processor_seconds, served
from venue import Venue, hall_for, read_floor

from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.service.runtime.warmup import warm_up
from crowdtwin.twin.site.reader import load_site

RATE, UNTIMED, TIMED, HORIZONS = 5, 3, 5, (10, 30, 60)  # Hz, and s
LEAD_IN, ALERTING, AFTER = 16, 20, 3  # s before the first alert, with alerts, and after the last
MAX_BOOTHS = 100
BOOTH, PANICS_APART = 3.0, 35.0  # m
ROOT = "crowdtwin/test"


def megabytes(field, process="self"):
    return int(re.search(rf"{field}:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1024


def seconds_by_thread(process):
    tasks = Path(f"/proc/{process}/task").iterdir()
    return Counter({task.name: processor_seconds(f"{process}/task/{task.name}") for task in tasks})


def follow(site_file, film):
    """Processor seconds for a second of tracks and for a forecast, and MB when idle and at the peak."""
    site = load_site(site_file)
    warm_up(site, 0)
    engine, idle, spent, snapshot_due = Engine(site), megabytes("VmRSS"), 0.0, 0
    with film.open("rb") as frames:
        while frame := pickle.load(frames):
            began = time.process_time()
            engine.submit(frame)
            engine.advance(frame.time)
            if frame.time >= snapshot_due:
                snapshot_due = engine.snapshot().time + SECOND // 10
            spent += (time.process_time() - began) * (UNTIMED < frame.time / SECOND <= UNTIMED + TIMED)
    began = time.process_time()
    engine.forecast_job(HORIZONS).run()
    return spent / TIMED, time.process_time() - began, idle, megabytes("VmHWM")


def engine(options, folder):
    print(
        "people, cameras; processor s for a second and µs a person; the same for a forecast; MB idle and peak"
    )
    for people in options.people:
        cameras = max(options.cameras * people // max(options.people), 1)
        venue = Venue(folder, people, floor=options.plan, cameras=cameras, blind=options.blind)
        with (folder / "film").open("wb") as film:
            for frame in venue.film(venue.walk(UNTIMED + TIMED, RATE), RATE):
                pickle.dump(frame, film)
            pickle.dump(None, film)
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            second, forecast, idle, peak = pool.apply(follow, (venue.site_file, folder / "film"))
        print(
            f"{people:8,} {len(venue.views):5} {second:7.3f} {1e6 * second / people:4.0f}"
            f" {forecast:7.2f} {1e6 * forecast / people:4.0f} {idle:6.0f} {peak:5.0f}",
            flush=True,
        )


def booths_beside(floor):
    """They hold one person each."""
    left, bottom, right, _ = floor.bounds
    return [
        shapely.box(x, bottom - 2 * BOOTH, x + BOOTH, bottom - BOOTH)
        for x in np.arange(left, right - BOOTH, BOOTH)[:MAX_BOOTHS]
    ]


def panics_on(floor):
    left, bottom, right, top = floor.bounds
    x, y = np.mgrid[left + 20 : right : PANICS_APART, bottom + 20 : top : PANICS_APART].reshape(2, -1)
    places = (x + 1j * y)[shapely.contains_xy(floor.buffer(-10), x, y)]
    return dict(enumerate(places[:ALERTING].tolist(), LEAD_IN))


def messages_of(venue, booths, panics, rate, filled):
    """Each frame's time, source, and payload from after its time.

    The cameras take turns to show a booth too. `filled` gets the time of the frame that first fills each.
    """
    shown_by = defaultdict(list)
    for number, booth in enumerate(shapely.get_coordinates(shapely.centroid(booths)).tolist()):
        shown_by[f"camera{number * 37 % len(venue.views)}"].append((number, *booth))
    for frame in venue.film(venue.walk(LEAD_IN + ALERTING + AFTER, rate, panics), rate):
        content, seconds = (
            {"ids": frame.ids.tolist(), "x": frame.x.tolist(), "y": frame.y.tolist()},
            frame.time / SECOND,
        )
        for number, x, y in shown_by[frame.source]:
            if seconds >= LEAD_IN + ALERTING * number / len(booths):
                filled.setdefault(str(number), seconds)
                content["ids"] += [f"{number}a", f"{number}b"]
                content["x"] += [x - 0.5, x + 0.5]
                content["y"] += [y, y]
        yield seconds, frame.source, msgspec.json.encode(content)[1:]


def send(sensor, messages):
    """Returns the time that the film's 0 stands for. Delays count from when a frame was due.

    Tracks go at QoS 0, as the manual advises.
    """
    start = time.time()
    for seconds, source, rest in messages:
        time.sleep(max(start + seconds - time.time(), 0))
        sensor.send(f"{ROOT}/in/{source}", b'{"time":%f,' % (start + seconds) + rest, qos=0)
    return start


def delays_of(seen, start, filled, panics, rate):
    """A crowd alert's evidence is complete a frame before the twin knew, at the earliest."""
    delays, clocks_apart, known = defaultdict(list), time.time() - time.monotonic(), set()
    for message in seen:
        event, arrived = json.loads(message.payload), message.timestamp + clocks_apart - start
        if event["kind"] == "capacity" and event["severity"] == "critical" and event["zone"] not in known:
            known.add(event["zone"])
            delays["capacity, from its frame"].append(arrived - filled[event["zone"]])
        elif event["kind"] == "dispersal" and event["id"] not in known:
            known.add(event["id"])
            onset = min(panics, key=lambda second: abs(panics[second] - complex(event["x"], event["y"])))
            delays["dispersal, from its last frame"].append(
                arrived - (seconds_of(event["time"]) - start) + 1 / rate
            )
            delays["dispersal, from the first step"].append(arrived - onset)
    return delays


def seconds_of(stamp):
    return datetime.fromisoformat(stamp).timestamp()


def live(options, folder):
    people, floor = options.people[0], options.plan or hall_for(options.people[0])
    booths, panics = booths_beside(floor), panics_on(floor)
    zones = [feature("zone", booth, id=str(number), capacity=1) for number, booth in enumerate(booths)]
    with Mosquitto(folder) as broker:
        venue = Venue(folder, people, floor=floor, cameras=options.cameras, extra=zones, mqtt=broker.settings)
        filled = {}
        messages = list(messages_of(venue, booths, panics, options.rate, filled))
        with (
            served(venue.site_file, folder / "state") as (service, url),
            client_for(url) as api,
            MqttClient(broker.port) as sensor,
            MqttClient(broker.port, f"{ROOT}/alerts", f"{ROOT}/peaks") as operator,
        ):
            eventually(
                lambda: any(
                    link["up"] for link in api.get("/api/links").json() if link["name"] == "MQTT input"
                )
            )
            before = seconds_by_thread(service.pid)
            start = send(sensor, messages)
            time.sleep(1)
            with suppress(queue.Empty):
                operator.receive("all that has come", timeout=0)
            threads = seconds_by_thread(service.pid) - before
            load, peak = api.get("/api/sites").json()[0]["load"], megabytes("VmHWM", service.pid)
    heard = {
        topic: [m for m in operator.seen if m.topic == f"{ROOT}/{topic}"] for topic in ("alerts", "peaks")
    }
    print(f"{people:,} people at {options.rate} Hz from {len(venue.views)} cameras")
    print(f"{load['rows'] / messages[-1][0]:,.0f} points a second, {load['dropped_frames']} frames dropped")
    each = ", ".join(f"{1e6 * seconds / load['rows']:.2f}" for _, seconds in threads.most_common(4))
    print(f"processor µs a point on the busiest threads: {each}")
    forecasts = len({message.payload for message in heard["peaks"]})
    print(f"{threads.total() / messages[-1][0]:.2f} cores, {peak:.0f} MB, {forecasts} forecasts")
    print(f"{len(booths)} booths, {len(panics)} panics; alerts, and ms: median, 99th percentile, worst")
    for name, delays in delays_of(heard["alerts"], start, filled, panics, options.rate).items():
        times = " ".join(f"{1000 * delay:5.0f}" for delay in np.percentile(delays, [50, 99, 100]))
        print(f"  {name:32} {len(delays):3} {times}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=["engine", "live"])
    parser.add_argument("--people", type=int, nargs="+")
    parser.add_argument(
        "--cameras", type=int, default=1, help="of the largest crowd; a smaller has its share"
    )
    parser.add_argument("--blind", type=float, default=0.0, help="the share that no camera sees")
    parser.add_argument("--rate", type=int, choices=[5, 10], default=10)
    parser.add_argument("--plan", type=read_floor)
    arguments = parser.parse_args()
    arguments.people = (
        arguments.people or {"engine": [1000, 10_000, 100_000], "live": [10_000]}[arguments.part]
    )
    with tempfile.TemporaryDirectory() as name:
        {"engine": engine, "live": live}[arguments.part](arguments, Path(name))
