"""Work the journal into the last checkpoint."""

import logging
from collections.abc import Sequence

from crowdtwin.base.records import packed, unpacked
from crowdtwin.ingest.observations import Observation
from crowdtwin.twin.engine.actions import apply_action, restrict_to_site
from crowdtwin.twin.estimation.zones.layer import ZoneLayer
from crowdtwin.twin.sensors.health import HealthMonitor
from crowdtwin.twin.sensors.stage import SensorStage
from crowdtwin.twin.service.store.journal import JournalEntry
from crowdtwin.twin.service.store.receipts import Receipts
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.situation import Action, HeadCount, Situation

log = logging.getLogger(__name__)


def recover(site: Site, memory: Memory, entries: Sequence[JournalEntry]) -> Memory:
    """The memory as a clean stop after the last entry would have left it, but for what tracks had taught.

    No detector runs, so nothing that is over raises an alert.
    """
    if not entries:
        return memory
    receipts = Receipts()
    receipts.load_state(memory)
    for entry in entries:
        if entry.ends_session:
            receipts.forget_session()
        if entry.receipt:
            receipts.add(entry.receipt)
    counted = _counted(site, memory, [inputs for entry in entries if (inputs := entry.inputs)])
    return Memory.of([memory, receipts.state_dict(), counted])


def _counted(site: Site, memory: Memory, messages: list[list[Observation | Action]]) -> Memory:
    if not messages:
        return Memory()
    stored = memory.section("situation").get("told")
    situation = Situation() if stored is None else restrict_to_site(site, unpacked(stored, Situation))
    health = HealthMonitor(site, memory.section("health"))
    layer = ZoneLayer(site, memory.section("zones"), health)
    now = messages[0][0].received
    stage = SensorStage(site, memory.section("sensors"), health)
    health.resume(now)
    layer.inform(now, situation)
    for message in messages:
        now = max(now, *(item.received for item in message))
        try:
            layer.catch_up(now - 1)
            for measurement in stage.take(item for item in message if isinstance(item, Observation)):
                layer.observe(measurement)
            for action in (item for item in message if isinstance(item, Action)):
                situation = _act(site, layer, situation, action, now)
        except Exception:  # it may be what ended the last run, and must not end every later one
            log.exception("Left out what could not be worked in again: %.300r", message)
    return Memory(
        {
            "zones": layer.state_dict(),
            "sensors": stage.state_dict(),
            "health": health.state_dict(now),
            "situation": {"told": packed(situation)},
        }
    )


def _act(site: Site, layer: ZoneLayer, situation: Situation, item: Action, now: int) -> Situation:
    """The site may have changed since, so what no longer fits it is passed over."""
    if isinstance(item, HeadCount):
        if item.zone in site.zone_ids:
            layer.head_count(now, item.zone, item.count)
    elif (changed := apply_action(situation, item, now)) is not situation:
        situation = restrict_to_site(site, changed)
        layer.inform(now, situation)
    return situation
