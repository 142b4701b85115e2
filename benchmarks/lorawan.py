"""Occupancy from door counts as LoRaWAN delivers them: `python benchmarks/lorawan.py DATA [--seeds N]`.

DATA holds the folders `lecture-halls` and `room-counter`, each a site with `doors.csv` and `truth.csv`.
Each door sends its running totals every ten minutes, on a beat of its own, and one message in ten is
lost. Once a week the network is down from 09:00 to 15:00, and what was sent meanwhile comes afterwards.

The error against the true head counts is compared with that of a running balance (in minus out, never
below zero, reset at midnight). Where the twin says unknown, its last known count is scored.
"""

import argparse
from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np

from crowdtwin.ingest.observations import DoorCounts
from crowdtwin.ingest.tables import read_recording
from crowdtwin.ingest.times import HOUR, MINUTE, SECOND, from_datetime, to_datetime
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.site.reader import load_site

BEAT, LOST, ON_THE_WAY = 10 * MINUTE, 0.1, 2 * SECOND
OUTAGE_DAY, OUTAGE_HOUR, OUTAGE = 2, 9, 6 * HOUR  # Wednesday
CATCHING_UP = HOUR  # after an outage


def uplinks(site, rows, chance) -> Iterator[DoorCounts]:
    for door in site.doors:
        own = rows["door"] == door.id
        times = rows["time"][own]
        totals = np.cumsum([[0, *rows["in"][own]], [0, *rows["out"][own]]], axis=1)
        beats = np.arange(rows["time"][0] - chance.integers(BEAT), rows["time"][-1] + BEAT, BEAT)
        for time in beats[chance.random(len(beats)) >= LOST].tolist():
            entered, left = totals[:, np.searchsorted(times, time, "right"), None]
            yield DoorCounts(
                source=door.id, time=time, received=time + ON_THE_WAY, doors=np.array([door.id]),
                entered=entered, left=left, running_total=True,
            )  # fmt: skip


def outage_end(time: int, timezone) -> int | None:
    """When the outage that a moment falls in ends."""
    moment = to_datetime(time, timezone)
    start = from_datetime(moment.replace(hour=OUTAGE_HOUR, minute=0, second=0, microsecond=0))
    return start + OUTAGE if moment.weekday() == OUTAGE_DAY and start <= time < start + OUTAGE else None


def with_outages(site, messages, *, backlog: bool) -> Iterator[DoorCounts]:
    for message in messages:
        if (end := outage_end(message.time, site.timezone)) is None:
            yield message
        elif backlog:  # in order, within four seconds
            yield replace(message, received=end - (end - message.time) // 6000)


def running_balance(site, messages, truth) -> np.ndarray:
    into, latest = {door.id: door.into for door in site.doors}, {}
    people, day, waiting, counts = Counter(), None, messages[::-1], []
    for time, zone in zip(truth["time"].tolist(), truth["zone"], strict=True):
        while waiting and waiting[-1].received <= time:
            message = waiting.pop()
            if day != (day := to_datetime(message.time, site.timezone).date()):
                people.clear()
            for door, net in zip(message.doors, message.entered - message.left, strict=True):
                change = net - latest.get(door, net) if message.running_total else net
                people[into[door]], latest[door] = max(people[into[door]] + change, 0), net
        counts.append(people[zone])
    return np.array(counts)


def twin(site, messages, truth):
    """Its counts at the true ones, which of them were known, and the alerts that it opened."""
    engine, waiting, last, counts, known, events = Engine(site), messages[::-1], Counter(), [], [], []
    for time, zone in zip(truth["time"].tolist(), truth["zone"], strict=True):
        while waiting and waiting[-1].received <= time:
            engine.submit(waiting.pop())
        events += engine.advance(time)
        count = engine.snapshot().occupancy.value[site.zone_ids.index(zone)]
        known.append(not np.isnan(count))
        last[zone] = count if known[-1] else last[zone]
        counts.append(last[zone])
    return np.array(counts), np.array(known), [event for event in events if event.state == "open"]


def measure(folder: Path, seeds: int) -> Iterator[str]:
    site = load_site(folder)
    doors, truth = (read_recording(folder / name, site.timezone) for name in ("doors.csv", "truth.csv"))
    truth = truth.rows

    def error(counts: np.ndarray, where: np.ndarray | bool = True) -> float:
        return float(np.abs(counts - truth["count"]).mean(where=where))

    recorded = running_balance(site, list(doors), truth)
    ideal = error(recorded)
    yield f"{site.name}: a running balance of the counts as recorded errs by {ideal:.2f}"
    for seed in range(seeds):
        sent = list(uplinks(site, doors.rows, np.random.default_rng(seed)))
        cases = {
            "no outage": sent,
            "outages, backlog": with_outages(site, sent, backlog=True),
            "outages, no backlog": with_outages(site, sent, backlog=False),
        }
        for name, delivered in cases.items():
            messages = sorted(delivered, key=lambda message: message.received)
            counts, known, alerts = twin(site, messages, truth)
            plain = error(running_balance(site, messages, truth))
            after = [
                alert
                for alert in alerts
                if outage_end(alert.time - CATCHING_UP, site.timezone)
                and not outage_end(alert.time + 5 * SECOND, site.timezone)
            ]
            yield (
                f"  seed {seed}, {name}: error {error(counts):.2f}, {error(counts) / plain:.2f} of the "
                f"balance of the same messages, {error(counts) / ideal:.2f} of that as recorded; "
                f"{error(counts, known) / error(recorded, known):.2f} of it where known; "
                f"{(~known).sum()} of {len(known)} unknown; alerts {kinds(alerts)}; "
                f"in the hour after 15:00 on Wednesdays {kinds(after)}"
            )


def kinds(alerts) -> dict[str, int]:
    return dict(Counter(str(alert.kind) for alert in alerts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, default=1)
    options = parser.parse_args()
    for site_name in ("lecture-halls", "room-counter"):
        for line in measure(options.data / site_name, options.seeds):
            print(line, flush=True)
