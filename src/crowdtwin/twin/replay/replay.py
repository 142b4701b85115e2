"""Run recordings through the engine, on their own time."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from crowdtwin.detectors.findings import Kind
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import Observation
from crowdtwin.ingest.tally import Cause, Tally
from crowdtwin.ingest.times import NEVER, SECOND, check_interval, microseconds
from crowdtwin.twin.counting.schedule import load_schedule
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.engine.rows import SkillRow
from crowdtwin.twin.engine.screening import screen
from crowdtwin.twin.replay.inputs import PAUSE_AFTER, Inputs
from crowdtwin.twin.replay.reports import Reports, check_spared
from crowdtwin.twin.settings.forecast import check_horizons
from crowdtwin.twin.site.site import Site


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    every: float | None = None  # s between reports; by default it suits the length of the input
    horizons: tuple[float, ...] | None = None  # s; by default the site's
    forecast: bool = True
    since: int = -NEVER  # before this the twin learns, but nothing is written
    paths: bool = False
    threads: int = 1

    def __post_init__(self) -> None:
        if self.every is not None:
            check_interval(self.every)
        if self.paths and not self.forecast:
            raise InputError("paths are forecasts: leave out --paths or --no-forecast")
        try:
            check_horizons(self.horizons or ())
        except ValueError as error:
            raise InputError(str(error)) from error


@dataclass(frozen=True, kw_only=True)
class ReplaySummary:
    rows: int  # that could be read
    seconds: float  # from the first observation to the last
    every: float  # s
    reports: int
    alerts: Mapping[Kind, int]  # those written, by the kind that they ended as
    rejected: tuple[Cause, ...]
    skill: tuple[SkillRow, ...]  # of the forecasts whose time came


def replay_recordings(
    site: Site,
    files: Sequence[Path],
    out: Path,
    options: ReplayOptions | None = None,
    progress: Callable[[float], None] = lambda share: None,
) -> ReplaySummary:
    """Run files through a twin that has learned nothing, and write its reports into `out`.

    A report uses every observation up to and including its time, and none after. Raises InputError.
    """
    options = options or ReplayOptions()
    check_spared(out, files)
    inputs = Inputs(files, site)
    if options.since > inputs.last:
        raise InputError(f"--from is after the last observation, which is at {inputs.time_form(inputs.last)}")
    if not any(screen(site, observation).observations for observation in inputs):
        raise InputError(f"{screen(site, next(iter(inputs))).rejections[0]}. No row fits the site")
    every = options.every or inputs.round_interval(options.since)
    schedule = load_schedule(site, inputs.first, inputs.last)
    tally = Tally([*schedule.rejections, *inputs.rejections])
    storeys = site.plan.storeys if site.plan else ()
    with Reports(out, inputs.time_form, storeys=storeys, paths=options.paths) as reports:
        run = _Run(Engine(site), reports, options, microseconds(every))
        if schedule.entries:
            run.engine.submit(schedule.action())
        for observation in inputs:
            tally.add(screen(site, observation).rejections)
            run.take(observation)
            progress(inputs.share_before(observation.time))
        last = observation.time  # a video may end before or after the length that it states
        run.go_to(last)
        skill = tuple(run.engine.snapshot().skill.rows(inputs.time_form))
        reports.write_skill(skill)
    return ReplaySummary(
        rows=inputs.rows,
        seconds=(last - inputs.first) / SECOND,
        every=every,
        reports=run.reported,
        alerts=Counter(run.kinds.values()),
        rejected=tally.causes,
        skill=skill,
    )


class _Run:
    def __init__(self, engine: Engine, reports: Reports, options: ReplayOptions, every: int) -> None:
        self.engine, self._reports, self._options, self._every = engine, reports, options, every
        self._heard: int | None = None  # when the latest observation came; all before it is done
        self.reported = 0
        self.kinds: dict[str, Kind] = {}  # by alert id

    def take(self, observation: Observation) -> None:
        if observation.time != self._heard:
            self.go_to(observation.time - 1)
        self.engine.submit(observation)
        self._heard = observation.time

    def go_to(self, end: int) -> None:
        """Make the reports from the latest observation up to and including `end`."""
        if self._heard is None:
            return
        first = -(-max(self._heard, self._options.since) // self._every) * self._every
        pause = self._heard + max(PAUSE_AFTER, self._every)
        for now in range(first, min(end, pause) + 1, self._every):
            self._advance(now)
            self._report(now)
        self._advance(end)

    def _advance(self, now: int) -> None:
        for event in self.engine.advance(now):
            if event.time >= self._options.since:
                self._reports.write_alert(event)
                self.kinds[event.id] = event.kind

    def _report(self, now: int) -> None:
        options = self._options
        self._reports.write_snapshot(self.engine.snapshot())
        self.reported += 1
        if options.forecast:
            forecast = self.engine.forecast_job(options.horizons, paths=options.paths).run(options.threads)
            self._reports.write_forecast(forecast)
            self.engine.submit(forecast)
