"""Read a site file and its plan."""

import json
from pathlib import Path

import shapely.geometry
import yaml
from pydantic import TypeAdapter, ValidationError

from crowdtwin.ingest.errors import InputError
from crowdtwin.sim.plan import Feature, Plan
from crowdtwin.twin.site.schema import SiteFile
from crowdtwin.twin.site.site import Site


class SiteError(InputError):
    """A site that cannot be used. The text names each mistake."""


def load_site(path: str | Path) -> Site:
    path = Path(path)
    try:
        settings = TypeAdapter(SiteFile).validate_python(yaml.safe_load(path.read_bytes()))
        return Site(settings, _read_plan(path.parent / settings.plan) if settings.plan else None, path.parent)
    except (OSError, yaml.YAMLError, ValidationError) as error:
        raise SiteError(f"{path}: {error}") from error


def _read_plan(path: Path) -> Plan:
    kinds = {kind.kind: kind for kind in Feature.__subclasses__()}
    features = []
    for feature in json.loads(path.read_bytes())["features"]:
        properties = {
            {"from": "from_zone"}.get(key, key): value for key, value in feature["properties"].items()
        }
        features.append(
            kinds[properties.pop("kind")](shape=shapely.geometry.shape(feature["geometry"]), **properties)
        )
    return Plan(tuple(features))
