"""What the readers of drawings share: limits, and a first look at shapes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.errors import ShapelyError
from shapely.geometry.base import BaseGeometry

from crowdtwin.ingest.errors import InputError
from crowdtwin.twin.site.errors import read_limited
from crowdtwin.twin.site.geojson import MAX_FILE_BYTES

# The numbers below are chosen, not fitted.
MAX_SHAPES = 200_000
MAX_POINTS = 2_000_000
MAX_COORDINATE = 1e11  # a national grid, in millimetres


def read_text(path: Path) -> str:
    return read_limited(path, MAX_FILE_BYTES).decode("utf-8-sig", errors="replace")


def read_json(path: Path) -> Any:
    return parse_json(read_limited(path, MAX_FILE_BYTES))


def parse_json(content: bytes) -> Any:
    try:
        return json.loads(content.decode(json.detect_encoding(content), errors="replace"))
    except json.JSONDecodeError as error:
        raise InputError(
            f"it is not JSON at line {error.lineno}, column {error.colno}: {error.msg}"
        ) from None
    except RecursionError:
        raise InputError("it is nested far too deep to be a plan") from None
    except ValueError:
        raise InputError("it holds a number with thousands of digits") from None


def geometry_of(entry: Any) -> BaseGeometry | None:
    """A GeoJSON geometry on the plane; None if it is malformed."""
    try:
        with np.errstate(invalid="ignore"):
            return shapely.force_2d(shapely.geometry.shape(entry))
    except (ShapelyError, ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        return None


def check_size(shapes: int, points: int) -> None:
    if shapes > MAX_SHAPES or points > MAX_POINTS:
        raise InputError(
            f"it has over {MAX_SHAPES:,} shapes or {MAX_POINTS:,} points: "
            "save a copy with only the floor, walls, doors and rooms"
        )


def check_geometries(geometries: Sequence[BaseGeometry]) -> None:
    points = shapely.get_coordinates(geometries)
    check_size(len(geometries), len(points))
    if not len(points):
        raise InputError("it holds no shapes")
    if not (abs(points) <= MAX_COORDINATE).all():
        raise InputError("it has a coordinate that is not a number, or far too large")
