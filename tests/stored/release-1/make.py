"""Write the fixtures in this folder. Run it only with release 1 (commit e38b199) installed.

All data is made up. A served site runs twice: the first run stops cleanly and leaves a checkpoint, and the
second is recorded, and copied while it runs, which leaves a journal as a crash would. Beside each
site.yaml go `state.tar.xz`, `run.ctrec`, `memory.npz`, and `replies.json` with what the API last said.
The comments give the true figures, which the tests expect.
"""

import json
import shutil
import sqlite3
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import httpx
import numpy as np
from crowdtwin.twin.service.running.clock import Clock

from crowdtwin.twin import (
    Engine,
    Memory,
    Schedule,
    ScheduleEntry,
    Service,
    decode_message,
    learn_counts,
    load_site,
    microseconds,
)
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.workers import Workers

HERE = Path(__file__).parent
START = 1_706_511_600  # Monday 29 January 2024, 07:00 UTC
HOUR, DAY = 3600, 86_400


def set_clock(seconds):
    """The clock stands still in between."""
    Clock.__call__ = lambda _: microseconds(START + seconds)


class Site:
    def __init__(self, name, work, webhook=None):
        self.name, self.work = name, shutil.copytree(HERE / name, work / name)
        if webhook:
            with (self.work / "site.yaml").open("a") as file:
                file.write(f"webhook: {{url: {webhook}}}\n")
        self.site = load_site(self.work / "site.yaml")

    @contextmanager
    def run(self, **options):
        with (
            Service(self.site, port=0, state=self.work / "state", **options) as service,
            httpx.Client(base_url=f"{service.url}/api/", timeout=300, trust_env=False) as self.client,
        ):
            time.sleep(1.5)  # for the first checkpoint
            yield

    @contextmanager
    def run_and_crash(self):
        with self.run(record=self.work / "record"):
            yield
            time.sleep(1.5)  # for the history
            paths = ["alerts/history", "mutes", "schedule", "skill", f"history?from={START}&step=10"]
            for alert in self.get("alerts/history"):
                paths.append(f"alerts/{alert['id']}/events")
            replies = {path: self.get(path) for path in paths}
            # Closing a file in this process would drop SQLite's lock on it.
            subprocess.run(["cp", "-r", self.work / "state", self.work / "crashed"], check=True)
        out = HERE / self.name
        (out / "replies.json").write_text(json.dumps(replies, separators=(",", ":")) + "\n")
        with tarfile.open(out / "state.tar.xz", "w:xz") as archive:
            for name in ("state.sqlite", "state.sqlite-wal"):
                archive.add(self.work / "crashed" / self.name / name, f"{self.name}/{name}", filter=anonymous)
        with closing(sqlite3.connect(self.work / "crashed" / self.name / "state.sqlite")) as database:
            assert database.execute("PRAGMA user_version").fetchone() == (1,)
            assert database.execute("SELECT count(*) FROM journal").fetchone()[0]
        with Store(self.work / "crashed", self.site).opened(Workers()) as memory:
            memory.save(out / "memory.npz")
        (recording,) = (self.work / "record").iterdir()
        shutil.copyfile(recording, out / "run.ctrec")

    def get(self, path):
        return self.client.get(path).raise_for_status().json()

    def post(self, path, body, key=None):
        self.client.post(path, json=body, headers={"Idempotency-Key": key} if key else {}).raise_for_status()
        self.get("occupancy")  # waits for the engine

    def act(self, name, **keys):
        self.post(f"actions/{name}", keys | {"by": "front desk"})

    def alert(self, zone):
        (alert,) = [alert["id"] for alert in self.get("alerts") if alert["zone"] == zone]
        return alert


def anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=START, deep=False)


def counters(twin):
    # For four weeks, 60 people came into the shop from 09:00 to 10:00 each day, and left from 14:00 to 15:00.
    rows = ["time,door,in,out"]
    for end in range(START - 28 * DAY, START + 1, HOUR):
        hour = end % DAY // HOUR
        rows.append(f"{end},shopfront,{60 * (hour == 10)},{60 * (hour == 15)}")
    (twin.work / "past.csv").write_text("\n".join(rows))
    store = Store(twin.work / "state", twin.site)
    with store.opened(Workers()):
        store.save(learn_counts(twin.site, [twin.work / "past.csv"], Memory(), microseconds(START)).memory)

    with twin.run():
        twin.post("observations", {"door": "shopfront", "in": 0, "out": 0, "time": START})
        twin.post("observations", {"door": "main", "in": 70, "out": 0, "sequence": 1})
        twin.post("observations", {"door": "side", "in": 5000, "out": 4000, "running_total": True})
        twin.post("observations", {"zone": "cafe", "count": 12})
        twin.act("door", door="side", state="in_only")
        twin.act("schedule", entries=[{"id": "talk", "start": START + 8.5 * HOUR}], cancel=["tour"])
        twin.act("mute", zone="lab", seconds=DAY)
        twin.act("test-alert")
        set_clock(20)
        twin.post("observations", {"door": "main", "in": 20, "out": 5, "time": START + 20})  # hall: 85
        twin.post("observations", {"door": "side", "in": 5004, "out": 4001, "running_total": True})  # 3
        time.sleep(1.5)
        set_clock(40)
        twin.get("occupancy")
    set_clock(50)
    with twin.run_and_crash():
        twin.post("observations", {"door": "main", "in": 30, "out": 0, "time": START + 50})  # hall: 115
        set_clock(60)
        twin.post("observations", {"door": "main", "in": 4, "out": 1, "sequence": 2})  # hall: 118
        twin.post("observations", {"door": "main", "in": 2, "out": 0}, key="two more")  # hall: 120
        twin.post("observations", {"door": "side", "in": 5009, "out": 4002, "running_total": True})  # 7
        twin.post("observations", [{"zone": "cafe", "count": 30}, {"zone": "lab", "count": 9}])
        twin.act("head-count", zone="store", count=8)
        twin.act("mode", mode="event")
        twin.act("door", door="shopfront", state="out_only")
        twin.act("door", door="shopfront", state="open")
        twin.act("schedule", entries=[{"id": "show", "start": START + 12 * HOUR, "zone": "hall"}])
        for second in range(65, 95, 5):
            set_clock(second)
            twin.get("occupancy")
        # Over capacity: hall (acknowledged), cafe (open), store (marked false) and lab (muted).
        twin.act("acknowledge", alert=twin.alert("hall"))
        twin.act("mark-false", alert=twin.alert("store"))
        twin.act("mute", kind="surge", seconds=DAY)
        twin.act("test-alert", zone="annex")
        time.sleep(1.5)
        set_clock(100)


