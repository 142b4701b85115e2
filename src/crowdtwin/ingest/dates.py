"""Dates and times of day as people and spreadsheets spell them."""

import re
import unicodedata
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import date, datetime, timedelta
from typing import Literal

DateOrder = Literal["dmy", "mdy", "ymd"]

_MONTH_NAMES = (
    "january february march april may june july august september october november december",
    "januar februar marz april mai juni juli august september oktober november dezember",
    "janvier fevrier mars avril mai juin juillet aout septembre octobre novembre decembre",
)
MONTHS = {
    spelling: number
    for names in _MONTH_NAMES
    for number, name in enumerate(names.split(), 1)
    for spelling in (name, name[:3], name[:4])
    if spelling != "jui"
} | {"mrz": 3}
# Hours from UTC. CST and IST each stand for several.
_ZONES = {
    "z": 0,
    "utc": 0,
    "gmt": 0,
    "bst": 1,
    "cet": 1,
    "cest": 2,
    "mez": 1,
    "mesz": 2,
    "aest": 10,
    "aedt": 11,
}
_ZONES |= {
    "nzst": 12,
    "nzdt": 13,
    "est": -5,
    "edt": -4,
    "cdt": -5,
    "mst": -7,
    "mdt": -6,
    "pst": -8,
    "pdt": -7,
}
_WEEKDAYS = "mon|tue|wed|thu|fri|sat|sun|mo|di|mi|do|fr|sa|so|lun|mardi|mer|jeu|ven"
_CLOCK = (
    r"(?P<hour>\d{1,2}) (?:[:h.](?P<minute>\d\d) (?::(?P<second>\d\d(?:[.,]\d+)?))?)?"
    r"\ ?(?:(?P<half>[ap])\.?m\.?|uhr|h)?"
)
_SPELLED = re.compile(
    rf"""(?:(?:{_WEEKDAYS})[a-z]*\.?,?\ )?
    (?P<one>\d{{1,4}}|[a-z]{{3,9}}) (?:st|nd|rd|th)? (?P<mark>[-/.\ ])\ ?
    (?P<two>\d{{1,2}}|[a-z]{{3,9}}) (?:st|nd|rd|th)? [-/.,\ ]{{1,2}}
    (?P<three>\d{{4}}|\d{{1,2}})
    (?:(?:\ at\ |\ -\ |[t_,\ ]+) {_CLOCK}
       \ ?(?P<zone>{"|".join(_ZONES)})? (?P<offset>[-+]\d\d(?::?\d\d)?)?)?""",
    re.VERBOSE | re.ASCII,
)
# A spreadsheet may put its day zero before a time.
_TIME_OF_DAY = re.compile(rf"(?:1899-12-3[01][t\ ])? {_CLOCK}", re.VERBOSE | re.ASCII)
_RANGE = re.compile(r"(?<!^1899)(?<!^1899-12) ?(?:[-–]|to|bis) ?")
_NUMERIC = re.compile(r"(?<![\d/-])(\d\d?)[/-](\d\d?)[/-](\d{4}|\d\d)(?!\d)")
_HOW = "give seconds since 1970, or ISO 8601 such as 2025-03-31T14:05:00"
NO_DATE_ORDER = "nothing tells the day from the month"
# Chosen: dates that fill this share of their span are a run of days, and no series of months or years.
_MIN_FILL = 0.2


