"""A table of bounded size."""

from collections import OrderedDict
from typing import TypeVar

Key = TypeVar("Key")
Value = TypeVar("Value")

MAX_CALLERS = 20_000


class Recent(OrderedDict[Key, Value]):
    """Forgets the key that was set longest ago, so that callers from many addresses cannot fill memory."""

    def __setitem__(self, key: Key, value: Value) -> None:
        super().__setitem__(key, value)
        self.move_to_end(key)
        if len(self) > MAX_CALLERS:
            self.popitem(last=False)
