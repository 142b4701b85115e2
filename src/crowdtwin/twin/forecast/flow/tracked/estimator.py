"""Learn a tracked site's flow model from its people, and freeze it for a forecast."""

from collections.abc import Mapping
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np

from crowdtwin.base.arrays import Mask, Numbers
from crowdtwin.base.state import StateDict, section, sections
from crowdtwin.ingest.times import DAY, MINUTE, NEVER, SECOND
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.forecast.flow.controls import door_controls
from crowdtwin.twin.forecast.flow.measures import CATCHING_UP, measure_controls, queues_outside
from crowdtwin.twin.forecast.flow.network import NONE
from crowdtwin.twin.forecast.flow.tracked.calls import Calls
from crowdtwin.twin.forecast.flow.tracked.capacities import Capacities
from crowdtwin.twin.forecast.flow.tracked.destinations import STREET, Alternatives
from crowdtwin.twin.forecast.flow.tracked.estimate import FlowEstimate
from crowdtwin.twin.forecast.flow.tracked.inflow import ExpectedArrivals, Inflow
from crowdtwin.twin.forecast.flow.tracked.origins import Origins
from crowdtwin.twin.forecast.flow.tracked.regions import LinkKind, Regions
from crowdtwin.twin.forecast.flow.tracked.services import ServiceQueues
from crowdtwin.twin.forecast.flow.tracked.stitching import StayCalibration
from crowdtwin.twin.forecast.flow.tracked.turns import Turns
from crowdtwin.twin.forecast.flow.tracked.visits import NO_VISITS, Look, Passages
from crowdtwin.twin.site.calendar import SiteCalendar
from crowdtwin.twin.site.settings.levers import MeasureKind
from crowdtwin.twin.site.space import Space
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.situation import Mode, Situation

# All chosen.
_INTERVAL = 1_500_000  # µs between two looks at the people, at the least
_LULL = 30 * SECOND  # without a look, after which
_SUDDEN_CROWD = 3  # people who appear together show that it was the sensors that were off
_LONGEST_LULL = 3 * DAY  # that can be put down to an empty site
_LULL_STEP = 180 * SECOND
_LATECOMERS = 180.0  # s after closing time, from when arrivals show that the hours are not being kept


