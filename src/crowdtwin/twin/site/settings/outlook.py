"""The sections of a site file for the public page and for building control."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from crowdtwin.ingest.errors import quoted, suggest

# All chosen.
MAX_PUBLIC_ZONES = 100
MIN_PUBLIC_CAPACITY = 20  # people; the levels of a smaller zone would lie too few people apart
MAX_WINDOWS = 6
_MAX_TITLE = 100  # characters
_UPDATE_INTERVALS = (60, 1800)  # s, the shortest and the longest
_WINDOWS = (60, 14_400)  # s, likewise


@dataclass(frozen=True, kw_only=True)
class PublicSettings:
    zones: tuple[str, ...]  # the only ones that it shows, in this order
    title: str | None = None  # by default the site's display name
    every: int = 300  # s between updates of the levels

    def __post_init__(self) -> None:
        if not 1 <= len(self.zones) <= MAX_PUBLIC_ZONES:
            raise ValueError(f"`zones` has {len(self.zones)}: name 1 to {MAX_PUBLIC_ZONES} zones to show")
        if self.title and len(self.title) > _MAX_TITLE:
            raise ValueError(f"`title` has {len(self.title)} characters: give up to {_MAX_TITLE}")
        _check_seconds("every", self.every, _UPDATE_INTERVALS)


@dataclass(frozen=True, kw_only=True)
class BuildingControlSettings:
    within: tuple[float, ...] = (1800.0,)  # s: the windows of "occupied within"
    zones: tuple[str, ...] | None = None  # None is all of them

    def __post_init__(self) -> None:
        if not 1 <= len(self.within) <= MAX_WINDOWS:
            raise ValueError(f"`within` has {len(self.within)} times: give 1 to {MAX_WINDOWS}")
        for window in self.within:
            _check_seconds("within", window, _WINDOWS)

    @property
    def windows(self) -> tuple[float, ...]:
        return tuple(sorted(set(self.within)))

    def covers(self, zone: str) -> bool:
        return self.zones is None or zone in self.zones


def outlook_faults(
    public: PublicSettings | None, control: BuildingControlSettings, capacities: Mapping[str, float | None]
) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """The keys and cause of each zone that is missing, repeated or unfit. `capacities` has every zone."""
    for key, zones in (("public", public.zones if public else ()), ("building_control", control.zones or ())):
        seen = set()
        for index, zone in enumerate(zones):
            keys = key, "zones", index
            if zone not in capacities:
                yield keys, f"the site has no zone {quoted(zone)}: {suggest(zone, capacities)}"
            elif zone in seen:
                yield keys, f"zone {quoted(zone)} is listed twice: remove one"
            elif key == "public" and (cause := _privacy_fault(capacities[zone])):
                yield keys, f"zone {quoted(zone)} {cause}"
            seen.add(zone)


def _privacy_fault(capacity: float | None) -> str | None:
    if capacity is None:
        return "has no `capacity`, of which the public levels are shares: give it one"
    if capacity < MIN_PUBLIC_CAPACITY:
        return (
            f"holds {capacity:g} people, and under {MIN_PUBLIC_CAPACITY} one person could show: "
            "put several rooms `within` one zone, and name that"
        )
    return None


def _check_seconds(key: str, seconds: float, limits: tuple[int, int]) -> None:
    if not limits[0] <= seconds <= limits[1]:
        raise ValueError(
            f"`{key}` is in seconds, and {seconds:g} is out of range: give {limits[0]} to {limits[1]}"
        )
