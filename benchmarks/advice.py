"""Advice in a closed loop: the simulated station under four disruptions, with three ways of running it.

    python benchmarks/advice.py [--seeds 10] [--only CASE] [--verbose]

Each seed gives all three the same people and trains:

- nothing is done;
- a rule shuts the way into a zone at 90% of its capacity and opens it at 70%, by the true counts;
- a scripted operator follows the twin's first option, and lifts it when the twin says so.

Both take the same time to act. The twin gets the sensors' messages, the timetable and what staff are told
of a disruption, and has watched the station for 15 minutes on another day. The true crowd walks more slowly
than the twin's model, buys more coffee, and comes to the event in greater numbers than were announced.
"""

import argparse
import time
from dataclasses import dataclass, replace
from functools import cache
from itertools import islice

import numpy as np

from crowdtwin import (
    Engine,
    LiftMeasures,
    PlannedMeasure,
    Schedule,
    ScheduleEntry,
    TakeAdvice,
    TakeMeasure,
    load_site,
)
from crowdtwin.ingest.times import DAY, MINUTE, SECOND
from crowdtwin.twin.scenarios.incidents import ScriptedCrowd
from crowdtwin.twin.scenarios.station import SITE_FILE, Station
from crowdtwin.twin.scenarios.traffic import RUSH_HOUR, STREETS
from crowdtwin.twin.state.measures import Intervention, lifted, with_measures

START = DAY + 4 * MINUTE  # of the twin
TOLD = START + MINUTE  # when the disruption becomes known
END = TOLD + 14 * MINUTE
FRAME_RATE = 1.25
LOOK = 20 * SECOND  # between forecasts, and between the operator's looks at the alerts
SETUP = 60 * SECOND
WAYS_IN = {"ticket-hall": tuple(STREETS), "cafe": ("cafe-door",)}  # for all other zones, the gates


@dataclass(frozen=True)
class Disruption:
    cancelled: range = range(0)  # the times of trains that do not run
    faults: tuple[PlannedMeasure, ...] = ()
    crowd: ScriptedCrowd | None = None
    announced: int = 0  # people of that crowd


CASES = {
    "cancelled train": Disruption(cancelled=range(TOLD + 4 * MINUTE, TOLD + 7 * MINUTE)),  # one each way
    "failed escalator": Disruption(  # while works narrow the stairs
        faults=(
            PlannedMeasure(kind="hold", at="escalator-down", direction="both", seconds=420),
            PlannedMeasure(kind="meter", at="stairs", per_minute=35, seconds=420),
        )
    ),
    "event's crowd": Disruption(
        crowd=ScriptedCrowd(door="west", people=480, start=TOLD + 2 * MINUTE, end=TOLD + 7 * MINUTE),
        announced=400,
    ),
    "closed desk": Disruption(faults=(PlannedMeasure(kind="desks", at="coffee", desks=0, seconds=420),)),
    "ordinary day": Disruption(),
}


def changed(site, **settings):
    return replace(site, settings=replace(site.settings, **settings))


@cache
def sites():
    """The twin's site, with one member in its agent ensemble, and the true one."""
    site = load_site(SITE_FILE)
    own = site.settings
    tickets, coffee = own.behaviours.journeys
    true = changed(
        site,
        model=replace(own.model, free_speed=0.9 * own.model.free_speed),
        behaviours=replace(own.behaviours, journeys=(tickets, replace(coffee, share=1.25 * coffee.share))),
    )
    return changed(site, forecast=replace(own.forecast, budget=100_000)), true


def station_for(case, seed, start):
    return Station(
        start=start,
        seed=seed,
        frame_rate=FRAME_RATE,
        traffic=replace(RUSH_HOUR, is_cancelled=case.cancelled.__contains__),
        script=[case.crowd] if case.crowd else [],
        site=sites()[1],
        slots=1400,
    )


def feed(engine, frame):
    """Give the twin a frame. Returns whether it has also made a forecast."""
    for observation in frame.observations:
        engine.submit(observation)
    engine.advance(frame.time)
    if is_due := frame.time % LOOK == 0:
        engine.submit(engine.forecast_job().run())
        engine.advance(frame.time)
    return is_due


@cache
def learned():
    station = station_for(Disruption(), 1000, 0)
    engine = Engine(sites()[0])
    for action in station.told(40 * MINUTE):
        engine.submit(action)
    for frame in station.run(15 * MINUTE):
        feed(engine, frame)
    return engine.memory()


class Nobody:
    def __init__(self, station, case):
        self.measures = ()

    def look(self, frame):
        pass