def makers(twin):
    def slow(second):
        """One person, by a clock that is an hour behind."""
        set_clock(second)
        twin.post("push/slow", {"in": 1, "at": START + second - HOUR})

    with twin.run():
        twin.post("push/totals", {"in": 5000, "out": 4000})
        twin.post("push/left", {"in": 700})
        twin.post("push/north", {"count": 3})
        twin.post("push/south", {"count": 1})
        for second in (1, 12, 25, 40):
            slow(second)  # wing: 4
        twin.post("push/totals", {"in": 5020, "out": 4005})  # hall: 15
        twin.post("push/left", {"in": 706})
        twin.post("push/right", {"in": 2}, key="first")  # foyer: 8
    set_clock(50)
    with twin.run_and_crash():
        slow(55)  # wing: 5
        twin.post("push/totals", {"in": 5030, "out": 4008})  # hall: 22
        twin.post("push/left", {"in": 710})
        twin.post("push/right", {"in": 3}, key="second")  # foyer: 15
        twin.post("push/north", {"count": 6})  # office: 7
        time.sleep(1.5)
        set_clock(100)


def tracks(twin):
    random = np.random.default_rng(0)

    def frame(second, flee_at=np.inf):
        """Someone enters in the west each second and walks east at 1.25 m/s: 8 are in each half."""
        set_clock(second)
        walked = min(second, flee_at)
        ids = np.arange(np.floor(walked) - 15, np.floor(walked) + 1).astype(int)
        place = 1.25 * (walked - ids) + 0.1 + 1j * (2 + ids * 3 % 7)
        away = place - (10 + 5j)
        place += 3.5 * (second - walked) * away / abs(away)
        place += random.normal(0, 0.01, len(ids))
        inside = (abs(place.real - 10) < 10) & (abs(place.imag - 5) < 5)
        x, y = place[inside].real.round(2).tolist(), place[inside].imag.round(2).tolist()
        body = {"time": START + second, "ids": (ids[inside] + 100).tolist(), "x": x, "y": y}
        twin.post("observations?source=camera", body)

    with twin.run():
        for second in np.arange(0, 360, 0.25):
            frame(second)
    set_clock(370)
    with twin.run_and_crash():
        twin.act("door", door="west", state="in_only")
        twin.act("head-count", zone="left", count=8)
        for second in np.arange(370, 393, 0.25):
            frame(second, flee_at=390)  # a dispersal alert, with its review


def learned(twin):
    """A memory alone, of what takes weeks to learn: a counter's bias, a show's audience and a past surge."""
    engine, first = Engine(twin.site), START - 21 * DAY
    shows = [
        ScheduleEntry(
            id=str(start),
            start=microseconds(start),
            end=microseconds(start + 2 * HOUR),
            zone="theatre",
            kind="show",
        )
        for start in range(first + 12 * HOUR, START + DAY, 2 * DAY - HOUR)[:11]
    ]
    engine.submit(Schedule(received=microseconds(first), entries=tuple(shows)))
    starts = {show.start // 10**6 for show in shows}
    for end in range(first, START + 1, HOUR // 2):
        # 40 enter the shop each half hour from 09:00 to 17:00 and stay an hour; a tenth of exits are missed.
        def came(end):
            return 40 * (9 * HOUR < end % DAY <= 17 * HOUR) * (5 if end == START - DAY + 5 * HOUR else 1)

        rows = [
            {"door": "shopfront", "in": came(end), "out": 0.9 * came(end - HOUR)},
            {"door": "stalls", "in": 150 * (end in starts), "out": 150 * (end - 5 * HOUR // 2 in starts)},
        ]
        now = microseconds(end)
        decoded = decode_message(json.dumps(rows).encode(), source="http", received=now, timezone=UTC)
        for observation in decoded.observations:
            engine.submit(observation)
        engine.advance(now)
    engine.memory().save(HERE / twin.name / "memory.npz")


class Unavailable(BaseHTTPRequestHandler):
    """A webhook that is down, so that every alert event stays in the spool."""

    def do_POST(self):
        self.send_error(503)

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    server = HTTPServer(("127.0.0.1", 0), Unavailable)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with tempfile.TemporaryDirectory() as folder:
        for script in (counters, makers, tracks, learned):
            if script.__name__ in sys.argv or len(sys.argv) == 1:
                set_clock(0)
                webhook = f"http://127.0.0.1:{server.server_port}" if script is counters else None
                script(Site(script.__name__, Path(folder), webhook))
