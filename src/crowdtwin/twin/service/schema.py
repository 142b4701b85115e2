"""The base of operators' request bodies, and the text of their validation errors."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field

from crowdtwin.ingest.columns import MAX_NAME_LENGTH
from crowdtwin.ingest.errors import quoted

# Chosen values.
MAX_REQUEST_BYTES = 2**20  # bytes
_MAX_ERRORS = 10

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


class RequestBody(BaseModel):
    """An unknown key is refused: a misspelt `zone` must not mute the whole site."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def describe_errors(errors: Iterable[Mapping[str, Any]]) -> str:
    """pydantic's errors as one line that names each key and its fault."""
    messages = []
    for error in list(errors)[:_MAX_ERRORS]:
        place = ".".join(str(part) for part in error["loc"] if part != "body")
        messages.append(f"{quoted(place)}: {error['msg']}" if place else error["msg"])
    return "; ".join(messages)
