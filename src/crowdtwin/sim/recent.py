"""A cache that lets its owner be sent to another process."""

from collections.abc import Callable, Hashable
from functools import lru_cache
from typing import Generic, TypeVar

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Recent(Generic[Key, Value]):
    """Remembers a function's latest results. A pickled copy starts with none."""

    def __init__(self, function: Callable[[Key], Value], size: int) -> None:
        self._arguments, self._cached = (function, size), lru_cache(size)(function)

    def __call__(self, key: Key) -> Value:
        return self._cached(key)

    def __reduce__(self) -> tuple[object, ...]:
        return Recent, self._arguments
