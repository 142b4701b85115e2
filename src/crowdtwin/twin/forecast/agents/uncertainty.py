"""Spread an ensemble's members over what is not known: the flow through doors, and the reaction to an alarm.

Member m has a standard normal deviate z, which ascends evenly in probability from the quick to the slow:

    flow through an opening = its capacity × exp(−z × the capacity's error)
    mean reaction time = REACTION_TIME × exp(z × REACTION_ERROR)

A person's reaction is drawn evenly from nothing to twice that mean, unless the site gives its own. The
two are taken to go together, as in a crowd that is in no hurry, which makes the band the wider.
"""

import numpy as np
from scipy.special import ndtri

from crowdtwin.base.arrays import Numbers
from crowdtwin.sim.behaviours.minds import agent_states
from crowdtwin.sim.behaviours.settings import EvacuationSettings
from crowdtwin.sim.capacity import REACTION_ERROR, REACTION_TIME
from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.metering import buckets
from crowdtwin.sim.world import World
from crowdtwin.twin.state.figures import BAND

MIN_SPREAD_MEMBERS = 3  # for the best guess and both ends of the band


def spread_capacities(crowd: Crowd, world: World) -> None:
    """Give each member its own flow through every door and gap."""
    buckets(crowd, world)["flow"] *= np.exp(-_deviates(crowd) * world.openings["error"])


def spread_reactions(crowd: Crowd, settings: EvacuationSettings, elapsed: float) -> None:
    """Give each person what is left of their reaction to an alarm that began `elapsed` seconds ago."""
    hesitation = agent_states(crowd)["hesitation"]
    hesitation[:] = -elapsed
    if settings.reaction is None:
        shares = crowd.people["seed"] / 2**31  # a seed is an even draw of 31 bits
        hesitation += 2 * shares * REACTION_TIME * np.exp(_deviates(crowd) * REACTION_ERROR)


def _deviates(crowd: Crowd) -> Numbers:
    """[member, 1]. However few the members are, the outermost reach the ends of the band."""
    members = len(crowd.people)
    if members < MIN_SPREAD_MEMBERS:
        return np.zeros((members, 1))
    outermost = min(BAND[0], 1 / (members + 1))
    return np.asarray(ndtri(np.linspace(outermost, 1 - outermost, members)))[:, None]
