"""Every action. A new entry here gets a path and a topic."""

from crowdtwin.twin.service.actions import alerts, situation
from crowdtwin.twin.service.actions.order import Order

_KINDS: tuple[type[Order], ...] = (
    situation.ModeOrder,
    situation.DoorOrder,
    situation.HeadCountOrder,
    situation.ScheduleOrder,
    alerts.AcknowledgeOrder,
    alerts.MarkFalseOrder,
    alerts.UnmarkFalseOrder,
    alerts.MuteOrder,
    alerts.TestAlertOrder,
)

ORDERS = {kind.name: kind for kind in _KINDS}
