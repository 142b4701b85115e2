"""Contain the failure of one part of a twin, so that the others and their alerts go on."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from types import TracebackType
from typing import TYPE_CHECKING, ParamSpec

from crowdtwin.ingest.errors import InputError

if TYPE_CHECKING:  # the command line imports this module before it needs numba
    from crowdtwin.twin.site.site import Site

log = logging.getLogger(__name__)

Arguments = ParamSpec("Arguments")


@dataclass(frozen=True)
class PartFailure:
    """A part of the twin that has raised an exception."""

    part: str
    cause: str  # of the latest failure
    times: int
    is_failing: bool  # False once it has worked again


class Bulkhead:
    """A context that records and suppresses an exception of its body. Use it again for each attempt.

    A traceback is logged when the kind of exception changes, and not at every retry.

    Args:
        part: what runs inside, as users read it, such as "forecast".
        site: the site's name, for the log.
        passing: exceptions that are no failure of the part, and are raised as usual.
    """

    def __init__(self, part: str, site: str = "", *, passing: tuple[type[Exception], ...] = ()) -> None:
        self.part = part
        self.failure: PartFailure | None = None
        self.streak = 0  # failures since it last worked
        self._label = f"{site}: {part}" if site else part
        self._passing = passing
        self._logged: type[Exception] | None = None

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> bool:
        if error is None:
            if self.streak:
                self.succeeded()
            return False
        if not isinstance(error, Exception) or isinstance(error, self._passing):
            return False
        self.failed(error)
        return True

    def guard(self, function: Callable[Arguments, None]) -> Callable[Arguments, None]:
        """The function, with each call inside this bulkhead."""

        def guarded(*given: Arguments.args, **named: Arguments.kwargs) -> None:
            with self:
                function(*given, **named)

        return guarded

    def failed(self, error: Exception) -> None:
        if type(error) is not self._logged:
            self._logged = type(error)
            trace = None if isinstance(error, InputError) else error  # its text says all
            log.error("%s failed, and will be tried again: %s", self._label, error, exc_info=trace)
        times = self.failure.times + 1 if self.failure else 1
        cause = f"{type(error).__name__}: {error}"
        self.failure = PartFailure(self.part, cause, times, is_failing=True)
        self.streak += 1

    def succeeded(self) -> None:
        if self.failure and self.streak:
            log.info("%s works again", self._label)
            self.failure = PartFailure(self.part, self.failure.cause, self.failure.times, is_failing=False)
        self.streak = 0
        self._logged = None

    def backoff(self, first: float, longest: float) -> float:
        """The wait before the next attempt, which doubles with each failure in a row."""
        return min(first * 2.0 ** min(self.streak - 1, 30), longest)


def plugin_failures(site: "Site") -> tuple[PartFailure, ...]:
    """Of the site's behaviours, and of any plug-in that it lists and that is not installed."""
    plugins = site.plugins
    failed = [(f"{name} behaviour", *failure) for name, failure in plugins.failures.copy().items()]
    failed += [(f"{name} plug-in", cause, 1) for name, cause in plugins.missing(site.settings.plugins)]
    return tuple(PartFailure(*failure, is_failing=True) for failure in failed)


def failures_of(*bulkheads: Bulkhead) -> tuple[PartFailure, ...]:
    return tuple(bulkhead.failure for bulkhead in bulkheads if bulkhead.failure)
