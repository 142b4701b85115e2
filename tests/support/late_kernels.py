"""Print each kernel that the warm-up leaves out, and each that a live engine then needs with other types.

Run it in a fresh process.
"""

import ast
import gc
import inspect
import sys

from numba.core.dispatcher import Dispatcher
from support.sites import door_count, frame
from support.walkers import FRAME_GAP, Walkers

from crowdtwin.ingest.messages import decode_message
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.processor import Pass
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


def never_run():
    """Each kernel that Python code of the twin or a detector names, and that has not been loaded."""
    for name, module in list(sys.modules.items()):
        if not name.startswith(("crowdtwin.twin.", "crowdtwin.detectors.")):
            continue
        # A pass over a crowd keeps its kernel in `loop`.
        things = {key: one.loop if isinstance(one, Pass) else one for key, one in vars(module).items()}
        kernels = {key: one for key, one in things.items() if isinstance(one, Dispatcher)}
        for node in ast.parse(inspect.getsource(module)).body if kernels else ():
            is_compiled = "row_step" in map(ast.unparse, getattr(node, "decorator_list", ()))
            if isinstance(node, ast.FunctionDef | ast.ClassDef) and not (node.name in kernels or is_compiled):
                named = {part.id for part in ast.walk(node) if isinstance(part, ast.Name)} & kernels.keys()
                yield from (f"{name}.{key}" for key in named if not kernels[key].signatures)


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
    print(*sorted(set(never_run())), sep="\n")
    eventful_minutes(site, int(sys.argv[2]))
    print(*sorted(loaded() - before), sep="\n")
