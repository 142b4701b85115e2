"""Where the ensemble's people are, every few seconds of a run, for the plan to play."""

import numpy as np

from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.simulator import Simulator
from crowdtwin.twin.forecast.layer_forecast import PlaybackFrame

_GAP = 2.0  # s, over which a straight line is a fair picture of a walk
_MOST = 30  # gaps in a run; a longer run has wider ones


class Glimpses:
    def __init__(self) -> None:
        self.taken: list[PlaybackFrame] = []

    def take(self, simulator: Simulator, crowd: Crowd, *, until: float, of: float, threads: int) -> None:
        """Advance `crowd` through the glimpses that are due in the first `until` seconds `of` its run."""
        step = simulator.settings.step
        gaps = int(np.clip(of // _GAP, 1, _MOST))
        for ahead in np.linspace(0, of, gaps + 1)[len(self.taken) :].tolist():
            if ahead > until:
                return
            simulator.advance(crowd, round(ahead / step) - crowd.step, threads=threads)
            self.taken.append(_glimpse(crowd, ahead))


def _glimpse(crowd: Crowd, ahead: float) -> PlaybackFrame:
    here = crowd.present()
    x, y, vx, vy = (crowd.people[name][here] for name in ("x", "y", "vx", "vy"))
    sample, slot = int(here[0].sum()), np.nonzero(here)[1].copy()
    return PlaybackFrame(ahead=ahead, weight=1 / len(here), sample=sample, slot=slot, x=x, y=y, vx=vx, vy=vy)
