"""Advice in a closed loop: the simulated station under four disruptions, with three ways of running it.

    python benchmarks/advice.py FOLDER [--seeds 10] [--first 0] [--only CASE] [--jobs 2] [--verbose]

Each seed gives all three arms the same people and trains:

- nothing is done;
- a rule shuts the way into a zone at 90% of its capacity and opens it at 70%, by the true counts;
- a scripted operator follows the twin's first option, and lifts it when the twin says so.

Both use the same doors, need a minute to staff one, and lift a measure at once. The twin gets the sensors'
messages, the timetable, one head count of the cafe and what staff are told of a disruption. It has watched
the station for 15 minutes on another day. The true crowd walks more slowly than the twin's model, buys more
coffee, and comes to the event in greater numbers than were announced.

Delay is the time from the street to leaving the station, summed over everyone, beyond that of doing nothing.
So a wait at a gate costs nothing if the same train is caught, and a whole headway if it is missed.

The minutes before the disruption are run once for each seed, and each episode is a fork of that process.
Results are kept in FOLDER, and a later run adds only those that are missing.
"""

import argparse
import json
import multiprocessing
import time
from dataclasses import dataclass, replace
from functools import cache
from itertools import chain, islice
from pathlib import Path

import numpy as np

from crowdtwin import (
    Engine,
    HeadCount,
    LiftMeasures,
    Memory,
    PlannedMeasure,
    Schedule,
    ScheduleEntry,
    TakeAdvice,
    TakeMeasure,
    load_site,
)
from crowdtwin.ingest.times import DAY, MINUTE, SECOND
from crowdtwin.twin.scenarios.incidents import ScriptedCrowd, ScriptedOutage
from crowdtwin.twin.scenarios.station import SITE_FILE, Station
from crowdtwin.twin.scenarios.traffic import RUSH_HOUR, STREETS
from crowdtwin.twin.state.measures import Intervention, lifted, with_measures

START = DAY + 4 * MINUTE  # of the twin
TOLD = START + 3 * MINUTE  # when the disruption becomes known
END = TOLD + 12 * MINUTE  # two trains or more after the end of each disruption
FRAME_RATE = 1
LOOK = 20 * SECOND  # between forecasts, and between the operator's looks at the alerts
SETUP = 60 * SECOND  # as for the levers in the site file
GATES = ("gates-in",)
WAYS_IN = {"ticket-hall": tuple(STREETS), "cafe": ("cafe-door",)}  # for all other zones, the gates


@dataclass(frozen=True)
class Disruption:
    minutes: int  # for which the twin runs at least; after that, only while a measure is in force
    cancelled: range = range(0)  # the times of trains that do not run
    faults: tuple[PlannedMeasure, ...] = ()
    crowd: ScriptedCrowd | None = None
    announced: int = 0  # people of that crowd


ORDINARY = "ordinary day"
CASES = {
    "cancelled train": Disruption(6, cancelled=range(TOLD + 2 * MINUTE, TOLD + 5 * MINUTE)),  # one each way
    "failed escalator": Disruption(  # while works narrow the stairs
        10,
        faults=(
            PlannedMeasure(kind="hold", at="escalator-down", direction="both", seconds=420),
            PlannedMeasure(kind="meter", at="stairs", per_minute=35, seconds=420),
        ),
    ),
    "event's crowd": Disruption(
        8,
        crowd=ScriptedCrowd(door="west", people=480, start=TOLD + MINUTE, end=TOLD + 6 * MINUTE),
        announced=400,
    ),
    "closed desk": Disruption(11, faults=(PlannedMeasure(kind="desks", at="coffee", desks=0, seconds=420),)),
    ORDINARY: Disruption(8),
}


def changed(site, **settings):
    return replace(site, settings=replace(site.settings, **settings))


@cache
def sites():
    """The twin's site, with the smallest ensemble of agents, and the true one."""
    site = load_site(SITE_FILE)
    own = site.settings
    tickets, coffee = own.behaviours.journeys
    true = changed(
        site,
        model=replace(own.model, free_speed=0.9 * own.model.free_speed),
        behaviours=replace(own.behaviours, journeys=(tickets, replace(coffee, share=1.25 * coffee.share))),
    )
    return changed(site, forecast=replace(own.forecast, budget=100_000)), true


def feed(engine, frame, *, forecasts=True):
    """Give the twin a frame. Returns whether it has also made a forecast."""
    for observation in frame.observations:
        engine.submit(observation)
    engine.advance(frame.time)
    if is_due := forecasts and frame.time % LOOK == 0:
        engine.submit(engine.forecast_job().run())
        engine.advance(frame.time)
    return is_due


def count_cafe(engine, frame, time):
    """No camera sees it, so a twin that starts in the rush hour cannot know who is there already."""
    if frame.time == time:
        count = frame.occupancy[engine.site.zone_ids.index("cafe")]
        engine.submit(HeadCount(received=time, zone="cafe", count=int(count)))


