"""The base of operators' request bodies, and the text of their validation errors."""

from collections.abc import Iterable, Mapping
from dataclasses import MISSING, fields
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, create_model

from crowdtwin.ingest.columns import MAX_NAME_LENGTH
from crowdtwin.ingest.errors import quoted

# Chosen values.
MAX_REQUEST_BYTES = 2**20  # bytes
_MAX_ERRORS = 10

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME_LENGTH)]


class RequestBody(BaseModel):
    """An unknown key is refused: a misspelt `zone` must not mute the whole site."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def body_model(kind: Any, types: Mapping[object, object] | None = None) -> type[RequestBody]:
    """A body with a dataclass's fields, but for `received`, which the service sets.

    Args:
        kind: the dataclass.
        types: a field's type in the request, where it differs: by class and name, or else by name.
    """
    types = {str: Name, str | None: Name | None, **(types or {})}
    keys: dict[str, Any] = {
        field.name: (
            types.get((kind, field.name)) or types.get(field.name) or types.get(field.type, field.type),
            ... if field.default is MISSING else field.default,
        )
        for field in fields(kind)
        if field.name != "received"
    }
    return create_model(kind.__name__, __base__=RequestBody, __doc__=kind.__doc__, **keys)


def describe_errors(errors: Iterable[Mapping[str, Any]]) -> str:
    """pydantic's errors as one line that names each key and its fault."""
    messages = []
    for error in list(errors)[:_MAX_ERRORS]:
        place = ".".join(str(part) for part in error["loc"] if part != "body")
        messages.append(f"{quoted(place)}: {error['msg']}" if place else error["msg"])
    return "; ".join(messages)
