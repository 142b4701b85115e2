"""Crash recovery: replay the journal through an engine, on top of the last checkpoint."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import Observation
from crowdtwin.twin.engine.actions import restrict_to_site
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.estimation.usage.log import CountLog
from crowdtwin.twin.service.store.journal import JournalEntry
from crowdtwin.twin.service.store.receipts import Receipts
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.situation import Action, Schedule, Situation

log = logging.getLogger(__name__)

_SECTIONS = ("zones", "sensors", "health", "situation")  # of the memory: all that journaled input changes


def recover(
    site: Site, memory: Memory, entries: Sequence[JournalEntry], keep_usage: Callable[[CountLog], None]
) -> Memory:
    """The memory as a clean stop after the last entry would have left it, but for what tracks had taught.

    The replay's alerts and detector state are discarded, so nothing that is over raises an alert.
    `keep_usage` is given what the entries counted.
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
    counted = _replay(site, memory, [inputs for entry in entries if (inputs := entry.inputs)], keep_usage)
    return Memory.of([memory, receipts.state_dict(), counted])


def _replay(
    site: Site,
    memory: Memory,
    messages: list[list[Observation | Action]],
    keep_usage: Callable[[CountLog], None],
) -> Memory:
    """The sections that the messages change, from an engine that starts with those sections alone."""
    if not messages:
        return Memory()
    engine = Engine(site, _journaled_sections(memory), keeps_usage=True)
    for message in messages:
        try:
            for item in message:
                with suppress(InputError):  # an action on a zone or door that the site no longer has
                    engine.submit(_fitted(site, item))
            engine.advance(max(engine.now, *(item.received for item in message)))
        except Exception:  # it may be what ended the last run, and must not end every later one
            log.exception("Left out what could not be worked in again: %.300r", message)
    keep_usage(engine.take_usage())
    return _journaled_sections(engine.memory())


def _journaled_sections(memory: Memory) -> Memory:
    return Memory({name: state for name, state in memory.sections.items() if name in _SECTIONS})


def _fitted(site: Site, item: Observation | Action) -> Observation | Action:
    """A schedule keeps the entries that still fit the site. Any other input is unchanged."""
    if isinstance(item, Schedule):
        return replace(item, entries=restrict_to_site(site, Situation(schedule=item.entries)).schedule)
    return item
