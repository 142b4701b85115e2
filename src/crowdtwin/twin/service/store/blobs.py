"""Arrays as the database holds them: MessagePack under zlib, whose checksum shows any damage."""

import zlib
from typing import TypeVar

from crowdtwin.ingest.recordings.packing import pack, unpack

Item = TypeVar("Item")

_FASTEST = 1  # of zlib's levels


def to_blob(value: object) -> bytes:
    return zlib.compress(pack(value), _FASTEST)


def from_blob(blob: bytes, kind: type[Item]) -> Item:
    """Raises ValueError."""
    try:
        return unpack(zlib.decompress(blob), kind)
    except zlib.error as error:
        raise ValueError(error) from None
