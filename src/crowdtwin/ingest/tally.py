"""Count rejections by cause, in little memory however many there are."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from crowdtwin.ingest.observations import Rejection

_VALUE = re.compile(r"^(\w+) is .*?: |'.*?'|\d+")


@dataclass(frozen=True)
class Cause:
    """Rejections that differ only in their place and in the value at fault."""

    first: Rejection
    rows: int = 0


class Tally:
    def __init__(self, rejections: Iterable[Rejection] = ()) -> None:
        self._causes: dict[tuple[str, str], Cause] = {}
        self.add(rejections)

    def add(self, rejections: Iterable[Rejection]) -> None:
        for rejection in rejections:
            key = rejection.source, _VALUE.sub(r"\1", rejection.cause)
            known = self._causes.get(key) or Cause(rejection)
            self._causes[key] = replace(known, rows=known.rows + rejection.rows)

    @property
    def causes(self) -> tuple[Cause, ...]:
        """The commonest first."""
        return tuple(sorted(self._causes.values(), key=lambda cause: -cause.rows))
