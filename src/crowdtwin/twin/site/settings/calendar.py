"""Opening hours and dated periods, as a site file gives them."""

import re
from dataclasses import dataclass
from datetime import date
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, Field

from crowdtwin.ingest.columns import check_name
from crowdtwin.ingest.errors import quoted

DAY_MINUTES = 24 * 60

_WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")
_HOLIDAYS = "ph"
_RULE = re.compile(r"(?P<days>[a-z ,-]*?)\s*(?P<times>off|closed|\d.*)")
_SPAN = re.compile(r"(\d\d?):([0-5]\d)\s*-\s*(\d\d?):([0-5]\d)")
_YEARS = (1970, 2200)
_MAX_LENGTH = 1000  # characters of one place's hours; chosen

Spans = tuple[tuple[int, int], ...]  # minutes after a day's midnight; an end may lie in the next day


@lru_cache(maxsize=1024)
def parse_hours(text: str) -> tuple[Spans, ...]:
    """The open spans of Monday to Sunday, and then of a holiday. Raises ValueError.

    The syntax is the weekly part of OpenStreetMap's `opening_hours`, as in
    `Mo-Fr 08:00-12:00,13:00-18:00; Sa 22:00-04:00; PH off`. A later rule replaces an earlier one on its
    days, and a day with no rule is closed. A holiday with no rule has Sunday's hours.
    """
    days: dict[int, Spans] = {}
    for rule in filter(str.strip, text.casefold().replace("\N{EN DASH}", "-").split(";")):
        match = _RULE.fullmatch(rule.strip())
        if match is None:
            raise ValueError(f"cannot read the hours {quoted(rule.strip())}: write as in `Mo-Fr 08:00-18:00`")
        days |= dict.fromkeys(_days(match["days"]), _spans(match["times"]))
    if not days:
        raise ValueError("there are no hours: write as in `Mo-Fr 08:00-18:00`, `24/7` or `off`")
    return (*(days.get(day, ()) for day in range(7)), days.get(7, days.get(6, ())))


def _days(text: str) -> list[int]:
    days: list[int] = []
    for part in text.replace(" ", "").split(",") if text else ["mo-su"]:
        if part == _HOLIDAYS:
            days.append(7)
        else:
            first, _, last = part.partition("-")
            start = _weekday(first)
            days += [(start + day) % 7 for day in range((_weekday(last or first) - start) % 7 + 1)]
    return days


def _weekday(name: str) -> int:
    for number, weekday in enumerate(_WEEKDAYS):
        if len(name) >= 2 and weekday.startswith(name):
            return number
    raise ValueError(f"{quoted(name)} is no day: use Mo, Tu, We, Th, Fr, Sa, Su, or PH for holidays")


def _spans(text: str) -> Spans:
    if text in ("off", "closed"):
        return ()
    spans = []
    for part in text.replace("24/7", "00:00-24:00").split(","):
        match = _SPAN.fullmatch(part.strip())
        start = int(match[1]) * 60 + int(match[2]) if match else DAY_MINUTES
        end = int(match[3]) * 60 + int(match[4]) if match else 0
        if start >= DAY_MINUTES or end > DAY_MINUTES:
            raise ValueError(f"cannot read the times {quoted(part.strip())}: write as in `08:00-18:00`")
        spans.append((start, end if end > start else end + DAY_MINUTES))
    return tuple(spans)


def _check_hours(text: str) -> str:
    parse_hours(text)
    return text


Hours = Annotated[str, Field(max_length=_MAX_LENGTH), AfterValidator(_check_hours)]


@dataclass(frozen=True, kw_only=True)
class CalendarPeriod:
    """Whole local days that are of one kind, or have other hours than usual, or both."""

    first: Annotated[date, Field(alias="from")]
    last: Annotated[date | None, Field(alias="to")] = None  # included; by default the first
    kind: Annotated[str, Field(min_length=1, max_length=64), AfterValidator(check_name)] | None = None
    hours: Hours | None = None

    def __post_init__(self) -> None:
        if self.last is not None and self.last < self.first:
            raise ValueError(f"it ends on {self.last}, before it starts: swap `from` and `to`")
        if not _YEARS[0] <= self.first.year <= (self.last or self.first).year <= _YEARS[1]:
            raise ValueError(f"its dates are out of range: give years from {_YEARS[0]} to {_YEARS[1]}")
        if self.kind is None and self.hours is None:
            raise ValueError("it says nothing of these days: give a `kind`, such as `exams`, or `hours`")

    def covers(self, day: date) -> bool:
        return self.first <= day <= (self.last or self.first)
