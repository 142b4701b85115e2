"""How the sections of an update are framed. `static/feed/wire.js` reads this format."""

import struct
from enum import StrEnum

import msgspec
import numpy as np

_HEADER = struct.Struct("<12sI")  # the section's name padded with spaces, and its length in bytes


class Section(StrEnum):
    SITE = "site"
    STATE = "state"
    FORECAST = "forecast"
    HISTORY = "history"
    PEOPLE = "people"


def pack(name: Section, content: object) -> bytes:
    """Bytes go as they are, and anything else as JSON, in which NaN becomes null."""
    body = content if isinstance(content, bytes) else msgspec.json.encode(content, enc_hook=_plain)
    return _HEADER.pack(name.encode().ljust(12), len(body)) + body


def _plain(array: object) -> object:
    if not isinstance(array, np.ndarray | np.generic):
        raise NotImplementedError(type(array))
    return array.tolist()
