"""Each person who was counted is kept once: through crashes, overlapping files, renames and exports."""

import csv
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from shapely import LineString
from support.live import ROOMS, live
from support.servers import InfluxDB, eventually
from support.sites import door_count, feature, hall, write_site
from support.usage import SITE, crowdtwin, learned

from crowdtwin.ingest.times import DAY, HOUR, MINUTE, SECOND
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.estimation.usage import table as layers
from crowdtwin.twin.estimation.usage.meter import UsageMeter
from crowdtwin.twin.estimation.zones.graph import ZoneGraph
from crowdtwin.twin.estimation.zones.schedule import ScheduleIndex
from crowdtwin.twin.sensors.health.monitor import HealthMonitor
from crowdtwin.twin.service.store import usage
from crowdtwin.twin.service.store.renaming import rename_in_state
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.renaming import Renaming

MONDAY = 1_740_960_000  # 2025-03-03, in UTC
ROWS = [f"{MONDAY + 600 * n},main,{1 + n % 3},{1 + (n + 1) % 3}" for n in range(1, 433)]  # 864 in and out


def entered(client):
    return sum(row["in"] or 0 for row in client.get("/api/history/flows").json())


def stored(folder, place="main"):
    """By quarter hour, the people in."""
    store = Store(folder, load_site(folder))
    with store.opened(Workers()), store.usage.reading() as reader:
        edges = range(MONDAY * SECOND, MONDAY * SECOND + 3 * DAY + 1, layers.QUARTER)
        return reader.flows([reader.columns.ids.places.index(place)], edges)[1][:, 0]


def learn(folder, rows, **keys):
    learned(folder, "\n".join(["time,door,in,out", *rows]), **keys)