def folded(text: str) -> str:
    """In lower case, without accents and with single spaces."""
    if not text.isascii():
        text = "".join(c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    return " ".join(text.casefold().split())


def read_date(text: str, order: Callable[[], DateOrder | None]) -> datetime:
    """`order` is asked only about a date such as 04/03/2025; None means that nothing tells."""
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    parts = _SPELLED.fullmatch(folded(text))
    if parts is None:
        raise ValueError(_HOW)
    year, month, day = _date_of(parts, order)
    offset = parts["offset"] or (f"{_ZONES[parts['zone']]:+03}" if parts["zone"] else "")
    try:
        return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T00:00{offset}") + _since_midnight(parts)
    except (ValueError, OverflowError):
        raise ValueError("there is no such date or time") from None


def read_time_of_day(text: str) -> timedelta:
    """The time since midnight of `8:30`, `8 pm` or the like; of a range, its start. Raises ValueError."""
    first, *others = (_TIME_OF_DAY.fullmatch(one) for one in _RANGE.split(folded(text), maxsplit=1))
    if first is None or None in others:
        raise ValueError("give a time of day such as 14:05")
    start = _since_midnight(first)
    if others and (last := others[0]) and last["half"] and not first["half"]:  # as in 11-12 pm
        length = (_since_midnight(last) - start) % timedelta(hours=12)
        return (_since_midnight(last) - length) % timedelta(days=1)
    return start


def is_range(time_of_day: str) -> bool:
    return _RANGE.search(folded(time_of_day)) is not None


def date_order(texts: Iterable[str]) -> DateOrder | None:
    """How the dates like 04/03/25 in some texts are to be read. None if they do not tell.

    The order in which most of them exist is taken. Among equals, it is the only one that makes them a run of
    days, unless they may as well be the first of each month.
    """
    found: set[tuple[str, ...]] = set()
    has_hours = False
    for text in texts:
        if dates := _NUMERIC.findall(text):
            found.update(dates)
            has_hours = has_hours or re.search(r"[1-9]\d?:\d\d", text.replace("12:00:00 AM", "")) is not None
    orders: tuple[DateOrder, ...] = ("dmy", "mdy", "ymd")
    days = {order: {day for words in found if (day := _day_number(words, order))} for order in orders}
    most = max(len(days["dmy"]), len(days["mdy"]))
    fitting = [order for order in orders if len(days[order]) >= max(most, 1)]
    runs = [o for o in fitting if len(days[o]) > max(1, _MIN_FILL * (max(days[o]) - min(days[o])))]
    if len(runs) == 1:
        may_be_months = {"dmy", "mdy"} <= set(fitting) and all(1 in map(int, words[:2]) for words in found)
        return None if may_be_months and not has_hours else runs[0]
    usual = [order for order in runs or fitting if order != "ymd"]
    return usual[0] if len(usual) == 1 else None


def _day_number(words: tuple[str, ...], order: DateOrder) -> int | None:
    named = dict(zip(order, words, strict=True))
    try:
        return date(_year(named["y"]), int(named["m"]), int(named["d"])).toordinal()
    except ValueError:
        return None


def _year(word: str) -> int:
    year = int(word)
    return year if len(word) == 4 else year + (2000 if year < 69 else 1900)  # as POSIX has it


def _since_midnight(parts: re.Match[str]) -> timedelta:
    hour = int(parts["hour"] or 0)
    minute = int(parts["minute"] or 0)
    second = float((parts["second"] or "0").replace(",", "."))
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "p")
    if minute >= 60 or second >= 60 or (hour, minute, second) > (24, 0, 0):
        raise ValueError("there is no such time of day")
    return timedelta(hours=hour, minutes=minute, seconds=second)


def _date_of(parts: re.Match[str], order: Callable[[], DateOrder | None]) -> tuple[int, int, int]:
    words = parts["one"], parts["two"], parts["three"]
    if not all(word.isdigit() or word in MONTHS for word in words) or "".join(words[:2]).isalpha():
        raise ValueError(_HOW)
    first, second, _ = numbers = [MONTHS.get(word) or int(word) for word in words]
    chosen: DateOrder | None
    if words[0].isalpha():
        chosen = "mdy"
    elif len(words[0]) == 4:
        chosen = "ymd"
    elif words[1].isalpha() or parts["mark"] == ".":
        chosen = "dmy"
    else:
        chosen = order() or ("dmy" if first == second or first > 12 else "mdy" if second > 12 else None)
    if chosen is None:
        raise ValueError(f"{NO_DATE_ORDER}: write the year first, as in 2025-03-31")
    return _year(words[chosen.index("y")]), numbers[chosen.index("m")], numbers[chosen.index("d")]
