"""Replies that all parts of the API share."""

from dataclasses import dataclass

import msgspec
from fastapi import Response


@dataclass(frozen=True)
class Problem:
    """Why a request was refused."""

    detail: str


def json_reply(content: object) -> Response:
    """Skips FastAPI's check of each row, which would hold the GIL many times as long. NaN becomes null."""
    return Response(msgspec.json.encode(content), media_type="application/json")
