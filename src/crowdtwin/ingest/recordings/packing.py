"""Dataclasses and arrays as MessagePack. Unpacking builds nothing but plain data and the kinds asked for."""

from collections.abc import Iterator
from typing import Any, Generic, TypeVar

import msgspec
import numpy as np
from msgspec import msgpack

Item = TypeVar("Item")

Tagged = tuple[str, Any]  # the name of an item's class, and its fields

_ARRAY = 1  # MessagePack's extension type


def pack(value: object) -> bytes:
    return msgpack.encode(value, enc_hook=_plain)


def unpack(data: bytes, kind: type[Item]) -> Item:
    """Raises ValueError."""
    return _convert(msgpack.decode(data, ext_hook=_array), kind)


def tagged(item: object) -> Tagged:
    return type(item).__name__, item


class Kinds(Generic[Item]):
    """The dataclasses that descend from some roots, so that a new one needs no entry anywhere."""

    def __init__(self, *roots: type[Item]) -> None:
        self._by_name = {kind.__name__: kind for root in roots for kind in _descendants(root)}

    def build(self, name: str, fields: object) -> Item:
        """Raises ValueError."""
        if name not in self._by_name:
            raise ValueError("its kind is unknown to this release: upgrade crowdtwin")
        return _convert(fields, self._by_name[name])


def _descendants(kind: type[Item]) -> Iterator[type[Item]]:
    for child in kind.__subclasses__():
        yield child
        yield from _descendants(child)


def _convert(plain: object, kind: type[Item]) -> Item:
    return msgspec.convert(plain, kind, dec_hook=lambda _, array: array)


def _plain(value: object) -> object:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray):
        raise TypeError(f"a {type(value).__name__} cannot be recorded")
    array = value.astype(str) if value.dtype == object else value
    layout = np.lib.format.dtype_to_descr(array.dtype)
    return msgpack.Ext(_ARRAY, msgpack.encode((layout, array.shape, array.tobytes())))


def _array(_: int, data: memoryview) -> np.ndarray:
    layout, shape, content = msgpack.decode(data, type=tuple[Any, list[int], bytearray])
    try:
        return np.frombuffer(content, np.lib.format.descr_to_dtype(layout)).reshape(shape)
    except (TypeError, IndexError) as error:
        raise ValueError(f"an array has no valid type: {error}") from None
