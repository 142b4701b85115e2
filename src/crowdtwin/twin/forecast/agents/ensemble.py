"""The forecast job: simulate the people present and those to come, many times over."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Integers, Numbers, Points
from crowdtwin.sim.crowd import ABSENT, LEFT, NO_GOAL, Crowd
from crowdtwin.twin.forecast.agents.arrivals import AHEAD, Stream
from crowdtwin.twin.forecast.agents.atlas import Atlas, analogs_of
from crowdtwin.twin.forecast.agents.casting import Casting, Present
from crowdtwin.twin.forecast.agents.clues import middle_of
from crowdtwin.twin.forecast.agents.following import GUIDES
from crowdtwin.twin.forecast.agents.glimpses import Glimpses
from crowdtwin.twin.forecast.agents.guess import Guesser, kept_apart
from crowdtwin.twin.forecast.agents.guides import weigh
from crowdtwin.twin.forecast.agents.samples import NONE
from crowdtwin.twin.forecast.agents.scene import Scene
from crowdtwin.twin.forecast.agents.stage import Stage
from crowdtwin.twin.forecast.agents.summary import amounts, counts, picked, rising, stacked
from crowdtwin.twin.forecast.agents.tally import CROSSINGS, OCCUPIED_UNTIL, PEAK
from crowdtwin.twin.forecast.layer_forecast import LayerForecast, Paths
from crowdtwin.twin.state.figures import Figures
from crowdtwin.twin.state.situation import Mode, Situation

REACH = float(AHEAD[-1])  # s

# Horizons up to so many seconds share a run, of at most so many members.
_RUNS = ((20.0, 16), (120.0, 12), (REACH, 8))
_STAY = 40.0  # s that a newcomer is taken to stay, when the work of a run is reckoned
_FEWEST_PEOPLE, _FEWEST_STEPS = 10, 50  # likewise: it costs something to set a member up
_IDLE_COST = 0.1  # of a step, for someone who is yet to come or has gone
_OVERDRAFT = 3  # budgets that scheduled arrivals may take


class _Reading(NamedTuple):
    """One run at one horizon."""

    occupancy: Figures
    flows: Figures  # [door or line, in or out]
    waits: Figures
    peak_density: Figures
    time_to_clear: Figures
    positions: Points  # [member, person present now], as x + iy


@dataclass(frozen=True, kw_only=True)
class Ensemble:
    """A `Foresight`. It reads only what nobody writes to."""

    stage: Stage
    atlas: Atlas
    scene: Scene
    streams: list[Stream]
    usual_rates: Numbers  # people a second at each place, whatever the situation
    guesser: Guesser | None  # None: no paths are wanted
    situation: Situation
    horizons: tuple[float, ...]
    is_low_detail: bool
    wants_glimpses: bool = False

    def __call__(self, threads: int) -> LayerForecast:
        space, rows = self.stage.space, len(self.horizons)
        present, glimpses = self._present(), Glimpses()
        readings = list(self._readings(present, glimpses, threads))
        if not readings:
            return LayerForecast(occupancy=Figures.unknown(rows, len(space.is_drawn)), paths=self.paths())
        occupancy = stacked([r.occupancy for r in readings], rows)
        flows = rising(stacked([r.flows for r in readings], rows))
        waits = stacked([r.waits for r in readings], rows)
        gates = (*self.stage.places.doors, *self.stage.tally.ids)
        return LayerForecast(
            occupancy=occupancy.where(space.is_drawn, Figures.unknown(1)),
            flows={id: picked(flows, column) for column, id in enumerate(gates)},
            waits={id: picked(waits, column) for column, id in enumerate(space.services.ids)},
            peak_density=rising(stacked([r.peak_density for r in readings], rows)),
            time_to_clear=readings[-1].time_to_clear,
            paths=self.paths(readings),
            glimpses=tuple(glimpses.taken),
        )

    def _present(self) -> Present:
        people = self.scene.people
        analogs, chances = weigh(*analogs_of(self.atlas, self.scene.moments))
        return Present(
            moments=self.scene.moments,
            lag=self.scene.lag,
            state=np.column_stack(
                [*self.stage.space.layout.onto_floor(people.x, people.y), people.vx, people.vy]
            ),
            presence=people.presence,
            analogs=analogs,
            chances=chances,
        )

    def _readings(self, present: Present, glimpses: Glimpses, threads: int) -> Iterator[_Reading]:
        stage, samples = self.stage, self.atlas.samples
        simulator = stage.simulator(samples, self.situation, coasting=self.is_low_detail)
        casting = Casting(
            samples=samples,
            barred=stage.barred(samples, self.situation),
            spots=stage.spots,
            settings=stage.settings,
            seed=self.scene.people.time % (2**31 - 1),
        )
        within_reach = [horizon for horizon in self.horizons if horizon <= REACH]
        for members, horizons in self._runs(within_reach):
            crowd = casting.crowd(present, self.streams, members, horizons[-1])
            for horizon in horizons:
                if self.wants_glimpses and horizons[-1] == within_reach[-1]:
                    glimpses.take(simulator, crowd, until=horizon, of=horizons[-1], threads=threads)
                simulator.advance(crowd, round(horizon / stage.settings.step) - crowd.step, threads=threads)
                yield self._read(crowd)

    def _runs(self, within_reach: list[float]) -> Iterator[tuple[int, list[float]]]:
        """Each run's members and horizons. Once a run is down to one member, the longer ones are too."""
        for most, group in groupby(within_reach, lambda h: next(size for end, size in _RUNS if h <= end)):
            horizons = list(group)
            if (members := self._members(horizons[-1], most)) == 1:
                yield members, within_reach[within_reach.index(horizons[0]) :]
                return
            yield members, horizons

    def _members(self, seconds: float, most: int) -> int:
        """As many as the budget pays for. Only a huge surge gets fewer than the forecast beside it."""
        coming = sum(np.interp(seconds, AHEAD, stream.arrived) for stream in self.streams) / seconds
        inflow = max(self.usual_rates.sum(), coming / _OVERDRAFT)
        people = max(self.scene.people.presence.sum(), inflow * min(_STAY, seconds), _FEWEST_PEOPLE)
        people += _IDLE_COST * inflow * seconds
        steps = max(seconds / self.stage.settings.step, _FEWEST_STEPS)
        return int(np.clip(self.stage.space.settings.forecast.budget // (people * steps), 1, most))

    def _read(self, crowd: Crowd) -> _Reading:
        people, states, stage = crowd.people, crowd.states, self.stage
        guides = states[GUIDES]
        here, doors = crowd.present(), len(stage.places.doors)
        entry = np.where(
            (people["status"] != ABSENT) & (guides["arrives"] <= crowd.step), guides["entry"], NONE
        )
        exit = np.where(people["goal"] == NO_GOAL, guides["door"], people["goal"])
        passed = entry, np.where(people["status"] == LEFT, exit, NONE)
        through_doors = np.stack([_by_door(way, doors) for way in passed], axis=2)
        cleared = np.where(here.any(axis=1), crowd.step, states[OCCUPIED_UNTIL]) * stage.settings.step
        is_cleared = np.array([here.any(axis=1).mean() < 0.5])
        now = people[:, : len(self.scene.lag)]
        return _Reading(
            occupancy=counts(stage.space.zones.count(people["x"], people["y"], here)),
            flows=counts(np.concatenate([through_doors, states[CROSSINGS]], axis=1).astype(float)),
            waits=amounts(stage.coarse.services.waits(crowd).astype(float)),
            peak_density=amounts(states[PEAK]),
            time_to_clear=amounts(cleared[:, None]).where(is_cleared, Figures.unknown(1)),
            positions=now["x"].astype(float) + 1j * now["y"],
        )

    def paths(self, readings: Sequence[_Reading] = ()) -> Paths | None:
        """From the learned regression, or from the members when the site is not as it was learned."""
        if self.guesser is None:
            return None
        people, layout = self.scene.people, self.stage.space.layout
        rows = np.flatnonzero(people.seen)
        is_changed = (
            self.situation.mode == Mode.EVACUATION
            or self.stage.barred(self.atlas.samples, self.situation).any()
        )
        guess, remains = self.guesser.paths(self.atlas, self.scene, rows, np.minimum(self.horizons, REACH))
        for index, reading in enumerate(readings if is_changed else ()):
            guess[index:] = [middle_of(points, np.ones(len(points))) for points in reading.positions.T[rows]]
        guess = kept_apart(guess, remains)
        x, y, storey = layout.plane.to_plan(*layout.onto_floor(guess.real.copy(), guess.imag.copy()))
        return Paths(ids=people.ids[rows], x=x, y=y, storey=storey)


def _by_door(places: Integers, doors: int) -> NDArray[np.intp]:
    """[member, door]: how many of each member's people have that door for their place."""
    member, slot = np.nonzero((places >= 0) & (places < doors))
    bins = np.bincount(member * doors + places[member, slot], minlength=len(places) * doors)
    return bins.reshape(len(places), doors)
