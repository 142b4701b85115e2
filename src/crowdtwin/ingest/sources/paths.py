"""Where the numbers lie in a message of no known format."""

from dataclasses import dataclass
from typing import Annotated

from pydantic import Field

_LONGEST = 500  # characters


@dataclass(frozen=True, kw_only=True)
class Paths:
    """JMESPath expressions. `@` is the whole message, such as a bare number."""

    each: str | None = None  # a list; the other paths are then read in each of its items
    name: str | None = None  # of the line or zone
    device: str | None = None
    time: str | None = None
    start: str | None = None
    sequence: str | None = None
    entered: Annotated[str | None, Field(alias="in")] = None
    left: Annotated[str | None, Field(alias="out")] = None
    total_in: str | None = None
    total_out: str | None = None
    count: str | None = None
    presence: str | None = None
    id: str | None = None
    x: str | None = None
    y: str | None = None

    def __post_init__(self) -> None:
        import jmespath

        for key, path in vars(self).items():
            try:
                if path is not None:
                    jmespath.compile(path if len(path) <= _LONGEST else "")
            except (ValueError, RecursionError):
                key = {"entered": "in", "left": "out"}.get(key, key)
                raise ValueError(
                    f"`{key}` is no JMESPath: write it like data.counts[0].value, "
                    "with double quotes round a key that holds - or @"
                ) from None
        if any(positions := (self.id, self.x, self.y)) and not all(positions):
            raise ValueError("give all of `id`, `x` and `y`")
        if not any(
            (self.entered, self.left, self.total_in, self.total_out, self.count, self.presence, self.id)
        ):
            raise ValueError("give `in` and `out`, `total_in` and `total_out`, `count`, `presence`, or `id`")
