"""Dataclasses in stored data, under keys that do not depend on their Python names."""

from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import Any, TypeVar, get_origin

import msgspec
import numpy as np
from msgspec import inspect
from numpy.typing import NDArray

from crowdtwin.base.state import check_keys

Value = TypeVar("Value")
Class = TypeVar("Class", bound=type)

_Reader = Callable[[Any], Any]  # checks plain data's keys, and turns them into attribute names

_KEYS: dict[type, dict[str, str]] = {}  # attribute: key
_TAGS: dict[type, str] = {}
_SCALARS = frozenset({str, int, float, bool, type(None), bytes, np.ndarray})


def stored(tag: str | None = None, /, **keys: str) -> Callable[[Class], Class]:
    """Declare how a dataclass is stored. Renaming the class or an attribute then changes no file.

    Args:
        tag: the class's stored name, if it is stored among values of other classes.
        keys: `attribute="key"` for each field that no stored base class has declared.
    """

    def declare(kind: Class) -> Class:
        declared = {name: key for base in kind.__mro__ for name, key in _KEYS.get(base, {}).items()} | keys
        names = [field.name for field in fields(kind)]
        check_keys(declared, names, f"@stored on {kind.__name__}")
        _KEYS[kind] = {name: declared[name] for name in names}
        if tag:
            _TAGS[kind] = tag
        return kind

    return declare


def stored_keys(kind: type) -> Mapping[str, str]:
    """The stored key of each attribute of a dataclass."""
    kind = get_origin(kind) or kind
    if kind not in _KEYS:
        raise TypeError(f"{kind.__name__} cannot be stored: declare its keys with @stored")
    return _KEYS[kind]


def stored_classes() -> list[type]:
    return list(_KEYS)


def stored_tags() -> Mapping[type, str]:
    """The tag of each class that has one."""
    return _TAGS


def to_plain(value: object) -> Any:
    """The value with each dataclass in it replaced by a dict under its stored keys."""
    if is_dataclass(value):
        pairs: Any = [(key, getattr(value, name)) for name, key in stored_keys(type(value)).items()]
    elif isinstance(value, dict):
        pairs = value.items()
    elif isinstance(value, list | tuple):
        return [part if type(part) in _SCALARS else to_plain(part) for part in value]
    else:
        return value
    return {key: part if type(part) in _SCALARS else to_plain(part) for key, part in pairs}


def from_plain(plain: object, kind: type[Value]) -> Value:
    """The inverse of `to_plain`. Raises ValueError, also for an unknown or missing key."""
    reader = _reader_for(kind)  # type: ignore[arg-type]
    renamed = reader(plain) if reader else plain
    return msgspec.convert(renamed, kind, str_keys=True, dec_hook=lambda _, array: array)


def to_json(value: object) -> bytes:
    return msgspec.json.encode(to_plain(value))


def from_json(data: bytes, kind: type[Value]) -> Value:
    """Raises ValueError."""
    return from_plain(msgspec.json.decode(data), kind)


def packed(value: object) -> NDArray[np.uint8]:
    """Dataclasses and containers as an array of JSON, for state that is no table. JSON has no inf or NaN."""
    return np.frombuffer(to_json(value), np.uint8)


def unpacked(array: NDArray[np.uint8], kind: type[Value]) -> Value:
    """The value of type `kind` that was `packed`. Raises ValueError."""
    return from_json(array.tobytes(), kind)


@cache
def _reader_for(kind: type) -> _Reader | None:
    return _reader(inspect.type_info(kind))


def _reader(info: inspect.Type) -> _Reader | None:
    """None where the type holds no dataclass. Data of the wrong shape passes, for msgspec to refuse."""
    match info:
        case inspect.DataclassType():
            return _dataclass_reader(info)
        case inspect.DictType() if read_value := _reader(info.value_type):
            return _only_for(dict, lambda plain: {key: read_value(part) for key, part in plain.items()})
        case inspect.CollectionType() if read_item := _reader(info.item_type):
            return _only_for(list, lambda plain: [*map(read_item, plain)])
        case inspect.TupleType():
            return _tuple_reader([_reader(item) for item in info.item_types])
        case inspect.NamedTupleType():
            return _tuple_reader([_reader(field.type) for field in info.fields])
        case inspect.UnionType():
            return next(filter(None, map(_reader, info.types)), None)
    return None


def _dataclass_reader(info: inspect.DataclassType) -> _Reader:
    keys = stored_keys(info.cls)
    parts = {keys[field.name]: (field.name, _reader(field.type)) for field in info.fields}

    def read(plain: dict[str, Any]) -> dict[str, Any]:
        if plain.keys() != parts.keys():
            check_keys(plain, parts, f"a stored {info.cls.__name__}")
        return {name: inner(plain[key]) if inner else plain[key] for key, (name, inner) in parts.items()}

    return _only_for(dict, read)


def _tuple_reader(readers: list[_Reader | None]) -> _Reader | None:
    def read(plain: list[Any]) -> list[Any]:
        return [inner(part) if inner else part for inner, part in zip(readers, plain, strict=True)]

    return _only_for(list, read) if any(readers) else None


def _only_for(shape: type, read: _Reader) -> _Reader:
    return lambda plain: read(plain) if isinstance(plain, shape) else plain
