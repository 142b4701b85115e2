"""Print each kernel that a live engine first needs after the warm-up. Run it in a fresh process."""

import gc
import sys

from numba.core.dispatcher import Dispatcher
from support.sites import door_count, frame
from support.walkers import FRAME_GAP, Walkers

from crowdtwin.ingest.messages import decode_message
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.forecast.what_if import Surge, WhatIf
from crowdtwin.twin.service.runtime.warmup import warm_up
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.state.situation import HeadCount, Mode, SetDoor, SetMode


def loaded():
    kernels = (thing for thing in gc.get_objects() if type(thing).__mro__.count(Dispatcher))
    return {
        f"{kernel.__module__}.{kernel.__name__}{types}" for kernel in kernels for types in kernel.signatures
    }


def run(engine, walkers, seconds):
    for _ in range(round(seconds / FRAME_GAP)):
        message, now = walkers.frame(0), round(walkers.elapsed * SECOND)
        for observation in decode_message(message, source="camera", received=now, timezone=None).observations:
            engine.submit(observation)
        engine.advance(now)
    engine.submit(engine.forecast_job(playback=True).run())


def eventful_minutes(site, people):
    engine, walkers = Engine(site), Walkers(people)
    run(engine, walkers, 25)
    walkers.flee(walkers.length / 2, walkers.width / 2, radius=5)
    run(engine, walkers, 5)
    edits = WhatIf(doors={"east": Passage.CLOSED}, surges=(Surge(door="west", people=20),))
    engine.what_if_job(edits).run()
    engine.submit(frame(walkers.elapsed, ["a"], [3], [3], source="second camera"))
    engine.submit(door_count(walkers.elapsed, "west", 5, 1))
    engine.submit(HeadCount(received=engine.now, zone="left", count=40))
    engine.submit(SetDoor(received=engine.now, door="east", state=Passage.CLOSED))
    run(engine, walkers, 2)
    engine.submit(SetMode(received=engine.now, mode=Mode.EVACUATION))
    engine.advance(engine.now + 20 * SECOND)  # the cameras fall silent, and everyone is carried unseen
    engine.forecast_job().run()
    engine.snapshot()
    Engine(site, engine.memory()).advance(engine.now)


if __name__ == "__main__":
    site = load_site(sys.argv[1])
    warm_up(site, 0)
    before = loaded()
    assert before
    eventful_minutes(site, int(sys.argv[2]))
    print(*sorted(loaded() - before), sep="\n")
