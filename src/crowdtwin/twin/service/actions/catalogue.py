"""Every action. A new entry here gets a path and a topic."""

from crowdtwin.twin.service.actions.order import Order
from crowdtwin.twin.service.actions.situation import DoorOrder, HeadCountOrder, ModeOrder, ScheduleOrder

_KINDS: tuple[type[Order], ...] = (ModeOrder, DoorOrder, HeadCountOrder, ScheduleOrder)

ORDERS = {kind.name: kind for kind in _KINDS}
