"""What the requests of operators have in common."""

from collections.abc import Collection, Iterable, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from crowdtwin.ingest.columns import LONGEST_NAME
from crowdtwin.ingest.errors import InputError, quoted, suggest

LARGEST_REQUEST = 2**20  # bytes
_MOST_MISTAKES = 10

Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]
Headcount = Annotated[float, Field(ge=0, le=1e7)]


class Request(BaseModel):
    """An unknown key is refused: a misspelt `zone` must not mute the whole site."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def known(kind: str, name: str, choices: Collection[str]) -> str:
    if name not in choices:
        raise InputError(f"there is no {kind} {quoted(name)}: {suggest(name, choices)}")
    return name


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """pydantic's errors as one line that names each key and its fault."""
    mistakes = []
    for error in list(errors)[:_MOST_MISTAKES]:
        place = ".".join(str(part) for part in error["loc"] if part != "body")
        mistakes.append(f"{quoted(place)}: {error['msg']}" if place else error["msg"])
    return "; ".join(mistakes)
