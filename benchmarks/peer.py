"""The simulator beside JuPedSim's social force model, on one core: `python benchmarks/peer.py`.

It needs `pip install jupedsim`. Both walk the same 10,000 people down the same empty hall.
"""

import time
from dataclasses import replace

import jupedsim
import shapely

from crowdtwin.sim.hall import hall
from crowdtwin.sim.settings import ModelSettings

PEOPLE, SIDE = 10_000, 100
PEER_STEP = 0.01  # s, its default


def own_pace(settings: ModelSettings, seconds: float) -> float:
    """Simulated seconds for each second of processor time."""
    simulator, crowd = hall(PEOPLE, settings=settings)
    began = time.process_time()
    simulator.advance(crowd, round(seconds / settings.step))
    return seconds / (time.process_time() - began)


def peer_pace(seconds: float) -> float:
    simulator, crowd = hall(PEOPLE)
    peer = jupedsim.Simulation(model=jupedsim.SocialForceModel(), geometry=shapely.box(0, 0, 2 * SIDE, SIDE))
    stage = peer.add_exit_stage(shapely.box(2 * SIDE - 1, 0, 2 * SIDE, SIDE))
    journey = peer.add_journey(jupedsim.JourneyDescription([stage]))
    x, y, _ = simulator.world.plane.to_plan(crowd.people["x"][0], crowd.people["y"][0])
    for place in zip(x, y, strict=True):
        peer.add_agent(
            jupedsim.SocialForceModelAgentParameters(journey_id=journey, stage_id=stage, position=place)
        )
    began = time.process_time()
    peer.iterate(round(seconds / PEER_STEP))
    return seconds / (time.process_time() - began)


def main() -> None:
    usual, peer = ModelSettings(), peer_pace(1)
    own_pace(usual, 1)  # compiles
    print(f"JuPedSim {jupedsim.__version__} at {PEER_STEP} s: {peer:.2f} times real time")
    for settings in (replace(usual, step=PEER_STEP), usual):
        pace = own_pace(settings, 30)
        print(f"crowdtwin at {settings.step} s: {pace:.1f} times real time, {pace / peer:.0f} times JuPedSim")


if __name__ == "__main__":
    main()
