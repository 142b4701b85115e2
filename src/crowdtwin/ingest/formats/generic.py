"""Any other JSON, or a bare value, by the paths that the site file gives."""

from collections.abc import Iterator
from typing import Any

import jmespath
import msgspec

from crowdtwin.ingest.sources.payload import MAX_RECORDS, JsonPaths, Name, Payload, Stamp, TooManyRecordsError
from crowdtwin.ingest.sources.readings import (
    FIRST,
    Crossings,
    Heartbeat,
    Level,
    Point,
    PositionUnit,
    Reading,
    Sightings,
    Stream,
)

POSITIONS = PositionUnit.METRES  # or whatever unit the source's ground points have

_PRESENCE = {"true": 1, "on": 1, "1": 1, "occupied": 1, "false": 0, "off": 0, "0": 0, "vacant": 0}


def read(payload: Payload) -> Iterator[Reading]:
    if (paths := payload.paths) is None:
        raise ValueError("the generic format needs `paths`")
    try:
        root = payload.json(object)
    except msgspec.DecodeError:
        root = payload.text()  # such as ON
    items = _search(paths.each, root) if paths.each else [root]
    if not isinstance(items, list):
        raise ValueError("the path `each` finds no list")
    if len(items) > MAX_RECORDS:
        raise TooManyRecordsError
    whole = _Item(payload, paths, root, None)
    frames: dict[tuple[int | None, str], dict[str, Point]] = {}
    for content in items:
        with payload.record():
            yield from _Item(payload, paths, content, whole).read(frames)
    if paths.id and not items:
        frames[whole.time(), whole.device()] = {}
    elif not items:
        yield Heartbeat(device=whole.device())
    for (time, device), people in frames.items():
        yield Sightings(time=time, device=device, ids=tuple(people), points=tuple(people.values()))


def _search(path: str, content: object) -> Any:
    try:
        return jmespath.search(path, content)
    except (ValueError, TypeError, ArithmeticError):
        # The library's own message quotes the value.
        raise ValueError(f"the path {path!r} does not suit the types in this message") from None


class _Item:
    def __init__(self, payload: Payload, paths: JsonPaths, content: object, whole: "_Item | None") -> None:
        self._payload = payload
        self._paths = paths
        self._content = content
        self._whole = whole
        self._found: dict[str, object] = {}

    def read(self, frames: dict[tuple[int | None, str], dict[str, Point]]) -> list[Reading]:
        """Its counts. Its position is added to `frames`."""
        paths = self._paths
        time = self.time()
        device = self.device()
        name = self._value(paths.name, Name, "a name") if paths.name else FIRST
        if name is None:
            raise ValueError("the path `name` finds nothing")
        readings = [*self._crossings(time, device, str(name)), *self._levels(time, device, str(name))]
        person = self._value(paths.id, Name, "an id")
        x = self._number(paths.x)
        y = self._number(paths.y)
        if person is not None and x is not None and y is not None:
            frames.setdefault((time, device), {})[str(person)] = x, y
        elif not readings:
            raise ValueError("the paths find no number in it")
        return readings

    def time(self) -> int | None:
        return self._payload.time_if_any(self._value(self._paths.time, Stamp, "a time", inherited=True))

    def device(self) -> str:
        name = self._value(self._paths.device, Name, "a name", inherited=True)
        return "" if name is None else str(name)

    def _crossings(self, time: int | None, device: str, line: str) -> Iterator[Reading]:
        paths = self._paths
        start = self._payload.time_if_any(self._value(paths.start, Stamp, "a time", inherited=True))
        sequence = self._value(paths.sequence, int, "a whole number", inherited=True)
        for stream, ways in (
            (Stream.TOTALS, (paths.total_in, paths.total_out)),
            (Stream.INTERVALS, (paths.entered, paths.left)),
        ):
            entered, left = numbers = [self._number(way) for way in ways]
            missing = [number is None for way, number in zip(ways, numbers, strict=True) if way]
            if all(missing):
                continue
            if any(missing) and stream is Stream.TOTALS:  # taken for zero, it would read as a reset
                raise ValueError("it has one total without the other: give each direction its own source")
            yield Crossings(
                time=time,
                device=device,
                line=line,
                entered=entered or 0,
                left=left or 0,
                stream=stream,
                start=start,
                sequence=sequence,
            )

    def _levels(self, time: int | None, device: str, zone: str) -> Iterator[Reading]:
        count = self._number(self._paths.count)
        presence = self._value(self._paths.presence, bool | int | str, "a yes or a no")
        if count is None and presence is not None:
            count = _PRESENCE.get(str(presence).lower())
            if count is None:
                raise ValueError(f"the path `presence` finds none of {', '.join(_PRESENCE)}")
        if count is not None:
            yield Level(time=time, device=device, zone=zone, count=count)

    def _number(self, path: str | None) -> float | None:
        number: float | None = self._value(path, float, "a number")
        return number

    def _value(self, path: str | None, shape: Any, wanted: str, *, inherited: bool = False) -> Any:
        """None if there is none. An `inherited` one that an item lacks is looked for in the whole message."""
        if path is None:
            return None
        found = self._find(path)
        if found is None and inherited and self._whole:
            found = self._whole._find(path)
        try:
            return None if found is None else msgspec.convert(found, shape, strict=False)
        except msgspec.ValidationError:
            raise ValueError(f"the path {path!r} finds something other than {wanted}") from None

    def _find(self, path: str) -> object:
        if path not in self._found:
            self._found[path] = _search(path, self._content)
        return self._found[path]
