"""Split shares when links are closed.

Let h(s) be the chance that someone in stage s reaches their destination by the usual shares p without
meeting a closed link. People keep to the usual routes that still work (Doob's h-transform), and take the
way with the fewest links only where hardly any of those is left:

    p'(m) ∝ p(m) · open(m) · h(next stage of m) + DETOUR · shortest(m)

People with no open way to their destination are cut off. They walk their usual way as far as the barrier.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from crowdtwin.base.arrays import Indices, Mask, Numbers
from crowdtwin.sim.jit import routine
from crowdtwin.twin.forecast.flow.network import Network

# All chosen.
_DETOUR = 0.02  # a usual route with a smaller share than this counts for less than the shortest way
_WIDEST = 10.0  # people a second: equally short ways are shared by capacity, up to this
_MAX_SWEEPS = 200
_TOLERANCE = 1e-6


class StageRoutes(NamedTuple):
    share: Numbers  # [move]
    is_usable: Mask  # [move]: open, and leads on to the destination if any move of its stage does
    is_cut_off: Mask  # [stage]


def find_routes(network: Network, is_open: Mask, share: Numbers | None = None) -> StageRoutes:
    """The routes that people take while just the links marked in `is_open` [link] can be passed.

    `share` [move] stands in for the network's usual shares.
    """
    moves = network.moves if share is None else replace(network.moves, share=share)
    stages = len(network.stages.region)

    def total(values: Numbers) -> Numbers:
        return np.bincount(moves.stage, values, stages).astype(float)[moves.stage]

    def normalised(values: Numbers) -> Numbers:
        return values / np.maximum(total(values), 1e-300)

    def shortest_ways(passable: Mask) -> tuple[Numbers, Numbers]:
        distance = _distances(moves.stage, moves.next_stage, passable, stages)
        is_nearer = passable & (distance[moves.next_stage] < distance[moves.stage])
        width = np.append(network.links.capacity, np.inf)[moves.link].clip(1e-3, _WIDEST)
        return normalised(is_nearer * width), distance

    lost = moves.share * moves.is_loss
    usual = normalised(moves.share - lost)
    usual = np.where(total(usual) > 0, usual, shortest_ways(~moves.is_loss)[0])
    passable = np.append(is_open, True)[moves.link] & ~moves.is_loss
    shortest, distance = shortest_ways(passable)
    blocked = _chance_blocked(network.first_move, moves.next_stage, usual, passable)
    kept = usual * passable * (1 - blocked[moves.next_stage])
    rerouted = normalised(kept + _DETOUR * blocked[moves.stage] * shortest)
    is_cut_off = np.isinf(distance)
    share = np.where(is_cut_off[moves.stage] | (total(rerouted) == 0), usual, rerouted)
    is_usable = passable & (is_cut_off[moves.stage] | ~is_cut_off[moves.next_stage])
    # A stage that nobody can leave even with every door open is a gap in the site's description.
    is_trapped = is_cut_off[:-1] & (np.bincount(moves.stage, usual, stages) > 0)
    return StageRoutes(lost + (1 - total(lost)) * share, is_usable, is_trapped)


@routine
def _distances(stage: Indices, next_stage: Indices, passable: Mask, stages: int) -> Numbers:
    """[stage, then OUTSIDE]: the fewest passable moves to the destination."""
    distance = np.full(stages + 1, np.inf)
    distance[-1] = 0
    changed = True
    while changed:
        changed = False
        for move in range(len(stage)):
            if passable[move] and distance[next_stage[move]] + 1 < distance[stage[move]]:
                distance[stage[move]] = distance[next_stage[move]] + 1
                changed = True
    return distance


@routine
def _chance_blocked(first_move: Indices, next_stage: Indices, share: Numbers, passable: Mask) -> Numbers:
    """[stage, then OUTSIDE]: 1 - h, by Gauss-Seidel iteration."""
    blocked = np.zeros(len(first_move))
    for _ in range(_MAX_SWEEPS):
        change = 0.0
        for stage in range(len(first_move) - 1):
            chance = 0.0
            for move in range(first_move[stage], first_move[stage + 1]):
                chance += share[move] * (blocked[next_stage[move]] if passable[move] else 1.0)
            change = max(change, chance - blocked[stage])
            blocked[stage] = min(chance, 1.0)
        if change < _TOLERANCE:
            break
    return blocked
