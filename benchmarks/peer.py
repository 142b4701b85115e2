"""The simulator beside JuPedSim's social force model and RVO2, on one core: `python benchmarks/peer.py`.

It needs `pip install jupedsim pyrvo`. All walk the same 10,000 people down the same empty hall.
"""

import time
from dataclasses import replace

import jupedsim
import pyrvo
import shapely

from crowdtwin.sim.hall import hall
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.sim.simulator import Simulator

PEOPLE = 10_000
SIDE = 100
PEER_STEP = 0.01  # s, its default
RVO_STEP = 0.1  # s, the same as ours
RVO_AGENT = (2.0, 10, 2.0, 2.0, 0.2, 1.34)  # reach in m, neighbours, two horizons in s, radius, speed


def own_pace(settings: ModelSettings, seconds: float) -> float:
    """Simulated seconds for each second of processor time."""
    world, crowd = hall(PEOPLE, settings)
    simulator = Simulator(world, settings)
    began = time.process_time()
    simulator.advance(crowd, round(seconds / settings.step))
    return seconds / (time.process_time() - began)


def places() -> list[tuple[float, float]]:
    world, crowd = hall(PEOPLE, ModelSettings())
    x, y, _ = world.plane.to_plan(crowd.people["x"][0], crowd.people["y"][0])
    return list(zip(x.tolist(), y.tolist(), strict=True))


def rvo_pace(seconds: float) -> float:
    """Everyone's wish is set once, so it pays for no routing and no Python."""
    peer = pyrvo.RVOSimulator(RVO_STEP, *RVO_AGENT)
    peer.add_obstacle([(0, 0), (0, SIDE), (2 * SIDE, SIDE), (2 * SIDE, 0)])
    peer.process_obstacles()
    for place in places():
        peer.set_agent_pref_velocity(peer.add_agent(place), (RVO_AGENT[-1], 0))
    began = time.process_time()
    for _ in range(round(seconds / RVO_STEP)):
        peer.do_step()
    return seconds / (time.process_time() - began)


def peer_pace(seconds: float) -> float:
    peer = jupedsim.Simulation(model=jupedsim.SocialForceModel(), geometry=shapely.box(0, 0, 2 * SIDE, SIDE))
    stage = peer.add_exit_stage(shapely.box(2 * SIDE - 1, 0, 2 * SIDE, SIDE))
    journey = peer.add_journey(jupedsim.JourneyDescription([stage]))
    for place in places():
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
    rvo = rvo_pace(10)
    print(f"RVO2 at {RVO_STEP} s: {rvo:.1f} times real time; crowdtwin is {pace / rvo:.0f} times that")


if __name__ == "__main__":
    main()
