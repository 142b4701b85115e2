"""Small sites and observations for tests."""

import json

import numpy as np
import yaml
from shapely import box
from shapely.geometry import mapping

from crowdtwin.ingest.observations import DoorCounts, TrackFrame, ZoneLevels
from crowdtwin.ingest.times import microseconds


def feature(kind, shape, **properties):
    return {"type": "Feature", "properties": {"kind": kind, **properties}, "geometry": mapping(shape)}


def hall(length=30, width=20):
    """A hall with doors `west` and `east`, and zones `left` and `right`."""
    return [
        feature("floor", box(0, 0, length, width)),
        feature("door", box(0, 0, 1, width), id="west"),
        feature("door", box(length - 1, 0, length, width), id="east"),
        feature("zone", box(0, 0, length / 2, width), id="left"),
        feature("zone", box(length / 2, 0, length, width), id="right"),
    ]


def write_site(folder, features=None, **keys):
    """Write `site.yaml`, and a plan if there are features. Returns the site file's path."""
    folder.mkdir(parents=True, exist_ok=True)
    if features is not None:
        (folder / "plan.geojson").write_text(json.dumps({"type": "FeatureCollection", "features": features}))
        keys["plan"] = "plan.geojson"
    (folder / "site.yaml").write_text(yaml.safe_dump({"name": "test", **keys}))
    return folder / "site.yaml"


def _stamp(seconds, source, received):
    time = microseconds(seconds)
    return {"source": source, "time": time, "received": time if received is None else microseconds(received)}


def frame(seconds, ids, x, y, *, source="camera", received=None, **rest):
    columns = {"ids": np.array(ids, str), "x": np.array(x, float), "y": np.array(y, float)}
    return TrackFrame(**_stamp(seconds, source, received), **columns, **rest)


def door_count(seconds, door, entered, left, *, source="counter", received=None, **rest):
    columns = {
        "doors": np.array([door]),
        "entered": np.array([entered], float),
        "left": np.array([left], float),
    }
    return DoorCounts(**_stamp(seconds, source, received), **columns, **rest)


def level(seconds, zone, count, *, source="levels", received=None):
    return ZoneLevels(
        **_stamp(seconds, source, received), zones=np.array([zone]), counts=np.array([count], float)
    )
