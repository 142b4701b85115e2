"""Feed an engine from files, on their own time. Reports, the dashboard and sweeps all replay this way."""

from collections.abc import Callable, Iterable, Sequence
from functools import partial
from itertools import chain
from pathlib import Path

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.memory_tables import TableSource, paths_among
from crowdtwin.ingest.observations import Observation, Rejection, RejectionCounter, RejectionGroup
from crowdtwin.ingest.recordings.journal import is_journal
from crowdtwin.ingest.times import NEVER
from crowdtwin.twin.alerts.events import AlertEvent
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.engine.schedule_file import load_schedule
from crowdtwin.twin.sensors.ledger import MessageOutcome, RowBalance
from crowdtwin.twin.sensors.validation import Validator
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.situation import Action
from crowdtwin.twin.studies.reading import footfall_remarks, with_footfall
from crowdtwin.twin.studies.replay.inputs import PAUSE_AFTER, InputFiles
from crowdtwin.twin.studies.replay.recorded import InputBatch, Restart, ServiceRecordings

Progress = Callable[[float], None]  # takes the share that is done

_Step = Observation | Action | Rejection | MessageOutcome | InputBatch | Restart


class ReplayListener:
    """Callbacks of a replay. By default they do nothing."""

    def stops(self, latest_input: int, end: int) -> Iterable[int]:
        """The times at which to call `on_stop`, from the latest input up to and including `end`."""
        return ()

    def on_stop(self, engine: Engine) -> None:
        """The engine has taken every observation up to and including its time, and none after."""

    def on_alerts(self, engine: Engine, events: Sequence[AlertEvent]) -> None:
        """Called with the alert events of each advance that has any."""

    def on_end(self, engine: Engine) -> None:
        """The engine has had its last input: the replay ends, or a recording's service restarted."""


def multiples(every: int, latest_input: int, end: int, *, since: int = -NEVER) -> range:
    """Stops at each multiple of `every`, with a pause when no input has come for long."""
    first = -(-max(latest_input, since) // every) * every
    return range(first, min(end, latest_input + max(PAUSE_AFTER, every)) + 1, every)


class ReplayRunner:
    """Drives an engine from files, once. Raises InputError for files that are unreadable or do not fit."""

    def __init__(
        self,
        site: Site,
        files: Sequence[TableSource],
        *,
        learns_routes: bool = True,
        keeps_usage: bool = False,
    ) -> None:
        self.inputs = (
            ServiceRecordings(files, site)
            if any(map(is_journal, paths_among(files)))
            else InputFiles(files, site)
        )
        self.rejected = RejectionCounter()
        if isinstance(self.inputs, InputFiles) and self.inputs.footfall:
            site = with_footfall(site, self.inputs.footfall)
            self.rejected.add(footfall_remarks(self.inputs.footfall))
        self._new_engine = partial(Engine, site, learns_routes=learns_routes, keeps_usage=keeps_usage)
        self._steps = (
            self.inputs if isinstance(self.inputs, ServiceRecordings) else _steps_of(self.inputs, site)
        )
        self._earlier: dict[str, RowBalance] = {}  # by source, up to the last restart
        self._listener = ReplayListener()
        self.engine = self._started(self._new_engine())
        self._latest_input: int | None = None  # when the latest input came; all before it is done

    def check_reaches(self, time: int, option: str) -> None:
        if time > self.inputs.last:
            last = self.inputs.time_form(self.inputs.last)
            raise InputError(f"{option} is after the last observation, which is at {last}")

    def play(
        self, listener: ReplayListener, progress: Progress = lambda share: None, until: int = NEVER
    ) -> int:
        """Returns the time at which it ended."""
        self._listener = listener
        for step in self._steps:
            if _time_of(step) > until:
                self._go_to(until)
                return until
            self._take(step)
            if self._latest_input is not None:
                progress(self.inputs.share_before(self._latest_input))
        # A video may end before or after the length that it states.
        last = (
            self.inputs.last
            if isinstance(self.inputs, ServiceRecordings) or self._latest_input is None
            else self._latest_input
        )
        self._go_to(last := min(last, until))
        listener.on_end(self.engine)
        return last

    def balances(self) -> dict[str, RowBalance]:
        """What has become of each source's rows so far."""
        balances = dict(self._earlier)
        for source in self.engine.sensors.ledger.sources({}):
            balances[source.id] = balances.get(source.id, RowBalance()) + source
        return balances

    def _started(self, engine: Engine) -> Engine:
        engine.sensors.listeners.append(lambda _, outcome: self.rejected.add(outcome.rejections))
        return engine

    def _take(self, step: _Step) -> None:
        match step:
            case Rejection():
                self.rejected.add([step])
            case Action() | MessageOutcome():
                self.engine.submit(step)
            case Observation():
                self._submit(step.time - 1, [step])
            case InputBatch():
                self._submit(step.after, step.items)
            case Restart():
                if step.stopped is not None:
                    self._go_to(step.stopped)
                if self._latest_input is not None:
                    self._listener.on_end(self.engine)
                self._earlier = self.balances()
                self.engine = self._started(self._new_engine(step.memory))
                self._latest_input = step.time + 1
                self._advance(step.time)

    def _submit(self, after: int, items: Sequence[Observation | Action]) -> None:
        if after + 1 != self._latest_input:
            self._go_to(after)
        self._latest_input = after + 1
        for item in items:
            self.engine.submit(item)

    def _go_to(self, end: int) -> None:
        if self._latest_input is None:
            return
        for now in self._listener.stops(self._latest_input, end):
            self._advance(now)
            self._listener.on_stop(self.engine)
        self._advance(end)

    def _advance(self, now: int) -> None:
        if events := self.engine.advance(now):
            self._listener.on_alerts(self.engine, events)


def engine_at(
    site: Site, files: Sequence[Path], time: int | None = None, progress: Progress = lambda share: None
) -> tuple[Engine, tuple[RejectionGroup, ...]]:
    """The twin as it stands at a time of a recording, by default its end, and what was left out."""
    run = ReplayRunner(site, files)
    if time is not None:
        run.check_reaches(time, "the time")
        if time < run.inputs.first:
            first = run.inputs.time_form(run.inputs.first)
            raise InputError(f"the time is before the first observation, which is at {first}")
    run.play(ReplayListener(), progress, NEVER if time is None else time)
    return run.engine, run.rejected.causes


def _steps_of(inputs: InputFiles, site: Site) -> Iterable[_Step]:
    validator = Validator(site)
    rejections: list[Rejection] = []
    if not any(validator.valid_part(observation, rejections) for observation in inputs):
        raise InputError(f"{rejections[0]}. No row fits the site")
    schedule = load_schedule(site, inputs.first, inputs.last)
    told = [schedule.action()] if schedule.entries else []
    return chain(schedule.rejections, inputs.rejections, inputs.left_out, told, inputs)


def _time_of(step: _Step) -> int:
    if isinstance(step, Observation | Restart):
        return step.time
    return step.after + 1 if isinstance(step, InputBatch) else -NEVER
