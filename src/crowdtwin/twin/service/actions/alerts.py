"""What operators can do about alerts."""

from typing import Annotated

from pydantic import Field

from crowdtwin.detectors.findings import Kind
from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.twin.alerts.actions import Acknowledge, MarkFalse, Mute, RaiseTestAlert
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.actions.order import Order, Stamp
from crowdtwin.twin.service.wire import Name
from crowdtwin.twin.site.site import Site

_MOST_TESTS = 100  # open at once


class AcknowledgeOrder(Order):
    """Say that someone has seen an alert, which stops its repeats."""

    name = "acknowledge"

    alert: Name

    def action(self, site: Site, snapshot: Snapshot, stamp: Stamp) -> Acknowledge:
        return Acknowledge(alert=_known_alert(self.alert, snapshot), **stamp)


class MarkFalseOrder(Order):
    """Close an alert as a false one."""

    name = "mark-false"

    alert: Name

    def action(self, site: Site, snapshot: Snapshot, stamp: Stamp) -> MarkFalse:
        return MarkFalse(alert=_known_alert(self.alert, snapshot), **stamp)


class MuteOrder(Order):
    """Hold back the alerts of a zone, a kind, both or all. No mute hides a critical crush."""

    name = "mute"

    seconds: Annotated[float, Field(description="0 lifts the mute of the same zone and kind.")]
    zone: Name | None = None
    kind: Kind | None = None

    def action(self, site: Site, snapshot: Snapshot, stamp: Stamp) -> Mute:
        return Mute(seconds=self.seconds, zone=self.zone, kind=self.kind, **stamp)


class TestAlertOrder(Order):
    """Send an alert that is labelled as a test through every output. It closes by itself."""

    name = "test-alert"

    zone: Name | None = None

    def action(self, site: Site, snapshot: Snapshot, stamp: Stamp) -> RaiseTestAlert:
        if sum(alert.test for alert in snapshot.alerts) >= _MOST_TESTS:
            raise InputError(f"{_MOST_TESTS} test alerts are open: wait until one closes")
        return RaiseTestAlert(zone=self.zone, **stamp)


def _known_alert(alert: str, snapshot: Snapshot) -> str:
    if all(event.id != alert for event in (*snapshot.alerts, *snapshot.closed_alerts)):
        raise InputError(f"no open or recently closed alert has the id {quoted(alert)}")
    return alert
