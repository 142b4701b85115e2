"""What operators can do about alerts."""

from typing import Annotated

from pydantic import Field

from crowdtwin.detectors.findings import Kind
from crowdtwin.ingest.errors import InputError, quoted
from crowdtwin.twin.alerts.actions import Acknowledge, MarkFalse, Mute, RaiseTestAlert, UnmarkFalse
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.service.actions.order import Order, Stamp
from crowdtwin.twin.service.schema import Name
from crowdtwin.twin.site.site import Site

_MAX_TESTS = 100  # open at once

_Seq = Annotated[
    int | None,
    Field(ge=0, description="Of the event that was seen; by default the latest. Nothing worse is covered."),
]


class AcknowledgeOrder(Order):
    """Say that someone has seen an alert, which stops its repeats until it turns worse."""

    name = "acknowledge"

    alert: Name
    seq: _Seq = None

    def action(self, site: Site, snapshot: Snapshot, stamp: Stamp) -> Acknowledge:
        _check_event(self.alert, self.seq, snapshot)
        return Acknowledge(alert=self.alert, seq=self.seq, **stamp)


class MarkFalseOrder(Order):
    """Close an alert as a false one, until it turns worse."""

    name = "mark-false"

    alert: Name
    seq: _Seq = None

    def action(self, site: Site, snapshot: Snapshot, stamp: Stamp) -> MarkFalse:
        _check_event(self.alert, self.seq, snapshot)
        return MarkFalse(alert=self.alert, seq=self.seq, **stamp)


class UnmarkFalseOrder(Order):
    """Undo `mark-false`. The alert opens again if its incident still goes on."""

    name = "unmark-false"

    alert: Name

    def action(self, site: Site, snapshot: Snapshot, stamp: Stamp) -> UnmarkFalse:
        _check_event(self.alert, None, snapshot)
        return UnmarkFalse(alert=self.alert, **stamp)


class MuteOrder(Order):
    """Hold back the alerts of a zone, a kind, both or all. No mute hides a critical crush."""

    name = "mute"

    seconds: Annotated[float, Field(description="0 lifts the mute of the same zone and kind.")]
    zone: Name | None = None
    kind: Kind | None = None
    alert: Annotated[Name | None, Field(description="The alert that it answers, if any.")] = None
    seq: _Seq = None

    def action(self, site: Site, snapshot: Snapshot, stamp: Stamp) -> Mute:
        if self.alert is not None:
            _check_event(self.alert, self.seq, snapshot)
        elif self.seq is not None:
            raise InputError("`seq` needs the `alert` that it belongs to")
        return Mute(
            seconds=self.seconds, zone=self.zone, kind=self.kind, alert=self.alert, seq=self.seq, **stamp
        )


class TestAlertOrder(Order):
    """Send an alert that is labelled as a test through every output. It closes by itself."""

    name = "test-alert"

    zone: Name | None = None

    def action(self, site: Site, snapshot: Snapshot, stamp: Stamp) -> RaiseTestAlert:
        if sum(alert.test for alert in snapshot.alerts) >= _MAX_TESTS:
            raise InputError(f"{_MAX_TESTS} test alerts are open: wait until one closes")
        return RaiseTestAlert(zone=self.zone, **stamp)


def _check_event(alert: str, seq: int | None, snapshot: Snapshot) -> None:
    latest = next((event for event in (*snapshot.alerts, *snapshot.closed_alerts) if event.id == alert), None)
    if latest is None:
        raise InputError(f"no open or recently closed alert has the id {quoted(alert)}")
    if seq is not None and seq > latest.seq:
        raise InputError(f"alert {quoted(alert)} has no event {seq}: its latest is {latest.seq}")
