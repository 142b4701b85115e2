"""Learn from past counts, without taking them for the present."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import TrackFrame
from crowdtwin.ingest.tally import Cause, Tally
from crowdtwin.ingest.times import SECOND, TimeForm
from crowdtwin.twin.counting.bias import CounterBias
from crowdtwin.twin.counting.layer import ZoneLayer
from crowdtwin.twin.counting.schedule import load_schedule
from crowdtwin.twin.engine.telling import told
from crowdtwin.twin.replay.inputs import Inputs
from crowdtwin.twin.sensors.health import HealthMonitor
from crowdtwin.twin.sensors.stage import SensorStage
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.situation import Situation


@dataclass(frozen=True, kw_only=True)
class Lesson:
    memory: Memory
    rows: int
    seconds: float  # from the first count to the last
    biases: dict[str, CounterBias]
    rejected: tuple[Cause, ...]


def learn_counts(
    site: Site,
    files: Sequence[Path],
    memory: Memory,
    now: int,
    progress: Callable[[float], None] = lambda share: None,
) -> Lesson:
    """The memory with what the files teach. Hours that it already has are left as they are."""
    inputs = Inputs(files, site)
    if inputs.last > now:
        raise InputError(f"the counts run to {TimeForm(site.timezone)(inputs.last)}, which is in the future")
    health = HealthMonitor(site, {})
    stage = SensorStage(site, {}, health)
    stage.listeners.append(lambda _, outcome: tally.add(outcome.rejections))
    schedule, past, taught = (
        load_schedule(site, inputs.first, inputs.last),
        ZoneLayer(site, {}, health),
        False,
    )
    tally = Tally((*inputs.rejections, *schedule.rejections))
    past.inform(inputs.first, told(Situation(), schedule.action(), inputs.first))
    for observation in inputs:
        if isinstance(observation, TrackFrame):
            raise InputError(f"{observation.source} holds tracks: give door counts or zone levels")
        while past.next_due < observation.time:
            past.tick(past.next_due)
        for counts in stage.take([observation]):
            past.observe(counts)
            taught = True
        progress(inputs.share_before(observation.time))
    if not taught:
        raise InputError(f"{tally.causes[0].first}. No row fits the site")
    past.tick(inputs.last)
    layer = ZoneLayer(site, memory.section("zones"), HealthMonitor(site, {}))
    layer.adopt(past)
    return Lesson(
        memory=Memory({**memory.sections, "zones": layer.state_dict()}),
        rows=inputs.rows,
        seconds=(inputs.last - inputs.first) / SECOND,
        biases=past.biases(),
        rejected=tally.causes,
    )
