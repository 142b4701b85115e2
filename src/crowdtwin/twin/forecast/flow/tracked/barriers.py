"""People who queue at a held or metered door, in the flow model of a tracked site.

Their stay so far says nothing of when they will move on, and trackers swap ids in a crowd, so the way by
which they came says little of where they are going. They are therefore found by where they stand: the k
nearest of those who have been slowed are the queue if they fit in a half circle round the door,

    distance of the k-th  ≤  FRONT + √(2 · AREA · k / π)

They are ready at once, and bound for the same places as others who use that door.
"""

from dataclasses import replace

import numpy as np
import shapely

from crowdtwin.base.arrays import Indices, Mask, Numbers, Records
from crowdtwin.twin.forecast.flow.network import AGES, NONE, Cohorts, Moves, Network, Stages
from crowdtwin.twin.forecast.flow.tracked.regions import Regions

# All chosen.
_SLOWED = 4.0  # s lost over the last few metres
_FRONT = 3.0  # m
_AREA = 1.5  # m² for each person, at the most


def queueing_at(visits: Records, regions: Regions, is_restricted: Mask) -> Indices:
    """[visit]: the link, of those that `is_restricted` marks, at which each one queues; or NONE."""
    found = np.full(len(visits), NONE)
    for link in np.flatnonzero(is_restricted):
        is_near = (visits["region"] == regions.source[link]) & (visits["delay"] >= _SLOWED)
        who = np.flatnonzero(is_near & (found == NONE))
        places = visits["place"][who]
        metres = shapely.distance(regions.openings[link], shapely.points(places.real, places.imag))
        reach = _FRONT + np.sqrt(2 * _AREA * np.arange(1, len(who) + 1) / np.pi)
        queueing = np.flatnonzero(np.sort(metres) <= reach).max(initial=-1) + 1
        found[who[metres.argsort()[:queueing]]] = link
    return found


def with_barriers(
    network: Network, present: Cohorts, traffic: Numbers, queues: Numbers
) -> tuple[Network, Cohorts]:
    """Add a stage for each move at which people queue. Its other moves are detours.

    Args:
        network: whose stages keep their numbers.
        present: everyone else.
        traffic: [move], in proportion to how many make it.
        queues: [link], people. Some must have made a move by each link with any.
    """
    stages = network.stages
    moves = network.moves
    chosen = np.flatnonzero(traffic * np.append(queues, 0)[moves.link] > 0)
    link = moves.link[chosen]
    stage = moves.stage[chosen]
    added = len(stages.region) + np.arange(len(chosen))
    which, copied = np.nonzero(stage[:, None] == moves.stage)
    extended = replace(
        network,
        stages=Stages(
            region=np.append(stages.region, stages.region[stage]),
            destination=np.append(stages.destination, stages.destination[stage]),
            survival=np.vstack([stages.survival, np.zeros((len(added), len(AGES)))]),
            is_held=np.append(stages.is_held, np.zeros(len(added), bool)),
        ),
        moves=Moves(
            stage=np.append(moves.stage, added[which]),
            link=np.append(moves.link, moves.link[copied]),
            next_stage=np.append(moves.next_stage, moves.next_stage[copied]),
            share=np.append(moves.share, copied == chosen[which]),
            group=np.append(moves.group, moves.group[copied]),
            is_loss=np.append(moves.is_loss, moves.is_loss[copied]),
        ),
    )
    people = queues[link] * traffic[chosen] / np.bincount(link, traffic[chosen])[link]
    return extended, Cohorts(
        stage=np.append(present.stage, added),
        age=np.append(present.age, np.zeros(len(added))),
        people=np.append(present.people, people),
    )
