"""Processor time that the largest and the worst messages cost the decoder and the engine.

python benchmarks/limits.py
"""

import json
import tempfile
import time
from pathlib import Path

import numpy as np
from harness import feature, write_site
from shapely import box

from crowdtwin.ingest.messages import decode_message
from crowdtwin.ingest.times import SECOND
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.site.site import Site

NOW, SIDE = 1_800_000_000, 320  # s, m


def frame(people: int, *, seconds: float = NOW, shift: float = 0) -> dict[str, object]:
    x, y = np.random.default_rng(0).uniform(1, SIDE - 1, (2, people)).round(2)
    return {"time": seconds, "ids": list(range(people)), "x": (x + shift).tolist(), "y": y.tolist()}


def cost(site: Site, payload: bytes) -> tuple[float, float]:
    """Seconds on a decoding thread, and on the engine's. The engine has been running for a second."""
    engine = Engine(site)
    for now, message in ((NOW - 1, json.dumps(frame(5, seconds=NOW - 1)).encode()), (NOW, payload)):
        began = time.process_time()
        decoded = decode_message(message, source="camera", received=now * SECOND, timezone=site.timezone)
        between = time.process_time()
        for item in (*decoded.observations, *decoded.rejections):
            engine.submit(item)
        engine.advance(now * SECOND)
    return between - began, time.process_time() - between


def main() -> None:
    messages = {
        "100,000 people new to the twin": json.dumps(frame(100_000)),
        "10,000 frames": json.dumps([frame(5, seconds=NOW - n / 10_000) for n in range(10_000)]),
        "10,000 counts": json.dumps([{"time": NOW - n, "zone": "room", "count": 5} for n in range(10_000)]),
        "200,000 positions off the plan": json.dumps(frame(200_000, shift=1000)),
        "16 MiB of empty lists": "[" + "[]," * 5_500_000 + "[]]",
        "500,000 levels deep": "[" * 500_000,
    }
    with tempfile.TemporaryDirectory() as folder:
        floor = [feature("floor", box(0, 0, SIDE, SIDE))]
        site = load_site(write_site(Path(folder), floor, zones=[{"id": "room"}]))
        cost(site, messages["10,000 frames"].encode())  # loads the kernels
        for name, message in messages.items():
            decoding, engine = cost(site, message.encode())
            print(f"{name:32} decoding {1000 * decoding:5.0f} ms   engine {1000 * engine:5.0f} ms")


if __name__ == "__main__":
    main()
