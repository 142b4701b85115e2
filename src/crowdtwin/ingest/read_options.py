"""What a user can say of a table or a trajectory file, where the file itself does not tell."""

import codecs
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo

from pydantic import ConfigDict, Field, TypeAdapter, ValidationError, with_config

from crowdtwin.ingest.columns import check_name
from crowdtwin.ingest.dates import DateOrder
from crowdtwin.ingest.errors import InputError, quoted, suggest

METRES = {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}  # in each unit
# The numbers below are chosen, not fitted.
MIN_FPS = 0.1  # frames a second
MAX_FPS = 1000.0  # frames a second

_KEYS = {"entered": "in", "left": "out"}  # where the key differs from the field
_ROLES = ("date", "time", "start", "end", "door", "zone", "source", "entered", "left", "count", "direction")
_TRACK_ROLES = ("id", "frame", "x", "y")


@with_config(ConfigDict(extra="forbid", coerce_numbers_to_str=True, allow_inf_nan=False))
@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """An entry of a site's `files`. Whatever is None is worked out from the file."""

    match: str = "*"  # the names of the files that it applies to, with `*` for any characters
    # The headings of the columns that hold each thing.
    date: str | None = None
    time: str | None = None
    start: str | None = None
    end: str | None = None
    door: str | None = None
    zone: str | None = None
    source: str | None = None
    entered: Annotated[str | None, Field(alias="in")] = None
    left: Annotated[str | None, Field(alias="out")] = None
    count: str | None = None
    direction: str | None = None
    id: str | None = None
    frame: str | None = None
    x: str | None = None
    y: str | None = None
    skip: tuple[str, ...] = ()  # headings of columns that are not to be read
    where: str | None = None  # HEADING=VALUE: only such rows are read
    name: str | None = None  # the door or zone that all rows count
    values: Literal["intervals", "totals", "levels"] | None = None
    stamp: Literal["start", "end"] | None = None  # which edge of its interval a row's time is
    dates: DateOrder | None = None
    timezone: str | None = None  # of times without an offset, if not the site's
    units: Literal["m", "cm", "mm", "ft", "in"] | None = None
    fps: Annotated[float, Field(ge=MIN_FPS, le=MAX_FPS)] | None = None
    encoding: str | None = None
    sheet: str | None = None

    def __post_init__(self) -> None:
        if self.where is not None and "=" not in self.where:
            raise ValueError(f"`where` is {quoted(self.where)}: give HEADING=VALUE")
        check_name(self.name or "")
        try:
            ZoneInfo(self.timezone or "UTC")
        except (KeyError, ValueError, OSError):
            raise ValueError(f"there is no timezone {quoted(self.timezone)}") from None
        try:
            b" ".decode(codecs.lookup(self.encoding or "ascii").name, "replace")
        except (LookupError, UnicodeError):
            raise ValueError(f"there is no encoding {quoted(self.encoding)}: give one like cp1252") from None

    @classmethod
    def parse(cls, settings: Sequence[str]) -> Self:
        """From the command line's `KEY=VALUE` texts. Raises InputError."""
        keys = [_KEYS.get(one.name, one.name) for one in fields(cls)]
        given: dict[str, Any] = {}
        for setting in settings:
            key, sign, value = setting.partition("=")
            if not sign or key not in keys:
                hint = suggest(key, keys[1:]) if sign else "give KEY=VALUE, such as values=totals"
                raise InputError(f"--read is {quoted(setting)}: {hint}")
            given[key] = (*given.get(key, ()), value) if key == "skip" else value
        try:
            return TypeAdapter(cls).validate_python(given)
        except ValidationError as error:
            fault = error.errors()[0]
            key = "".join(f" {part}" for part in fault["loc"][:1])
            raise InputError(f"--read{key}: {fault['msg'].removeprefix('Value error, ')}") from None

    @classmethod
    def for_file(cls, path: Path, entries: Sequence[Self]) -> Self:
        """The entries that match a file's name, merged. A later one wins."""
        options = cls()
        for entry in entries:
            if fnmatchcase(path.name.casefold(), entry.match.casefold()):
                options = replace(options, **{name: value for name, value in vars(entry).items() if value})
        return options

    @property
    def given(self) -> dict[str, Any]:
        """What is set, apart from `match`, by its key in the site file."""
        keys = {_KEYS.get(name, name): value for name, value in vars(self).items() if name != "match"}
        return {key: list(value) if key == "skip" else value for key, value in keys.items() if value}

    @property
    def headings(self) -> dict[str, str]:
        """The heading that is given for each role."""
        roles = {_KEYS.get(name, name) for name in (*_ROLES, *_TRACK_ROLES)}
        return {key: value for key, value in self.given.items() if key in roles}


@dataclass(frozen=True)
class KnownPlaces:
    """A site's doors and zones: the id of each, by every name that a file may use for it, case-folded."""

    doors: Mapping[str, str] = field(default_factory=dict)
    zones: Mapping[str, str] = field(default_factory=dict)


def option(key: str, *values: str) -> str:
    """How to give an option, for a message."""
    return " or ".join(f"`--read {key}={value}`" for value in values)
