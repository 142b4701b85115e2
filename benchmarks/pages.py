"""Measure what open pages cost the twin, and how smoothly a page draws, with 10,000 people.

The twin is a process of its own, and gets five frames a second. Its lag is the time from sending a frame
until its figures show it. The pages that load it are sockets in a third process, with every layer on.
The page that is timed is a real Chromium without a GPU, on 63,000 m². Needs the `dev` extra.
"""

import argparse
import asyncio
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from ctypes import c_long
from dataclasses import replace
from multiprocessing import Process, RawValue
from pathlib import Path

import numpy as np
from harness import Walkers, client_for, eventually, served, write_site
from playwright.sync_api import Page
from support.browser import chromium, open_page
from support.dashboard import Stage, now
from support.plan import believe, fields_round, walk
from support.sites import hall
from websockets.asyncio.client import connect

from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.site.reader import load_site

PEOPLE = 10_000
LENGTH, WIDTH = 300, 210  # m
LEAD_IN, SECONDS = 8.0, 3.0  # of frames before the first case, and in each turn of one
WATCH = 4.0  # s for which feeding, or a layer, is timed
CASES = {"no page": (0, 0), "one stuck page": (0, 1), "50 pages": (50, 0)}

COUNT_FRAMES = """(seconds) => new Promise((resolve) => {
    const times = [];
    requestAnimationFrame(function frame(now) {
        times.push(now);
        if (now - times[0] < 1000 * seconds) requestAnimationFrame(frame);
        else resolve(times);
    });
})"""


def open_sockets(url: str, lively: int, stuck: int, updates: c_long) -> None:
    async def follow(answers: float) -> None:
        async with connect(f"{url.replace('http', 'ws')}/live", proxy=None, max_size=None) as socket:
            while answers > 0:
                await socket.recv()
                await socket.send("next people forces coverage")
                answers -= 1
                updates.value += 1
            socket.transport.pause_reading()
            await asyncio.Future()

    async def everyone() -> None:
        await asyncio.gather(*map(follow, [np.inf] * lively + [1] * stuck))

    asyncio.run(everyone())


@contextmanager
def pages(url: str, lively: int, stuck: int) -> Iterator[c_long]:
    """Yields the count of the updates that they have had."""
    updates = RawValue(c_long)
    process = Process(target=open_sockets, args=(url, lively, stuck, updates))
    process.start()
    try:
        eventually(lambda: updates.value >= lively + stuck)
        yield updates
        assert not process.exitcode
    finally:
        process.kill()


def load_on_the_twin(folder: Path) -> None:
    walkers = Walkers(PEOPLE)
    with served(write_site(folder, walkers.plan()), folder) as (_, url), client_for(url) as api:

        def lags(seconds: float) -> Iterator[float]:
            for frame in walkers.live(start, seconds):
                sent = time.perf_counter()
                api.post("/api/observations", content=frame).raise_for_status()
                api.get("/api/occupancy").raise_for_status()
                yield time.perf_counter() - sent

        start = time.time()
        list(lags(LEAD_IN))
        found: dict[str, list[float]] = {case: [] for case in CASES}
        # The twin's work grows as it learns, so each case takes each place in the order.
        for turn in range(len(CASES)):
            for case in np.roll(list(CASES), turn):
                with pages(url, *CASES[case]):
                    start = time.time() - walkers.elapsed
                    found[case] += lags(SECONDS)
    for case, seconds in found.items():
        median, most = 1000 * np.quantile(seconds, (0.5, 0.95))
        print(f"{case}: the twin lags {median:.0f} ms, and at most {most:.0f} ms for 95% of frames")


def feeding(folder: Path) -> None:
    """With no engine, whose own work varies by more than the pages add."""
    with milling_crowd(folder).served() as url:
        for case, counts in CASES.items():
            with pages(url, *counts) as updates:
                time.sleep(1)
                before = np.array([time.process_time(), updates.value])
                time.sleep(WATCH)
                share, rate = (np.array([time.process_time(), updates.value]) - before) / WATCH
            print(f"{case}: {rate:.0f} updates a second take {share:.1%} of a core")


def milling_crowd(folder: Path) -> Stage:
    """Everyone walks round a circle of their own, so that each snapshot differs and costs next to nothing."""
    stage, random = Stage(load_site(write_site(folder, hall(LENGTH, WIDTH)))), np.random.default_rng(0)
    stage.place(
        *random.uniform((5, 5), (LENGTH - 5, WIDTH - 5), (PEOPLE, 2)).T, seen=random.random(PEOPLE) < 0.9
    )
    walk(stage, 1.2)
    fields = fields_round(stage.site, LENGTH / 2, WIDTH / 2, predicted=(1, 0), observed=(0, 1), radius=LENGTH)
    people, phase = stage.snapshot.people, np.exp(2j * np.pi * random.random(PEOPLE))

    def latest() -> Snapshot:
        offset = 4 * phase * np.exp(0.3j * time.monotonic())
        moved = replace(people, x=people.x + offset.real, y=people.y + offset.imag)
        stage.show(time=now(), people=replace(moved, vx=-0.3 * offset.imag, vy=0.3 * offset.real))
        believe(stage, fields=replace(fields, time=now()))
        return stage.snapshot

    stage.latest = latest
    return stage


def smoothness(page: Page) -> str:
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable")

    def busy() -> float:
        return next(
            m["value"] for m in tools.send("Performance.getMetrics")["metrics"] if m["name"] == "ThreadTime"
        )

    page.wait_for_timeout(1000)
    before, gaps = busy(), np.diff(page.evaluate(COUNT_FRAMES, WATCH))
    work = 1000 * (busy() - before) / len(gaps)
    return f"{1000 / gaps.mean():.0f} frames/s, longest {gaps.max():.0f} ms; {work:.1f} ms of work a frame"


def drawing(folder: Path) -> None:
    with milling_crowd(folder).served() as url, chromium() as browser, open_page(browser, url) as page:
        page.get_by_role("img", name="people seen").wait_for()
        print(f"people: {smoothness(page)}")
        for layer in ("Density", "Flow", "Forces", "Behaviour"):
            switch = page.get_by_role("group", name="Layers").get_by_role("button", name=layer)
            switch.click()
            print(f"with {layer.lower()}: {smoothness(page)}")
            switch.click()


def main() -> None:
    parts = {"twin": load_on_the_twin, "feed": feeding, "page": drawing}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    only = parser.parse_args().only
    with tempfile.TemporaryDirectory() as name:
        for part in [only] if only else parts:
            parts[part](Path(name, part))


if __name__ == "__main__":
    main()
