"""The `gtfs` list of a site file: timetables of public transport, and their live updates."""

import os
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.twin.site.settings.service import LinkSettings, check_url

# The numbers below are chosen, not fitted.
MAX_FEEDS = 20  # each has a thread
MAX_STOPS = 500  # of a feed

_FEED_ID = re.compile(r"[a-z0-9-]{1,32}")  # it is part of a variable's name
_HEADER = re.compile(r"[A-Za-z0-9_-]{1,64}")


@dataclass(frozen=True, kw_only=True)
class StopPlace:
    """Where the vehicles of a station, or of one of its platforms, call on the site."""

    stop: Annotated[str, Field(min_length=1)]  # a stop_id
    platform: str | None = None  # a platform_code within that station
    door: str | None = None
    zone: str | None = None

    def __post_init__(self) -> None:
        if bool(self.door) == bool(self.zone):
            raise ValueError("give each stop either a `door` or a `zone`")


@dataclass(frozen=True, kw_only=True)
class RealtimeSettings(LinkSettings):
    url: str | None = None  # left out when the address is itself a secret
    header: str | None = None  # that carries the token as it is; by default it is sent as a bearer token
    every: Annotated[float, Field(ge=0.1, le=3600)] = 30.0  # s
    stale_after: Annotated[float, Field(ge=1, le=86_400)] = 300.0  # s, from when a message is not used

    def __post_init__(self) -> None:
        if self.url is not None:
            check_url(self.url)
        if self.header is not None and not _HEADER.fullmatch(self.header):
            raise ValueError("give `header` as a bare name such as x-api-key, and the key in the environment")
        if self.stale_after <= self.every:
            raise ValueError(f"`stale_after` is {self.stale_after:g} s: give more than `every`")


@dataclass(frozen=True, kw_only=True)
class GtfsFeed:
    id: str
    timetable: Annotated[str, Field(min_length=1)]  # a zip file or a folder
    stops: Annotated[tuple[StopPlace, ...], Field(min_length=1, max_length=MAX_STOPS)]
    dwell: Annotated[float, Field(ge=0, le=3600)] = 30.0  # s at least that a vehicle stands
    realtime: RealtimeSettings | None = None

    def __post_init__(self) -> None:
        if not _FEED_ID.fullmatch(self.id):
            raise ValueError(f"a feed's id is {quoted(self.id)}: use up to 32 of a-z, 0-9 and hyphens")

    def variable(self, secret: str) -> str:
        """The name of the environment variable for this feed's URL or TOKEN."""
        return f"CROWDTWIN_GTFS_{self.id.upper().replace('-', '_')}_{secret}"


@dataclass(frozen=True, kw_only=True)
class GtfsKeys:
    """Top-level keys of the site file."""

    gtfs: Annotated[tuple[GtfsFeed, ...], Field(max_length=MAX_FEEDS)] = ()


def gtfs_faults(
    feeds: tuple[GtfsFeed, ...], folder: Path, zones: Collection[str], doors: Collection[str]
) -> Iterator[tuple[tuple[str | int, ...], str]]:
    """The keys and cause of each file or place that is missing, and of what is given twice."""
    for index, feed in enumerate(feeds):
        if any(other.id == feed.id for other in feeds[:index]):
            yield ("gtfs", index), f"gtfs lists {quoted(feed.id)} twice: merge or rename"
        if not os.path.exists(folder / feed.timetable):  # noqa: PTH110 (it takes any name without raising)
            cause = f"there is no file {quoted(feed.timetable)}: download the feed, and give its path"
            yield ("gtfs", index, "timetable"), cause
        seen = set()
        for row, place in enumerate(feed.stops):
            kind, name, known = ("zone", place.zone, zones) if place.zone else ("door", place.door, doors)
            keys = "gtfs", index, "stops", row
            if name not in known:
                yield (*keys, kind), f"the site has no {kind} {quoted(name)}: {suggest(name or '', known)}"
            if (place.stop, place.platform) in seen:
                yield keys, f"stop {quoted(place.stop)} is listed twice: give each platform one place"
            seen.add((place.stop, place.platform))
