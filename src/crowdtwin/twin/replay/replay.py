"""Run recordings through the engine, on their own time."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from crowdtwin.detectors.findings import Kind
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import Observation, Rejection
from crowdtwin.ingest.recordings.journal import is_journal
from crowdtwin.ingest.tally import Cause, Tally
from crowdtwin.ingest.times import NEVER, SECOND, check_interval, microseconds
from crowdtwin.twin.counting.schedule import load_schedule
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.engine.rows import SkillRow
from crowdtwin.twin.engine.screening import screen
from crowdtwin.twin.replay.inputs import PAUSE_AFTER, Inputs
from crowdtwin.twin.replay.recorded import Intake, Recorded, Restart
from crowdtwin.twin.replay.reports import Reports, check_spared
from crowdtwin.twin.settings.forecast import check_horizons
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.situation import Action

_Step = Observation | Action | Rejection | Intake | Restart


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

    Recordings of `serve` bring their own memory.
    A report uses every observation up to and including its time, and none after. Raises InputError.
    """
    options = options or ReplayOptions()
    check_spared(out, files)
    inputs = Recorded(files, site) if any(map(is_journal, files)) else Inputs(files, site)
    if options.since > inputs.last:
        raise InputError(f"--from is after the last observation, which is at {inputs.time_form(inputs.last)}")
    steps = inputs if isinstance(inputs, Recorded) else _steps_of(inputs, site)
    every = options.every or inputs.round_interval(options.since)
    storeys = site.plan.storeys if site.plan else ()
    with Reports(out, inputs.time_form, storeys=storeys, paths=options.paths) as reports:
        run = _Run(Engine(site), reports, options, microseconds(every))
        for step in steps:
            run.take(step)
            if run.heard is not None:
                progress(inputs.share_before(run.heard))
        # A video may end before or after the length that it states.
        last = inputs.last if isinstance(inputs, Recorded) or run.heard is None else run.heard
        run.go_to(last)
        skill = tuple(run.engine.snapshot().skill.rows(inputs.time_form))
        reports.write_skill(skill)
    return ReplaySummary(
        rows=inputs.rows,
        seconds=(last - inputs.first) / SECOND,
        every=every,
        reports=run.reported,
        alerts=Counter(run.kinds.values()),
        rejected=run.tally.causes,
        skill=skill,
    )


def _steps_of(inputs: Inputs, site: Site) -> Iterable[_Step]:
    if not any(screen(site, observation).observations for observation in inputs):
        raise InputError(f"{screen(site, next(iter(inputs))).rejections[0]}. No row fits the site")
    schedule = load_schedule(site, inputs.first, inputs.last)
    told = [schedule.action()] if schedule.entries else []
    return chain(schedule.rejections, inputs.rejections, told, inputs)


class _Run:
    def __init__(self, engine: Engine, reports: Reports, options: ReplayOptions, every: int) -> None:
        self.engine, self._reports, self._options, self._every = engine, reports, options, every
        self.heard: int | None = None  # when the latest input came; all before it is done
        self.reported, self.tally = 0, Tally()
        self.kinds: dict[str, Kind] = {}  # by alert id

    def take(self, step: _Step) -> None:
        match step:
            case Rejection():
                self.tally.add([step])
            case Action():
                self.engine.submit(step)
            case Observation():
                self._submit(step.time - 1, [step])
            case Intake():
                self._submit(step.after, step.items)
            case Restart():
                if step.stopped is not None:
                    self.go_to(step.stopped)
                self.engine, self.heard = Engine(self.engine.site, step.memory), step.time + 1
                self._advance(step.time)

    def _submit(self, after: int, items: Sequence[Observation | Action]) -> None:
        if after + 1 != self.heard:
            self.go_to(after)
        self.heard = after + 1
        for item in items:
            if isinstance(item, Observation):
                self.tally.add(screen(self.engine.site, item).rejections)
            self.engine.submit(item)

    def go_to(self, end: int) -> None:
        """Make the reports from the latest observation up to and including `end`."""
        if self.heard is None:
            return
        first = -(-max(self.heard, self._options.since) // self._every) * self._every
        pause = self.heard + max(PAUSE_AFTER, self._every)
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
