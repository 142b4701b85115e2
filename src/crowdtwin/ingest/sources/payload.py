"""One message from a device, and paths into it. No error quotes a value, which may be a name or a face."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import UTC, tzinfo
from typing import Annotated, Any, TypeVar
from xml.etree.ElementTree import Element, ParseError

import msgspec
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import fromstring
from pydantic import Field

from crowdtwin.ingest.times import parse_time

# The numbers below are chosen, not fitted.
_MAX_PATH_LENGTH = 500  # characters

MAX_JSON_BYTES = 4 * 2**20  # bytes
MAX_XML_BYTES = 2**18
MAX_RECORDS = 10_000  # frames, intervals or lines in one message
_MILLISECONDS_FROM = 1e11  # as seconds this is the year 5138, and as milliseconds 1973
_MAX_TIME = 64  # characters
_SHORT_OFFSET = re.compile(r"(?<=:\d\d)(\.\d+)?([-+])(\d:\d\d)$")  # such as -5:00, which ISO 8601 forbids
_LIST_OF_OBJECTS = re.compile(rb"\[\s*[{\[\"]")
Shape = TypeVar("Shape")
Stamp = float | str
Name = int | str
Records = list[msgspec.Raw]


@dataclass(frozen=True, kw_only=True)
class JsonPaths:
    """Where the generic format finds its values, as JMESPath expressions. `@` is the whole message."""

    each: str | None = None  # a list; the other paths are then read in each of its items
    name: str | None = None  # of the line or zone
    device: str | None = None
    time: str | None = None
    start: str | None = None
    sequence: str | None = None
    entered: Annotated[str | None, Field(alias="in")] = None
    left: Annotated[str | None, Field(alias="out")] = None
    total_in: str | None = None
    total_out: str | None = None
    count: str | None = None
    presence: str | None = None
    id: str | None = None
    x: str | None = None
    y: str | None = None

    def __post_init__(self) -> None:
        import jmespath

        for key, path in vars(self).items():
            try:
                if path is not None:
                    jmespath.compile(path if len(path) <= _MAX_PATH_LENGTH else "")
            except (ValueError, RecursionError):
                key = {"entered": "in", "left": "out"}.get(key, key)
                raise ValueError(
                    f"`{key}` is no JMESPath: write it like data.counts[0].value, "
                    "with double quotes round a key that holds - or @"
                ) from None
        if any(positions := (self.id, self.x, self.y)) and not all(positions):
            raise ValueError("give all of `id`, `x` and `y`")
        if not any(
            (self.entered, self.left, self.total_in, self.total_out, self.count, self.presence, self.id)
        ):
            raise ValueError("give `in` and `out`, `total_in` and `total_out`, `count`, `presence`, or `id`")


class TooManyRecordsError(ValueError):
    def __init__(self) -> None:
        super().__init__(f"it has more than {MAX_RECORDS:,} records: send it in parts")


@dataclass
class Payload:
    body: bytes
    topic: str = ""  # empty for an HTTP push
    timezone: tzinfo = UTC  # of times without an offset
    paths: JsonPaths | None = None  # for the generic format
    faults: list[str] = field(default_factory=list)  # of records that were left out
    _records: int = 0

    def json(self, shape: type[Shape]) -> Shape:
        """Numbers may be written as text."""
        return msgspec.json.decode(self.text(), type=shape, strict=False)

    def text(self) -> str:
        if len(self.body) > MAX_JSON_BYTES:
            raise ValueError(f"it is larger than {MAX_JSON_BYTES // 2**20} MiB: send it in parts")
        return self.body.decode("utf-8-sig", "replace").strip()

    def each(self, records: Iterable[msgspec.Raw], shape: type[Shape]) -> Iterator[Shape]:
        """The records that have a shape. A bad one costs only itself."""
        for record in records:
            self._records += 1
            if self._records > MAX_RECORDS:
                raise TooManyRecordsError
            with self.record():
                yield msgspec.json.decode(record, type=shape, strict=False)

    @contextmanager
    def record(self) -> Iterator[None]:
        """Read one record inside this. If it is bad, its cause is noted and the others are still read."""
        try:
            yield
        except msgspec.ValidationError as error:
            self.faults.append(f"a record does not fit the format: {error}")
        except ValueError as error:
            self.faults.append(str(error))
        if len(self.faults) > MAX_RECORDS:
            raise TooManyRecordsError

    def xml(self, shape: type[Shape], *, lists: Collection[str] = ()) -> Shape:
        """Read by local names, with attributes as `@name`. Elements named in `lists` may repeat."""
        if len(self.body) > MAX_XML_BYTES:
            raise ValueError(f"its XML is larger than {MAX_XML_BYTES // 2**10} KiB")
        try:
            root = fromstring(self.text(), forbid_dtd=True)
        except DefusedXmlException:
            raise ValueError("its XML declares a document type or entities, which are refused") from None
        except ParseError as error:
            raise ValueError(f"it is not XML, from line {error.position[0]}") from None
        return msgspec.convert(_plain(root, lists), shape, strict=False)

    def time(self, stamp: Stamp, timezone: tzinfo | None = None) -> int:
        """Read seconds or milliseconds since 1970, or a date."""
        if isinstance(stamp, str) and not (stamp.isascii() and stamp.isdecimal()):
            text = _SHORT_OFFSET.sub(r"\1\g<2>0\3", stamp.strip()[:_MAX_TIME])
        else:
            text = str(float(stamp) / 1000 if float(stamp) >= _MILLISECONDS_FROM else stamp)
        try:
            return parse_time(text, timezone or self.timezone)
        except (ValueError, OverflowError):
            raise ValueError(
                "a time in it is neither ISO 8601 nor seconds or milliseconds since 1970"
            ) from None

    def time_if_any(self, stamp: Stamp | None, timezone: tzinfo | None = None) -> int | None:
        return None if stamp is None else self.time(stamp, timezone)


def one_or_many(raw: msgspec.Raw) -> Records:
    """The records under a key that holds a list of them, a single one, or nothing."""
    if bytes(raw) in (b"", b"null"):
        return []
    return msgspec.json.decode(raw, type=Records) if bytes(raw).startswith(b"[") else [raw]


def check_empty_frame(frame: msgspec.Raw | bytes, *known: str) -> None:
    """Raise ValueError if a frame that seems empty lists objects under a key other than the `known` ones.

    Some formats leave out an empty list, so that another layout would otherwise read as nobody.
    """
    parts = msgspec.json.decode(frame, type=dict[str, msgspec.Raw])
    if any(_LIST_OF_OBJECTS.match(bytes(part)) for key, part in parts.items() if key not in known):
        raise ValueError("a frame lists its objects under a key that the format does not have")


def _plain(element: Element, lists: Collection[str]) -> Any:
    text = (element.text or "").strip()
    content: dict[str, Any] = {f"@{name}": value for name, value in element.attrib.items()}
    for child in element:
        name = child.tag.rpartition("}")[2]
        if name in lists:
            content.setdefault(name, []).append(_plain(child, lists))
        elif value := _plain(child, lists):  # an empty element says nothing
            content[name] = value
    return (content | {"#text": text} if content else text) if text else content