class FlowModelEstimator:
    def __init__(self, space: Space, memory: StateDict) -> None:
        self._regions = regions = Regions(space)
        self._alternatives = Alternatives(regions)
        entrances = self._alternatives.entrances
        link_of = {key: link for link, key in enumerate(regions.keys)}
        links = np.array([link_of.get(key, NONE) for key in memory.get("capacities.ids", ())], np.intp)
        self._turns = Turns(regions, section(memory, "turns"), links)
        self._capacities = Capacities(regions)
        self._capacities.load_state(section(memory, "capacities"))
        self.origins = Origins(space.layout, regions)
        remembered = self.origins.match(section(memory, "origins")).astype(np.intp) if memory else links
        timezone = ZoneInfo(space.settings.timezone)
        self._inflow = Inflow(len(entrances), timezone, section(memory, "inflow"), remembered)
        is_outer = regions.kind == LinkKind.OUTER_DOOR
        doors, door_of = np.unique(np.array(regions.door, str)[is_outer], return_inverse=True)
        self._doors = tuple(doors.tolist())
        self._door_of = np.full(len(regions.door), NONE)  # [link]: index into `_doors`
        self._door_of[is_outer] = door_of
        self._calls = Calls(self._doors, section(memory, "calls"))
        self._stays = StayCalibration(regions)
        self._services = ServiceQueues(space, regions)
        # [region, then OUTSIDE]: s, when a measure or a long queue last kept people there.
        self._disturbed_at = np.full(regions.count + 1, -np.inf)
        self._visits = NO_VISITS
        self._passed = np.zeros(len(regions.door))  # [link]: people since the start
        self._looked_at = -NEVER

    def learn(self, people: People, situation: Situation, counts: Numbers, failed: Mask) -> None:
        """Called at each tick of the agent layer. `failed` marks the zones that a failed source saw."""
        now, since = people.time, self._looked_at
        if now - since < _INTERVAL:
            return
        self._looked_at = now
        regions, calls = self._regions, self._calls
        calls.follow(now / SECOND, situation.schedule)
        is_calling = self._by_link(calls.is_calling)
        look = Look(self._visits, people, counts, regions, self._is_idle())
        self._visits = look.visits
        passages = look.passages
        # What people do under a measure shows neither a door's capacity nor their own habits.
        is_restricted = self._is_restricted(situation, now, CATCHING_UP)
        is_free = ~is_restricted[passages.link]
        self._capacities.add(now / SECOND, passages.link[is_free], passages.was_slow[is_free])
        self._disturbed_at[regions.source[is_restricted]] = now / SECOND
        was_off = now - since > _LULL and len(passages.link) >= _SUDDEN_CROWD
        if not was_off:
            np.add.at(self._passed, passages.link, 1)
        if situation.mode is Mode.EVACUATION or was_off or now - since > _LONGEST_LULL:
            return
        if self._services.service_times:
            visiting = np.bincount(look.visits.all["region"], minlength=regions.count)
            there = regions.fitted(visiting.astype(float), counts)
            queued = self._services.add(
                now,
                (now - since) / SECOND,
                passages.link,
                look.visits.seen,
                self._passed,
                there,
                situation.measures,
            )
            self._disturbed_at[queued] = now / SECOND
        is_seen = self._is_seen(failed) & ~is_restricted
        self._learn_turns(passages, is_seen, counts, now, since)
        entrances = self._alternatives.entrances
        if is_calling.any():
            self._learn_calls(now, (now - since) / SECOND, passages)
        calls.count_exits(self._door_of[look.exits])
        if situation.mode is not Mode.CLOSED:
            is_usual = (is_seen & ~is_calling & ~self._is_closed(situation.doors))[entrances]
            while now - since > _LULL:
                until = min(since + _LULL_STEP, now - _LULL)
                self._inflow.add(until, (until - since) / SECOND, np.zeros(len(entrances)), is_usual)
                since = until
            counted = np.bincount(passages.link, minlength=len(regions.door))[entrances].astype(float)
            seconds = (now - since) / SECOND
            self._inflow.add(now, seconds, counted - self._diverted(now, situation) * seconds, is_usual)

    def door_totals(self, failed: Mask) -> dict[str, Numbers]:
        """By door, the people who have been seen to pass in and out; NaN while it is out of sight."""
        regions = self._regions
        passed = np.where(self._is_seen(failed), self._passed, np.nan)
        return {
            door: np.bincount(~regions.inward[links], passed[links], 2).astype(float)
            for door, links in regions.links_of.items()
        }

    def estimate(
        self, people: People, situation: Situation, counts: Numbers, duration: float, calendar: SiteCalendar
    ) -> FlowEstimate:
        """Freeze what is known for forecasts of up to `duration` s. `counts` [zone] is NaN where unknown."""
        regions, calls = self._regions, self._calls
        now = people.time / SECOND
        visits = Look(self._visits, people, counts, regions, self._is_idle()).visits.all
        visits["is_whole"] &= visits["since"] > self._disturbed_at[visits["region"]]
        is_evacuation = situation.mode is Mode.EVACUATION
        is_timetabled = calls.is_timetabled & (not is_evacuation)
        timetabled = np.flatnonzero(is_timetabled).tolist()
        destination_of = np.append(is_timetabled.cumsum() * is_timetabled, STREET)[self._door_of]
        expected = self.expected_arrivals(people.time, situation, duration, calendar)
        doors = regions.door_states(situation.doors)
        is_closed = self._is_closed(doors)
        is_queued = self._capacities.is_queued | is_closed | self._is_restricted(situation, people.time)
        measures = [one for one in situation.measures if one.end > people.time]
        for measure in measures:
            if measure.kind in (MeasureKind.OPEN, MeasureKind.ONE_WAY):
                is_closed[regions.links_of.get(measure.at, [])] = False
        by_door = np.bincount(
            self._door_of[self._alternatives.entrances] + 1, expected.arrived[:, -1] / expected.times[-1]
        )
        usual = dict(zip(self._doors, by_door[1:].tolist(), strict=False))
        capacity, capacity_error = self._capacities.estimate()
        return FlowEstimate(
            regions=regions,
            index=self._turns.index,
            alternatives=self._alternatives,
            ended=self._turns.ended.copy(),
            destination_of=destination_of,
            capacity=capacity,
            capacity_error=capacity_error,
            is_queued=is_queued,
            is_restricted=self._is_restricted(situation, people.time, CATCHING_UP) & (not is_evacuation),
            is_closed=is_closed,
            is_evacuation=is_evacuation,
            visits=visits,
            ages=(now - visits["since"]).clip(min=0) * self._stays.scale(visits, now)[visits["region"]],
            missed=np.array([calls.missed(door, visits["since"], now) for door in timetabled]),
            counts=counts,
            times=expected.times,
            arrived=expected.arrived,
            error=expected.error,
            dispersion=expected.dispersion,
            entries=expected.entries,
            controls=(
                *door_controls(doors),
                *measure_controls(
                    measures, people.time, self._services.service_times, is_evacuation=is_evacuation
                ),
                *queues_outside(situation, people.time, usual),
            ),
            queues=() if is_evacuation else self._services.modelled(self._passed, situation.measures),
        )

    def expected_arrivals(
        self, now: int, situation: Situation, duration: float, calendar: SiteCalendar | None = None
    ) -> ExpectedArrivals:
        """For at least `duration` s from `now` (µs). Nobody comes in an evacuation, or to a closed site."""
        times, arrived, error, dispersion = self._inflow.forecast(now, duration)
        if calendar and not calendar.is_blank:
            times, arrived, error = self._within_hours(now, calendar, times, arrived, error)
        admits = situation.mode not in (Mode.CLOSED, Mode.EVACUATION)
        entrances = self._alternatives.entrances
        return ExpectedArrivals(
            times=times,
            arrived=arrived * admits,
            error=error,
            dispersion=dispersion,
            entries=[
                (np.flatnonzero(self._door_of[entrances] == door), replace(flow, people=flow.people * admits))
                for door, flow in self._calls.flows(now / SECOND, duration, situation.schedule)
            ],
            is_timetabled=self._by_link(self._calls.is_timetabled)[entrances],
            usual_rate=float(self._inflow.usual(now).sum()),
        )

    def state_dict(self) -> StateDict:
        return sections(
            origins=self.origins.state_dict(),
            turns=self._turns.state_dict(),
            capacities=self._capacities.state_dict(),
            inflow=self._inflow.state_dict(),
            calls=self._calls.state_dict(),
        )

    def _diverted(self, now: int, situation: Situation) -> Numbers:
        """[entrance]: people a second who come in by it because their own is shut."""
        if not situation.doors:
            return np.zeros(len(self._alternatives.entrances))
        is_timetabled = self._by_link(self._calls.is_timetabled)[self._alternatives.entrances]
        ways = self.origins.ways_in(situation.doors, is_timetabled)
        shut = np.flatnonzero((ways != NONE) & (ways != np.arange(len(ways))))
        if not len(shut):
            return np.zeros(len(ways))
        return np.bincount(ways[shut], self._inflow.usual(now)[shut], len(ways)).astype(float)

    def _within_hours(
        self, now: int, calendar: SiteCalendar, times: Numbers, arrived: Numbers, error: Numbers
    ) -> tuple[Numbers, Numbers, Numbers]:
        """The demand with nobody coming while the site is closed, unless people are coming all the same."""
        fine = np.union1d(times, np.arange(-now % MINUTE / SECOND, times[-1], MINUTE / SECOND))
        middles = np.append(-_LATECOMERS, (fine[1:] + fine[:-1]) / 2)
        # Lately, and then in each span.
        is_open = np.asarray(calendar.open_zones(now + middles * SECOND).any(axis=0))
        if is_open[1:].all() or (not is_open[:2].any() and self._inflow.last_minute >= _SUDDEN_CROWD):
            return times, arrived, error
        coming = np.diff([np.interp(fine, times, row) for row in arrived]) * is_open[1:]
        return fine, np.pad(coming.cumsum(axis=1), ((0, 0), (1, 0))), np.interp(fine, times, error)

    def _learn_turns(self, passages: Passages, is_seen: Mask, counts: Numbers, now: int, since: int) -> None:
        whole = np.flatnonzero((passages.before != NONE) & is_seen[passages.link])
        link, stay = passages.link[whole], passages.stay[whole]
        region = self._regions.source[link]
        self._stays.add(min(now - since, _LULL) / SECOND, counts, region, stay)
        is_usual = now / SECOND - stay > self._disturbed_at[region] + _INTERVAL / SECOND
        if is_usual.any():
            if self._stays.has_rooms:
                stay = stay * self._stays.scale(self._visits.all, now / SECOND)[region]
            stay = stay - passages.delay[whole] * self._capacities.is_queued[link]
            self._turns.add(passages.before[whole][is_usual], link[is_usual], stay[is_usual])

    def _learn_calls(self, now: int, seconds: float, passages: Passages) -> None:
        door = self._door_of[passages.link]
        inward = self._regions.inward[passages.link]
        at = self._door_of[self._alternatives.entrances]
        usual = np.bincount(at + 1, self._inflow.usual(now) * seconds, len(self._doors) + 1).astype(float)[1:]
        self._calls.add(now / SECOND, door[inward], door[~inward], passages.stay[~inward], usual)

    def _is_seen(self, failed: Mask) -> Mask:
        """[link]: no source has failed on either side."""
        regions = self._regions
        is_blind = np.zeros(regions.count + 1, bool)
        if failed.any():
            is_blind[:-1] = failed @ regions.zones > 0
        is_seen: Mask = ~(is_blind[regions.source] | is_blind[regions.target])
        return is_seen

    def _by_link(self, by_door: Mask) -> Mask:
        marked: Mask = np.append(by_door, False)[self._door_of]
        return marked

    def _is_idle(self) -> Mask:
        """[link]: timetabled doors between their entries."""
        return self._by_link(self._calls.is_timetabled & ~self._calls.is_calling)

    def _is_restricted(self, situation: Situation, now: int, lately: int = 0) -> Mask:
        """[link]: held, metered or diverted from, now or in the last `lately` µs."""
        regions = self._regions
        restricted = np.zeros(len(regions.door), bool)
        for measure in situation.measures:
            if measure.start <= now < measure.end + lately:
                ways = ("in",) if measure.kind == MeasureKind.DIVERT else measure.restricted
                links = [
                    link for at in (measure.at, measure.to) if at for link in regions.links_of.get(at, [])
                ]
                restricted[links] |= np.where(regions.inward[links], "in" in ways, "out" in ways)
        return restricted

    def _is_closed(self, doors: Mapping[str, Passage]) -> Mask:
        regions = self._regions
        closed = np.zeros(len(regions.door), bool)
        for door, state in doors.items():
            links = regions.links_of.get(door, [])
            closed[links] = np.where(regions.inward[links], not state.lets_in, not state.lets_out)
        return closed