def learned(path):
    """The twin's memory of another day."""
    if not path.exists():
        station = Station(start=0, seed=1000, frame_rate=FRAME_RATE, traffic=RUSH_HOUR, site=sites()[1])
        engine = Engine(sites()[0])
        for action in station.told(40 * MINUTE):
            engine.submit(action)
        for frame in station.run(15 * MINUTE):
            count_cafe(engine, frame, MINUTE)
            feed(engine, frame)
        engine.memory().save(path)
    return Memory.load(path)


class World:
    """The station and its twin at the moment before a disruption, which `disrupt` then chooses."""

    def __init__(self, seed, memory):
        self.case = Disruption(0)
        self.crowds = []
        # The station looks one event ahead in its script, so an empty outage keeps it from the crowds.
        script = chain([ScriptedOutage(source="", start=TOLD, end=TOLD)], self.crowds)
        self.station = station = Station(
            start=START,
            seed=seed,
            frame_rate=FRAME_RATE,
            traffic=replace(RUSH_HOUR, is_cancelled=lambda due: due in self.case.cancelled),
            script=script,
            site=sites()[1],
            slots=1400,
        )
        self.engine = engine = Engine(sites()[0], memory)
        self.trains = tuple(train.entry for train in islice(RUSH_HOUR.timetable(START - MINUTE, 0), 30))
        for action in (*station.told(END)[:-1], Schedule(received=START - SECOND, entries=self.trains)):
            engine.submit(action)
        for frame in station.run(TOLD):
            count_cafe(engine, frame, START + MINUTE)
            feed(engine, frame, forecasts=False)

    def disrupt(self, case):
        self.case = case
        engine = self.engine
        gone = tuple(entry.id for entry in self.trains if entry.start in case.cancelled)
        engine.submit(Schedule(received=TOLD, cancel=gone))
        for fault in case.faults:
            engine.submit(TakeMeasure(received=TOLD, **vars(fault)))
        if crowd := case.crowd:
            self.crowds.append(crowd)
            event = ScheduleEntry(
                id="event", door=crowd.door, start=crowd.start, end=crowd.end, people=case.announced
            )
            engine.submit(Schedule(received=TOLD, entries=(event,)))


class Nobody:
    is_verbose = False

    def __init__(self, world):
        self.world = world
        self.measures = ()
        self.acts = 0  # times that staff were given a new measure
        self.advised = 0  # looks at which an alert had an option
        self.seconds = [0.0]  # of processor time, for each advice job

    def look(self, frame):
        pass


class Rule(Nobody):
    def __init__(self, world):
        super().__init__(world)
        self.full = set()

    def look(self, frame):
        def doors():
            return {door for zone in self.full for door in WAYS_IN.get(zone, GATES)}

        before = doors()
        for zone, count in zip(self.world.station.site.zones, frame.occupancy, strict=True):
            if count >= 0.9 * zone.capacity:
                self.full.add(zone.id)
            elif count <= 0.7 * zone.capacity:
                self.full.discard(zone.id)
        self.acts += bool(doors() - before)
        for door in doors() - before:
            hold = Intervention(kind="hold", at=door).during(frame.time + SETUP, END + DAY)
            self.measures = with_measures(self.measures, [hold], frame.time)
        for door in before - doors():
            self.measures = lifted(self.measures, door, frame.time)


class Operator(Nobody):
    def look(self, frame):
        engine = self.world.engine
        now = frame.time
        last = max((TOLD + self.world.case.minutes * MINUTE, *(one.end for one in self.measures)))
        if now > last or not feed(engine, frame):
            return
        if job := engine.advice_job():
            began = time.process_time()
            engine.submit(job.run())
            self.seconds.append(time.process_time() - began)
            engine.advance(now)
        alerts = [alert for alert in engine.snapshot().alerts if alert.kind == "capacity"]
        self.advised += any(alert.advice and alert.advice.options for alert in alerts)
        for alert in alerts:
            if alert.advice and self.follow(alert, now):
                break  # other alerts' advice did not know of this

    def follow(self, alert, now):
        """Take the first option at the last look that leaves time to set it up. Returns whether it acted."""
        engine = self.world.engine
        advice = alert.advice
        if self.is_verbose:
            print(f"      {alert.zone}:", advice.options[0].text if advice.options else advice.lines[-1][:70])
        if advice.options and min(one.start for one in advice.options[0].measures) < now + SETUP + LOOK:
            option = advice.options[0]
            engine.submit(TakeAdvice(received=now, alert=alert.id, option=option))
            for place in option.lifts:
                self.measures = lifted(self.measures, place, now)
            self.measures = with_measures(self.measures, option.measures, now)
            self.acts += 1
            if self.is_verbose:
                print("      taken")
            return True
        if advice.taken and advice.taken.may_lift:
            for measure in advice.taken.option.measures:
                engine.submit(LiftMeasures(received=now, at=measure.at))
                self.measures = lifted(self.measures, measure.at, now)
            return True
        return False


