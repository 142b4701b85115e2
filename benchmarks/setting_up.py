"""How long the set-up page waits for the service: to open a site, to check a draft, and to take a picture."""

import io
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

from harness import client_for, feature, served, write_site
from PIL import Image, ImageDraw
from shapely import LineString, box

ROOM = 8  # m
SCAN = (7016, 4961)  # pixels of an A2 sheet at 300 dpi


def office(across: int) -> list[dict]:
    """A square of rooms, each a zone with a door and four desks."""
    features = [feature("floor", box(0, 0, ROOM * across, ROOM * across))]
    for number in range(across**2):
        x, y = (ROOM * index for index in divmod(number, across))
        features.append(feature("zone", box(x, y, x + ROOM, y + ROOM), id=f"room-{number}"))
        doorway = LineString([(x + 3, y), (x + 5, y)])
        below = {"from": f"room-{number - 1}"} if y else {}
        features.append(feature("door", doorway, id=f"door-{number}", into=f"room-{number}", **below))
        desks = [(x + dx, y + dy) for dx in (1, 5) for dy in (2, 5)]
        features += [feature("obstacle", box(left, low, left + 2, low + 1)) for left, low in desks]
    return features


def timed(request: Callable) -> str:
    start = time.perf_counter()
    request().raise_for_status()
    return f"{time.perf_counter() - start:.2f} s"


def scan() -> bytes:
    sheet = Image.new("RGB", SCAN, "white")
    for x in range(0, SCAN[0], 90):
        ImageDraw.Draw(sheet).line([(x, 0), (SCAN[0] - x, SCAN[1])], "black", 4)
    sheet.save(content := io.BytesIO(), "png")
    return content.getvalue()


def measure(folder: Path, across: int, picture: bytes) -> None:
    with served(write_site(folder, office(across)), folder / "state") as (_, url), client_for(url) as client:
        opening = timed(lambda: client.get("/api/setup/site"))
        draft = client.get("/api/setup/site").json()["draft"]
        draft["shapes"][1]["capacity"] = 10
        checking = timed(lambda: client.post("/api/setup/check", json=draft))
        saving = timed(lambda: client.put("/api/setup/site", json=draft, timeout=None))
        loading = timed(lambda: client.post("/api/setup/picture", content=picture))
    print(
        f"{len(draft['shapes']):,} shapes: open {opening}, check {checking}, save {saving}, A2 scan {loading}"
    )


if __name__ == "__main__":
    for rooms_across in (3, 12):
        with tempfile.TemporaryDirectory() as scratch:
            measure(Path(scratch), rooms_across, scan())
