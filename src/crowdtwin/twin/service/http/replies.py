"""Replies that all parts of the API share."""

from typing import Any

import msgspec
from fastapi import HTTPException, Response

from crowdtwin.twin.state.failures import Bulkhead

_PROBLEM = {
    "title": "Problem",
    "type": "object",
    "properties": {"detail": {"type": "string"}},
    "required": ["detail"],
}


def error_responses(*statuses: int) -> dict[int | str, dict[str, Any]]:
    """For the schema. Given a model, FastAPI would build a validator for each status of each route."""
    return {status: {"content": {"application/json": {"schema": _PROBLEM}}} for status in statuses}


def json_reply(content: object) -> Response:
    """Skips FastAPI's check of each row, which would hold the GIL many times as long. NaN becomes null."""
    return Response(msgspec.json.encode(content), media_type="application/json")


def failure_reply(bulkhead: Bulkhead) -> HTTPException:
    return HTTPException(500, f"the {bulkhead.part} has failed, and the service's log says why. Alerts go on")