class Rule(Nobody):
    def __init__(self, station, case):
        self.measures = ()
        self.zones = station.site.zones
        self.full = set()

    def look(self, frame):
        def doors():
            return {door for zone in self.full for door in WAYS_IN.get(zone, ["gates-in"])}

        before = doors()
        for zone, count in zip(self.zones, frame.occupancy, strict=True):
            if count >= 0.9 * zone.capacity:
                self.full.add(zone.id)
            elif count <= 0.7 * zone.capacity:
                self.full.discard(zone.id)
        for door in doors() - before:
            hold = Intervention(kind="hold", at=door).during(frame.time + SETUP, END + DAY)
            self.measures = with_measures(self.measures, [hold], frame.time)
        for door in before - doors():
            self.measures = lifted(self.measures, door, frame.time)


class Operator(Nobody):
    is_verbose = False

    def __init__(self, station, case):
        self.measures = ()
        self.advised = 0  # looks at which an alert had an option
        self.seconds = [0.0]  # of processor time, for each advice job
        self.engine = engine = Engine(sites()[0], learned())
        gates = station.told(END)[:-1]
        usual = tuple(train.entry for train in islice(RUSH_HOUR.timetable(START - MINUTE, 0), 30))
        for action in (*gates, Schedule(received=START - SECOND, entries=usual)):
            engine.submit(action)
        gone = tuple(entry.id for entry in usual if entry.start in case.cancelled)
        engine.submit(Schedule(received=TOLD, cancel=gone))
        for fault in case.faults:
            engine.submit(TakeMeasure(received=TOLD, **vars(fault)))
        if crowd := case.crowd:
            event = ScheduleEntry(
                id="event", door=crowd.door, start=crowd.start, end=crowd.end, people=case.announced
            )
            engine.submit(Schedule(received=TOLD, entries=(event,)))

    def look(self, frame):
        engine = self.engine
        now = frame.time
        if not feed(engine, frame):
            return
        if job := engine.advice_job():
            began = time.process_time()
            engine.submit(job.run())
            self.seconds.append(time.process_time() - began)
            engine.advance(now)
        if self.is_verbose:
            print(f"{(now - TOLD) / MINUTE:5.1f}", frame.occupancy, engine.occupancy().value.round())
        for alert in engine.snapshot().alerts:
            if not (advice := alert.advice):
                continue
            if self.is_verbose:
                print(f"      {alert.zone}:", *advice.lines, sep="\n        ")
            self.advised += bool(advice.options)
            if advice.options and min(one.start for one in advice.options[0].measures) < now + SETUP + LOOK:
                option = advice.options[0]
                engine.submit(TakeAdvice(received=now, alert=alert.id, option=option))
                self.measures = with_measures(self.measures, option.measures, now)
                break  # other alerts' advice did not know of this
            if advice.taken and advice.taken.may_lift:
                for measure in advice.taken.option.measures:
                    engine.submit(LiftMeasures(received=now, at=measure.at))
                    self.measures = lifted(self.measures, measure.at, now)


def episode(case, seed, kind):
    """Person-minutes over capacity in all zones, person-minutes on the way, and the operator."""
    station = station_for(case, seed, START)
    operator = kind(station, case)
    capacity = np.array([zone.capacity for zone in station.site.zones])
    faults = [fault.from_now(TOLD) for fault in case.faults]
    totals = np.zeros(2)
    station.control(faults)
    for frame in station.run(END):
        operator.look(frame)
        station.control([*faults, *operator.measures])
        totals += (frame.occupancy - capacity).clip(min=0).sum(), station.on_their_way()
    return *(totals / FRAME_RATE / 60), operator


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--only", choices=CASES, action="append")
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    Operator.is_verbose = arguments.verbose
    results = {name: [] for name in arguments.only or CASES}
    print("case | seed | over capacity: nothing, rule, advice | delay: rule, advice | looks advised | job, s")
    for seed in range(arguments.first, arguments.first + arguments.seeds):
        for name, rows in results.items():
            arms = (episode(CASES[name], seed, kind) for kind in (Nobody, Rule, Operator))
            over, on_the_way, (*_, operator) = zip(*arms, strict=True)
            delay = np.subtract(on_the_way[1:], on_the_way[0])
            rows.append([*over, *delay, operator.advised, max(operator.seconds)])
            print(name, seed, *(f"{value:.1f}" for value in rows[-1]), sep=" | ", flush=True)
    for name, rows in results.items():
        print(name, "mean", *(f"{value:.1f}" for value in np.mean(rows, axis=0)), sep=" | ")


if __name__ == "__main__":
    main()
