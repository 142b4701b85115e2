"""Dataclasses in stored data."""

from typing import TypeVar

import msgspec
import numpy as np
from numpy.typing import NDArray

Value = TypeVar("Value")


def packed(value: object) -> NDArray[np.uint8]:
    """Dataclasses and containers as an array of JSON, for state that is no table."""
    return np.frombuffer(msgspec.json.encode(value), np.uint8)


def unpacked(array: NDArray[np.uint8], kind: type[Value]) -> Value:
    """The value of type `kind` that was `packed`. Raises ValueError."""
    return msgspec.json.decode(array.tobytes(), type=kind)
