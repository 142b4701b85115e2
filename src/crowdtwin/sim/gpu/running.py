"""Advance a crowd on the card. It is copied there once and back once, unless a hook needs the host."""

from itertools import groupby

from crowdtwin.sim.behaviour import is_portable
from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.gpu.card import Card
from crowdtwin.sim.gpu.stepping import Stepper
from crowdtwin.sim.simulator import Simulator


def advance(simulator: Simulator, crowd: Crowd, steps: int) -> None:
    """If this raises, the crowd is as it was."""
    card, visitor = Card(crowd), None
    stepper = Stepper(card, simulator.world, simulator.law)
    stretches = [(on_card, list(hooks)) for on_card, hooks in groupby(simulator.decision(), is_portable)]
    for step in range(crowd.step, crowd.step + steps):
        for on_card, hooks in stretches if step % simulator.settings.steps_per_decision == 0 else ():
            if on_card:
                for hook in hooks:
                    hook(card.crowd)
            else:
                visitor = visitor or crowd.copy()
                card.fetch(visitor)
                for hook in hooks:
                    hook(visitor)
                card.send(visitor)
        stepper.step()
    card.fetch(crowd)
