"""How long the utilisation report takes on a year of 300 rooms, and how much that year stores.

The campus is made up: 6 buildings of 5 storeys with 10 rooms each, three doors to two rooms, lectures on
weekdays, and a counter that is down now and then. `python benchmarks/utilisation.py FOLDER` keeps its state.
"""

import sys
import tempfile
import time
from datetime import date
from pathlib import Path

import httpx
import numpy as np
import yaml

from crowdtwin.base.records import to_json
from crowdtwin.ingest.times import DAY
from crowdtwin.twin.estimation.usage import table as layers
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.store.usage import UsageRow
from crowdtwin.twin.service.store.writer import Priority
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.site.site import Site

ROOMS = 300
FIRST = (date(2025, 1, 1) - date(1970, 1, 1)).days
YEAR = "from=2025-01-01&to=2025-12-31"
REQUESTS = {
    "the page, for a year of the site": f"utilisation?{YEAR}",
    "for a year of one room": f"utilisation?{YEAR}&zone=room-7",
    "for four weeks against the four before": "utilisation",
    "the year's spreadsheet": f"api/utilisation?{YEAR}&format=xlsx",
}
chance = np.random.default_rng(0)


def campus(folder: Path) -> Site:
    sizes = chance.choice([12, 20, 30, 60, 120, 250], ROOMS).tolist()
    zones = [
        {"id": f"room-{n}", "capacity": size, "within": f"storey-{n // 10}"} for n, size in enumerate(sizes)
    ]
    zones += [{"id": f"storey-{n}", "within": f"building-{n // 5}"} for n in range(ROOMS // 10)]
    zones += [{"id": f"building-{n}"} for n in range(ROOMS // 50)]
    doors = [{"id": f"door-{n}", "into": f"room-{n % ROOMS}"} for n in range(3 * ROOMS // 2)]
    keys = {"name": "campus", "timezone": "Europe/Vienna", "hours": "Mo-Fr 07:30-21:00; Sa 09:00-14:00"}
    (folder / "site.yaml").write_text(yaml.safe_dump(keys | {"zones": zones, "doors": doors}))
    return load_site(folder / "site.yaml")


def a_day(store: Store, day: int, popularity: np.ndarray) -> layers.UsageTable:
    columns = store.usage.columns
    table = layers.UsageTable.empty(day * DAY, (day + 1) * DAY, columns)
    capacity = columns.capacity[:ROOMS]
    demand = np.exp(-(((np.arange(16) - 7.2) / 3.2) ** 4))[:, None] * ((day + 3) % 7 < 5 or 0.1)
    is_booked = (chance.random((16, ROOMS)) < demand * popularity).repeat(6, axis=0)
    turnout = (chance.beta(2, 2.5, (16, ROOMS)) * (chance.random((16, ROOMS)) > 0.15)).repeat(6, axis=0)
    mean = 1.1 * is_booked * turnout * capacity + chance.poisson(demand.repeat(6, axis=0) * popularity)
    mean *= chance.uniform(0.9, 1, mean.shape)
    known = layers.QUARTER_SECONDS * np.ones_like(mean) * (chance.random(ROOMS) > 0.02)
    known[chance.integers(96), chance.integers(ROOMS)] *= chance.random()
    peak = np.ceil(mean * 1.05) * (known > 0)
    over = (peak > capacity) * chance.uniform(0, known)
    table.counts[:, :, :ROOMS] = known, known * mean, over, peak, layers.BOOKED * is_booked
    sums = columns.sums_of[:ROOMS].toarray()
    zones = len(columns.ids.zones)
    table.counts[layers.PEAK, :, zones:] = np.ceil(known / layers.QUARTER_SECONDS * mean @ sums)
    change = np.diff(peak, axis=0, prepend=0)
    rooms = np.arange(table.places.shape[2]) % ROOMS
    passing = chance.poisson(0.03 * peak)
    ways = (np.ceil((passing + np.maximum(sign * change, 0)) / 1.5) for sign in (1, -1))
    table.places[: layers.UNTIMED] = [layer[:, rooms] for layer in (known, *ways)]
    return table


def measure(folder: Path) -> None:
    site = campus(folder)
    store = Store(folder, site)
    if not store.database.path.exists():
        popularity = chance.uniform(0.05, 0.95, ROOMS)
        ids = to_json(store.usage.columns.ids)
        with store.opened(Workers()) as memory:
            rows = (UsageRow.of(a_day(store, day, popularity), ids) for day in range(FIRST, FIRST + 365))
            store.save(memory, *(write for row in rows for write in row.writes(Priority.HIGH)))
    print(f"the state has {store.database.path.stat().st_size / 1e6:.0f} MB")
    with Service(site, port=0, state=folder) as service, httpx.Client(timeout=120, trust_env=False) as client:
        for label, path in REQUESTS.items():
            began = time.process_time()
            client.get(f"{service.url.rstrip('/')}/{path}").raise_for_status()
            print(f"{label}: {time.process_time() - began:.2f} s of processor time")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as spare:
        measure(Path(sys.argv[1] if sys.argv[1:] else spare))
