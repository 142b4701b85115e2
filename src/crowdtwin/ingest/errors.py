"""The error for bad input, and helpers to word it."""

import reprlib
from collections.abc import Collection, Iterable
from difflib import get_close_matches

# The numbers below are chosen, not fitted.
_MAX_LISTED = 12  # choices
_MAX_NAMED = 8  # in a note

_BRIEF = reprlib.Repr()
_BRIEF.maxstring = 60
_BRIEF.maxlevel = 2


class InputError(ValueError):
    """Input that cannot be used. The text names the place and the cause, and needs no traceback."""


def quoted(value: object) -> str:
    """A user's value for a message: short, and with its control characters escaped."""
    return _BRIEF.repr(str(value) if isinstance(value, str) else value)


def listed(names: Iterable[object]) -> str:
    """The first few of a user's names, for a message."""
    every = list(dict.fromkeys(names))
    rest = len(every) - _MAX_NAMED
    return ", ".join(map(quoted, every[:_MAX_NAMED])) + (f" and {rest:,} more" if rest > 0 else "")


def nearest(word: str, choices: Collection[str], *, likeness: float = 0.7) -> str | None:
    """The choice that a word is probably a misspelling of."""
    folded = {choice.casefold(): choice for choice in choices}
    matches = get_close_matches(word.casefold(), folded, n=1, cutoff=likeness)
    return folded[matches[0]] if matches else None


def suggest(word: str, choices: Collection[str]) -> str:
    """A hint for a word that is none of the choices: the nearest one, or a list of them."""
    if match := nearest(word, choices):
        return f"did you mean {quoted(match)}?"
    if not choices:
        return "there is none to choose from"
    listed = ", ".join(map(quoted, list(choices)[:_MAX_LISTED]))
    return f"choose from {listed}" + (" and others" if len(choices) > _MAX_LISTED else "")


def check_known(what: str, name: str | None, known: Collection[str]) -> None:
    """Raise InputError if `name` is given and is none of the site's `known` zones, doors or the like."""
    if name is not None and name not in known:
        raise InputError(f"the site has no {what} {quoted(name)}: {suggest(name, known)}")