ARMS = {"nothing": Nobody, "rule": Rule, "advice": Operator}


def episode(world, case, arm):
    """Person-minutes over capacity in each zone, and on the way. It uses `world` up."""
    began = time.process_time()
    world.disrupt(CASES[case])
    station = world.station
    operator = ARMS[arm](world)
    capacity = np.array([zone.capacity for zone in station.site.zones])
    faults = [fault.from_now(TOLD) for fault in world.case.faults]
    over = np.zeros(len(capacity))
    on_the_way = 0
    station.control(faults)
    for frame in station.run(END):
        if operator.is_verbose and frame.time % LOOK == 0:
            seconds = frame.time % DAY // SECOND
            print(f"{seconds // 60:02}:{seconds % 60:02}", frame.occupancy, station.on_their_way())
        operator.look(frame)
        station.control([*faults, *operator.measures])
        over += (frame.occupancy - capacity).clip(min=0)
        on_the_way += station.on_their_way()
    return {
        "over": (over / FRAME_RATE / 60).round(2).tolist(),
        "on_the_way": round(on_the_way / FRAME_RATE / 60, 2),
        "acts": operator.acts,
        "advised": operator.advised,
        "longest_job": round(max(operator.seconds), 2),
        "advice_seconds": round(sum(operator.seconds), 1),
        "seconds": round(time.process_time() - began, 1),
    }


def run_seed(seed, missing, memory, jobs):
    """Write each of `missing`, a path by case and arm, from a fork of one world."""
    world = World(seed, memory)
    running = []
    for (case, arm), path in missing.items():
        if len(running) >= jobs:
            running.pop(0).join()
        fork = multiprocessing.get_context("fork").Process(
            target=lambda case=case, arm=arm, path=path: path.write_text(
                json.dumps(episode(world, case, arm))
            )
        )
        fork.start()
        running.append(fork)
    for fork in running:
        fork.join()


def report(results):
    """`results` has, for each case, a list of seeds, each with the results of the three arms."""

    def mean(values):
        error = np.std(values, ddof=1) / np.sqrt(len(values)) if len(values) > 1 else np.nan
        return f"{np.mean(values):.0f} ± {error:.0f}"

    def row(name, table):
        print(name, *map(mean, table[:, :5].T), *(f"{one:.1f}" for one in table[:, 5:].mean(0)), sep=" | ")

    print(
        "case | over capacity: nothing, rule, advice | delay: rule, advice | measures: rule, advice | advised"
    )
    tables = {}
    for case, seeds in results.items():
        if case == ORDINARY:
            continue
        tables[case] = np.array(
            [
                [sum(arm["over"]) for arm in (nothing, rule, advice)]
                + [arm["on_the_way"] - nothing["on_the_way"] for arm in (rule, advice)]
                + [rule["acts"], advice["acts"], advice["advised"] > 0]
                for nothing, rule, advice in seeds
            ]
        )
        row(case, tables[case])
    if tables:
        row("all disruptions", sum(tables.values()))
    if days := results.get(ORDINARY):
        print(f"Ordinary days with any advice: {sum(day['advised'] > 0 for (day,) in days)} of {len(days)}.")
    longest = max(advice["longest_job"] for seeds in results.values() for *_, advice in seeds)
    print(
        f"Person-minutes, as the mean of the seeds and its standard error. Longest advice job: {longest} s."
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first", type=int, default=0, help="the first seed")
    parser.add_argument("--only", choices=CASES, action="append")
    parser.add_argument("--jobs", type=int, default=2, help="episodes at a time")
    parser.add_argument("--verbose", action="store_true")
    arguments = parser.parse_args()
    Operator.is_verbose = arguments.verbose
    folder = arguments.folder
    folder.mkdir(parents=True, exist_ok=True)
    memory = learned(folder / "memory.npz")
    results = {case: [] for case in arguments.only or CASES}
    for seed in range(arguments.first, arguments.first + arguments.seeds):
        paths = {(case, arm): folder / f"{seed} {case} {arm}.json" for arm in ARMS for case in results}
        for arm in ("nothing", "rule"):  # they say nothing of the advice on an ordinary day
            paths.pop((ORDINARY, arm), None)
        if missing := {key: path for key, path in paths.items() if not path.exists()}:
            run_seed(seed, missing, memory, arguments.jobs)
        for case, seeds in results.items():
            seeds.append([json.loads(paths[case, arm].read_text()) for arm in ARMS if (case, arm) in paths])
    report(results)


if __name__ == "__main__":
    main()
