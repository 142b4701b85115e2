"""Give zones and doors new names throughout a site's state, while no twin runs."""

import sqlite3
from collections.abc import Collection, Iterator
from pathlib import Path

import msgspec

from crowdtwin.twin.service.store.store import Store
from crowdtwin.twin.service.store.writer import Write
from crowdtwin.twin.service.workers import Workers
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.renaming import Renaming


def rename_in_state(state: Path, site: Site, renaming: Renaming, zone_ids: Collection[str]) -> None:
    """Rename in the memory and the histories, in one transaction. Raises StateError.

    The events that were sent, and the text of their messages, stay as they were.

    Args:
        state: the state folder.
        site: the site whose twin wrote the journal, if any is left.
        renaming: the new names.
        zone_ids: the zones that the stored memory has.
    """
    store = Store(state, site)
    with store.opened(Workers(site.name)) as memory:
        with store.database.reading() as connection:
            writes = list(_in_histories(connection, renaming))
        store.save(renaming.in_memory(memory, zone_ids), *writes)


def _in_histories(connection: sqlite3.Connection, renaming: Renaming) -> Iterator[Write]:
    def renamed(key: str, text: bytes) -> bytes:
        return msgspec.json.encode(renaming.in_json(key, msgspec.json.decode(text)))

    for number, zones in connection.execute("SELECT number, zones FROM zone_lists"):
        yield Write("UPDATE zone_lists SET zones = ? WHERE number = ?", (renamed("zones", zones), number))
    for number, ids in connection.execute("SELECT number, ids FROM usage_columns"):
        yield Write("UPDATE usage_columns SET ids = ? WHERE number = ?", (renamed("", ids), number))
    for row, zone in connection.execute("SELECT rowid, zone FROM calendar"):
        yield Write("UPDATE OR REPLACE calendar SET zone = ? WHERE rowid = ?", (renaming.zone(zone), row))
    update = "UPDATE incidents SET zone = ?, words = words || ' ' || ?, event = ? WHERE id = ?"
    for old, new in renaming.zones.items():
        for incident, event in connection.execute("SELECT id, event FROM incidents WHERE zone = ?", (old,)):
            yield Write(update, (new, new.casefold(), renamed("", event), incident))
