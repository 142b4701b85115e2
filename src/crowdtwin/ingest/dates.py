"""Dates as people and spreadsheets spell them."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from datetime import datetime

_MONTH_NAMES = "january february march april may june july august september october november december"
_MONTHS = {
    spelling: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for spelling in (name, name[:3], name[:4])
}
_SPELLED = re.compile(
    r"""(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\ )?
    (?P<first>\d{1,4}|[a-z]{3,9}) (?P<mark>[-/.\ ])\ ?
    (?P<second>\d{1,2}|[a-z]{3,9}) [-/.,\ ]{1,2}
    (?P<third>\d{4}|\d{1,2})
    (?:[t,\ ]+ (?P<hour>\d{1,2}) (?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)
       \s?(?P<half>[ap]m)? \ ?(?P<offset>z|utc|gmt|[-+]\d\d(?::?\d\d)?)?)?""",
    re.VERBOSE | re.ASCII,
)
_YEAR_LAST = re.compile(r"(?<![\d/-])(\d\d?)[/-](\d\d?)[/-]\d\d")
_HOW = "give seconds since 1970, or ISO 8601 such as 2025-03-31T14:05:00"


def read_date(text: str, day_first: Callable[[], bool | None]) -> datetime:
    """`day_first` is asked only about a date such as 04/03/2025; None means that nothing tells."""
    with suppress(ValueError):
        return datetime.fromisoformat(text)
    parts = _SPELLED.fullmatch(" ".join(text.lower().split()))
    if parts is None:
        raise ValueError(_HOW)
    year, month, day = _date_of(parts, day_first)
    hour = int(parts["hour"] or 0)
    if parts["half"] and hour <= 12:
        hour = hour % 12 + 12 * (parts["half"] == "pm")
    offset = "Z" if (parts["offset"] or "").isalpha() else parts["offset"] or ""
    try:
        return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{hour:02}{parts['rest'] or ''}{offset}")
    except ValueError:
        raise ValueError("there is no such date or time") from None


def day_comes_first(lines: Iterable[str]) -> bool | None:
    """Whether a text's dates are day/month/year, going by those past the 12th. None if it does not tell."""
    pairs = {(int(first), int(second)) for line in lines for first, second in _YEAR_LAST.findall(line)}
    orders = {first > 12 for first, second in pairs if min(first, second) <= 12 < max(first, second)}
    return orders.pop() if len(orders) == 1 else None


def _date_of(parts: re.Match[str], day_first: Callable[[], bool | None]) -> tuple[int, int, int]:
    words = parts["first"], parts["second"], parts["third"]
    if not all(word.isdigit() or word in _MONTHS for word in words):
        raise ValueError(_HOW)
    first, second, third = (_MONTHS.get(word) or int(word) for word in words)
    if words[0].isdigit() and len(words[0]) == 4:
        return first, second, third
    year = third if len(words[2]) == 4 else third + (2000 if third < 69 else 1900)  # as POSIX has it
    if words[0].isalpha():
        return year, first, second
    if words[1].isalpha() or parts["mark"] == "." or first == second or first > 12:
        return year, second, first
    order = False if second > 12 else day_first()
    if order is None:
        raise ValueError("nothing tells the day from the month: write the year first, as in 2025-03-31")
    return (year, second, first) if order else (year, first, second)
