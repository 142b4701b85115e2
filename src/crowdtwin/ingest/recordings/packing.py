"""Dataclasses and arrays as MessagePack. Unpacking builds nothing but plain data and the kinds asked for."""

from typing import Any, Generic, TypeVar

import numpy as np
from msgspec import msgpack

from crowdtwin.base.records import from_plain, stored_tags, to_plain

Item = TypeVar("Item")

Tagged = tuple[str, Any]  # the tag of an item's class, and its fields

_ARRAY = 1  # MessagePack's extension type


def pack(value: object) -> bytes:
    return msgpack.encode(to_plain(value), enc_hook=_plain)


def unpack(data: bytes, kind: type[Item]) -> Item:
    """Raises ValueError."""
    return from_plain(msgpack.decode(data, ext_hook=_array), kind)


def tagged(item: object) -> Tagged:
    """Raises KeyError for a class that `stored` has given no tag."""
    return stored_tags()[type(item)], item


class TagRegistry(Generic[Item]):
    """The tagged dataclasses that descend from some roots."""

    def __init__(self, *roots: type[Item]) -> None:
        self._by_tag = {tag: kind for kind, tag in stored_tags().items() if issubclass(kind, roots)}

    def build(self, tag: str, fields: object) -> Item:
        """Raises ValueError."""
        if tag not in self._by_tag:
            raise ValueError("its kind is unknown to this release: upgrade crowdtwin")
        return from_plain(fields, self._by_tag[tag])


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
