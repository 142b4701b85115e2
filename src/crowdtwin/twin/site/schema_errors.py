"""Reword pydantic's validation errors for someone who edits the file."""

from collections.abc import Iterator
from dataclasses import fields, is_dataclass
from types import UnionType
from typing import Annotated, Any, NamedTuple, Union, get_args, get_origin, get_type_hints

from pydantic import ValidationError
from pydantic_core import ErrorDetails

from crowdtwin.ingest.errors import quoted, suggest
from crowdtwin.twin.site.errors import MAX_REPORTED

Path = tuple[str | int, ...]

_UNKNOWN_KEY = ("unexpected_keyword_argument", "extra_forbidden")
_SECRETS = ("password", "token", "secret")
_WANTED = {
    "float": "a number, with a point for decimals and no unit",
    "finite": "a finite number",
    "int": "a whole number",
    "bool": "true or false",
    "string": "text, in quotes if need be",
    "tuple": "a list",
    "list": "a list",
    "dataclass": "keys and values",
    "dict": "keys and values",
    "mapping": "keys and values",
}


class Explanation(NamedTuple):
    path: Path  # to the value at fault, or to what lacks a key
    cause: str


def explain(error: ValidationError, kind: object, content: object) -> list[Explanation]:
    """One explanation for each value of `content` that is no `kind`."""
    found: dict[tuple[Path, object], Explanation] = {}
    for details in error.errors()[:MAX_REPORTED]:
        path = _within(content, details["loc"])
        lacking = details["loc"][-1] if details["type"] == "missing" else None
        found.setdefault((path, lacking), Explanation(path, _cause(details, path, kind)))
    # A union reports each of its alternatives. The one that got furthest is what the user meant.
    passed = {(path[:end], None) for path, _ in found for end in range(len(path))}
    passed |= {(path, None) for path, lacking in found if lacking is not None}
    return [explanation for key, explanation in found.items() if key not in passed]


def _cause(details: ErrorDetails, path: Path, kind: object) -> str:
    fault = details["type"]
    where = _dotted(path)
    if fault in _UNKNOWN_KEY and path[-1] in _SECRETS:
        return f"{where} does not belong in this file: remove it, and give secrets in the environment"
    if fault in _UNKNOWN_KEY and path[0] == "routes" and path[2:] in (("url",), ("urls",), ("apprise",)):
        return f"{where} is a secret: remove it, and give it as CROWDTWIN_ROUTE_<ID>_URL in the environment"
    if fault in _UNKNOWN_KEY:
        known = list(dict.fromkeys(_keys_at(kind, path[:-1])))
        within = f" in {_dotted(path[:-1])}" if len(path) > 1 else ""
        return f"there is no key {quoted(path[-1])}{within}: {suggest(str(path[-1]), known)}"
    if fault == "missing":
        lacking = details["loc"][-1]
        what = f"`{lacking}`" if isinstance(lacking, str) else f"item {lacking + 1}"
        return f"{what} is missing{where and ' from '}{where}: add it"
    if fault == "value_error":
        return f"{where}{where and ': '}{details['ctx']['error']}"
    wanted = _WANTED.get(fault.split("_")[0])
    hint = f"give {wanted}" if wanted else details["msg"].replace("Input should be", "give")
    return f"{where} is {_shown(details['input'])}: {hint}"


def _shown(value: object) -> str:
    """Whatever may hold a password is described, not quoted."""
    if isinstance(value, dict | list):
        return "a mapping" if isinstance(value, dict) else "a list"
    return "an address" if "@" in str(value) or "://" in str(value) else quoted(value)


def _within(content: Any, location: Path) -> Path:
    """The steps of a location that lead through `content`; the others name a union's alternatives."""
    path = []
    for step in location:
        if step in (
            content if isinstance(content, dict) else range(len(content) if isinstance(content, list) else 0)
        ):
            path.append(step)
            content = content[step]
    return tuple(path)


def _dotted(path: Path) -> str:
    return "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in path).lstrip(".")


def _keys_at(kind: object, path: Path) -> Iterator[str]:
    """The keys that a type allows at the end of a path."""
    if get_origin(kind) in (Union, UnionType, Annotated):
        for option in get_args(kind):
            yield from _keys_at(option, path)
    elif isinstance(kind, type) and is_dataclass(kind):
        hints = get_type_hints(kind, include_extras=True)
        keys = {_key_of(field.name, hints[field.name]): hints[field.name] for field in fields(kind)}
        yield from _keys_at(keys.get(str(path[0])), path[1:]) if path else keys
    elif path:
        for item in get_args(kind):
            yield from _keys_at(item, path[1:])


def _key_of(name: str, hint: object) -> str:
    aliases = (getattr(note, "alias", None) for note in getattr(hint, "__metadata__", ()))
    return next(filter(None, aliases), name)
