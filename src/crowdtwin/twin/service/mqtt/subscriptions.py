"""The topic filters that the broker may hold for the twin.

A persistent session keeps its subscriptions until they are ended, and MQTT has no way to list them. One
that is left over from an earlier site file would bring a second copy of each message that it matches.
"""

from collections.abc import Collection

from crowdtwin.base.records import packed, unpacked
from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.state.memory import Memory

_SECTION = "subscriptions"
_COMMIT_TIMEOUT = 5.0  # s; chosen, well within the connection's keep-alive


class SubscriptionLog:
    """A filter is stored before it is subscribed to, and dropped once the broker has confirmed its end."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._filters: set[str] = set()

    def load_state(self, memory: Memory) -> None:
        if stored := memory.section(_SECTION):
            self._filters = set(unpacked(stored["filters"], list[str]))

    def replace(self, wanted: Collection[str]) -> list[str]:
        """Store the filters that are about to be subscribed to. Returns the others, which must be ended."""
        if not self._filters.issuperset(wanted):
            self._filters.update(wanted)
            self._store.writer.await_commit(self._save(), _COMMIT_TIMEOUT)
        return sorted(self._filters.difference(wanted))

    def forget(self, ended: Collection[str]) -> None:
        self._filters.difference_update(ended)
        self._save()

    def _save(self) -> int:
        return self._store.journal.save_section(_SECTION, {"filters": packed(sorted(self._filters))})
