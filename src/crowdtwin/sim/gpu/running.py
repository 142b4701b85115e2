"""Advance a crowd on the card. It is copied there once and back once, unless a hook needs the host."""

from contextlib import closing
from itertools import groupby

from crowdtwin.sim.behaviour import is_portable
from crowdtwin.sim.crowd import Crowd
from crowdtwin.sim.gpu.card import Card
from crowdtwin.sim.gpu.stepping import Stepper
from crowdtwin.sim.simulator import Hook, Simulator


def advance(simulator: Simulator, crowd: Crowd, steps: int) -> None:
    """If this raises, the crowd is as it was."""
    stretches = [(on_card, list(hooks)) for on_card, hooks in groupby(simulator.decision(), is_portable)]
    visitor = crowd if all(on_card for on_card, _ in stretches) else crowd.copy()
    with closing(Card(crowd)) as card:
        stepper = Stepper(card, simulator.world, simulator.law)
        for _ in range(steps):
            if card.crowd.step % simulator.settings.steps_per_decision == 0:
                _decide(stretches, card, visitor)
            stepper.step()
        card.fetch(crowd)


def _decide(stretches: list[tuple[bool, list[Hook]]], card: Card, visitor: Crowd) -> None:
    """Hooks in a row that are not portable share one visit to the host."""
    for on_card, hooks in stretches:
        if not on_card:
            card.fetch(visitor)
        for hook in hooks:
            hook(card.crowd if on_card else visitor)
        if not on_card:
            card.send(visitor)