@settings(max_examples=25)
@given(
    changes=st.dictionaries(
        st.integers(0, 3 * 3600), st.tuples(*[st.none() | st.integers(0, 150)] * 2), min_size=1, max_size=25
    ),
    taken_after=st.sets(st.integers(0, 25)),
)
def test_the_quarter_hours_are_those_of_a_count_each_second(tmp_path_factory, changes, taken_after):
    site = load_site(write_site(tmp_path_factory.getbasetemp() / "rooms", zones=ROOMS["zones"]))
    meter = UsageMeter(site, HealthMonitor(site, {}).doors)
    schedule = ScheduleIndex(site, ZoneGraph(site), ())
    start = DAY - HOUR
    counts = np.full((4 * 3600, 3), np.nan)  # the zones, and the site
    logs = []
    for number, (second, people) in enumerate(sorted(changes.items())):
        value = np.array(people, float)
        counts[second:] = *value, np.nan if np.isnan(value).all() else np.nansum(value)
        meter.add_occupancy(start + second * SECOND, Figures(value, value, value, np.ones(2, np.int8)))
        if number in taken_after:
            logs.append(meter.take(start + second * SECOND + SECOND // 2, schedule))
    logs.append(meter.take(start + 4 * HOUR - 1, schedule))
    found = layers.UsageTable.empty(start, start + 4 * HOUR, meter.columns)
    for table in (table for log in logs for table in layers.tables_of(log, meter.columns)):
        found.add(table)
    slots = counts.reshape(16, 900, 3)
    over = (slots > [100, np.inf, np.inf]).sum(axis=1)
    expected = (slots >= 0).sum(axis=1), np.nansum(slots, axis=1), over, np.nan_to_num(slots).max(axis=1)
    assert found.counts[: layers.BOOKING] == pytest.approx(np.array(expected), rel=1e-5, abs=1e-3)


def test_the_first_row_of_a_morning_is_not_spread_over_the_night(tmp_path):
    mornings = [row for n, row in enumerate(ROWS) if 36 <= n % 144 < 108]
    learn(tmp_path, mornings)
    by_hour = stored(tmp_path).reshape(3, 24, 4).sum(axis=2)
    assert by_hour[1, 6:18].tolist() == [12] * 12
    assert np.nansum(stored(tmp_path)) == 432


@pytest.mark.parametrize(
    "files",
    [
        [ROWS, ROWS],
        [ROWS[:200], ROWS[200:]],
        [ROWS[:250], ROWS[200:]],
        [ROWS[300:], ROWS],
        [ROWS[:100] + ROWS[300:], ROWS[50:350]],
        [ROWS, ROWS[:100] + ROWS[300:]],
    ],
    ids=["twice", "in turn", "overlapping", "earlier", "filling a gap", "with a gap"],
)
def test_files_count_nobody_twice_however_they_overlap(tmp_path, files):
    for rows in files:
        learn(tmp_path, rows)
    assert stored(tmp_path).reshape(3, -1).sum(axis=1) == pytest.approx([288] * 3)


@pytest.mark.parametrize("is_killed", [True, False], ids=["from the journal", "from a checkpoint"])
def test_a_crash_loses_and_repeats_nobody(tmp_path, is_killed):
    state = tmp_path / "0"
    for run in (1, 2, 3):
        with live(tmp_path, state=state) as client:
            assert entered(client) == 7 * (run - 1)
            client.post("/api/observations", json={"door": "main", "in": 7, "out": 0}).raise_for_status()
            assert entered(client) == 7 * run
            if is_killed:  # another process copies it, as closing a file here would unlock it
                subprocess.run(["cp", "-r", state, state := tmp_path / str(run)], check=True)


def test_a_peak_between_two_samples_is_kept(tmp_path):
    with live(tmp_path, state=tmp_path) as client:
        for count in (3, 140, 5):
            client.post("/api/observations", json={"zone": "hall", "count": count}).raise_for_status()
        summary = client.get("/api/utilisation", params={"zone": "hall"}).json()["period"]["summary"]
        assert summary["peak"] == 140
    with live(tmp_path, state=tmp_path) as client:
        assert max(row["peak"] or 0 for row in client.get("/api/history").json()) == 140


def test_merging_a_days_rows_changes_no_figure_and_old_days_go(tmp_path, monkeypatch):
    monkeypatch.setattr(usage, "KEPT_DAYS", 2)
    site = load_site(write_site(tmp_path, **ROOMS))
    store = Store(tmp_path, site)
    engine = Engine(site, keeps_usage=True)
    with store.opened(Workers()) as memory:
        for hour in range(1, 72, 6):
            engine.submit(door_count(MONDAY + 3600 * hour, "main", 1, 0))
            engine.advance(MONDAY * SECOND + hour * HOUR + MINUTE)
            store.usage.add(engine.take_usage())
            store.save(memory)
        store.usage.compact()
    with store.database.reading() as connection:
        assert connection.execute("SELECT count(*) FROM usage GROUP BY day").fetchall() == [(1,), (4,)]
    assert np.nansum(stored(tmp_path).reshape(3, -1), axis=1).tolist() == [0, 4, 4]


def test_a_door_keeps_its_past_when_it_is_renamed_or_taken_out_for_a_while(tmp_path):
    learn(tmp_path, ROWS[:144])
    learn(tmp_path, [row.replace("main", "side") for row in ROWS[:72]], doors=SITE["doors"][1:])
    site = load_site(write_site(tmp_path, **SITE))
    rename_in_state(tmp_path, site, Renaming.of({}, {"main": "front"}), site.zone_ids)
    write_site(tmp_path, **SITE | {"doors": [SITE["doors"][1], {"id": "front", "into": "hall"}]})
    assert [np.nansum(stored(tmp_path, door)) for door in ("front", "side")] == [288, 144]


def test_past_and_live_counts_reach_influxdb_once(tmp_path):
    learned(tmp_path)

    def points(query):
        return [row["sum"] for row in influx.query(query)]

    with (
        InfluxDB(tmp_path) as influx,
        live(tmp_path, state=tmp_path, influxdb=influx.settings | {"every": 0.2}, **SITE) as client,
    ):
        for _ in range(2):
            client.post("/api/observations", json={"door": "main", "in": 5, "out": 0}).raise_for_status()
        eventually(lambda: points("SELECT sum(entered) FROM crossings WHERE place = 'main'") == [81 + 10])
        assert points("SELECT sum(seconds_over) FROM usage WHERE zone = 'hall'") == [36]


def test_a_replay_writes_the_tracks_that_pass_doors_and_lines(tmp_path):
    site = write_site(tmp_path, [*hall(), feature("line", LineString([(15, 20), (15, 10)]), id="cordon")])
    rows = []
    for frame in range(120):
        seconds = frame / 2
        east = [
            (f"e{n}", 0.5 + 1.25 * (seconds - 3 * n - 2), 4 + 2.5 * n) for n in range(6)
        ]  # 3 pass the line
        west = [("w", 29.5 - 1.25 * (seconds - 20), 19)]
        waiting = [("on the line", 15 + 0.1 * (-1) ** frame, 10.3)]
        rows += [f"{seconds},{name},{x},{y}" for name, x, y in east + west + waiting if 0.5 <= x <= 29.5]
    (tmp_path / "tracks.csv").write_text("\n".join(["time,id,x,y", *rows]))
    crowdtwin("replay", site, tmp_path / "tracks.csv", "--out", tmp_path, "--no-forecast", "--every", 25)
    totals = {}
    with (tmp_path / "crossings.csv").open() as file:
        for row in csv.DictReader(file):
            totals[row["place"]] = np.add(totals.get(row["place"], 0), [float(row["in"]), float(row["out"])])
    assert {place: ways.tolist() for place, ways in totals.items()} == {
        "west": [6, 1],
        "east": [1, 6],
        "cordon": [3, 1],
    }
    crowdtwin("report", site, tmp_path / "tracks.csv", "--out", tmp_path / "rooms.csv")
    with (tmp_path / "rooms.csv").open(encoding="utf-8-sig") as file:
        footfall = {row["id"]: float(row["footfall"]) for row in csv.DictReader(file)}
    assert footfall == {"test": 7, "left": 6, "right": 1}
