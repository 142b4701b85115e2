"""What the requests of operators have in common."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from crowdtwin.ingest.columns import LONGEST_NAME
from crowdtwin.ingest.errors import quoted

LARGEST_REQUEST = 2**20  # bytes
_MOST_MISTAKES = 10

Name = Annotated[str, Field(min_length=1, max_length=LONGEST_NAME)]


class Request(BaseModel):
    """An unknown key is refused: a misspelt `zone` must not mute the whole site."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def explain(errors: Iterable[Mapping[str, Any]]) -> str:
    """pydantic's errors as one line that names each key and its fault."""
    mistakes = []
    for error in list(errors)[:_MOST_MISTAKES]:
        place = ".".join(str(part) for part in error["loc"] if part != "body")
        mistakes.append(f"{quoted(place)}: {error['msg']}" if place else error["msg"])
    return "; ".join(mistakes)
