"""The editable view of a site. What has no field here cannot be changed through the set-up page."""

from dataclasses import asdict
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field
from shapely.geometry import mapping

from crowdtwin.ingest.homography import MAX_POINTS
from crowdtwin.sim.plan import GROUND, Door, Feature, Floor, Zone
from crowdtwin.twin.site.display_names import DISPLAY_NAME, STOREY, tidied
from crowdtwin.twin.site.geojson import MAX_FEATURES
from crowdtwin.twin.site.rules import MAX_STOREYS
from crowdtwin.twin.site.schema import Backdrop
from crowdtwin.twin.site.settings.cameras import CameraEntry
from crowdtwin.twin.site.settings.rules import MAX_RULES, RuleEntry
from crowdtwin.twin.site.settings.sources import Place, SourceEntry
from crowdtwin.twin.site.site import Site

VIDEO = "video"  # stands for the format of an entry of `cameras`

# The numbers below are chosen, not fitted.
_MAX_SENSORS = 10_000
_MAX_TEXT = 1000  # characters; the site's own rules then name what is too long for its purpose

Text = Annotated[str, Field(max_length=_MAX_TEXT)]
Points = list[list[float]]
GroundPoints = Annotated[tuple[tuple[float, float, float, float], ...], Field(max_length=MAX_POINTS)]


class EditModel(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Geometry(EditModel):
    """As in GeoJSON."""

    type: Text
    coordinates: Annotated[
        list[Points] | Points | list[list[Points]] | list[float], Field(union_mode="left_to_right")
    ]


class EditedShape(EditModel):
    """A feature of the plan or, without geometry, a zone or door that only the site file has."""

    origin: int | None = Field(None, ge=0, description="Its index when the site was opened; null if new.")
    kind: Text
    id: Text = ""
    display_name: Text | None = Field(None, description="A floor's is that of its storey.")
    storey: Text = GROUND
    geometry: Geometry | None = None
    same_geometry: bool = Field(False, description="Saves sending a geometry that is as it was opened.")
    capacity: float | None = None
    within: Text | None = None
    into: Text | None = None
    from_zone: Text | None = None
    to_storey: Text | None = None
    to_storeys: tuple[Text, ...] | None = None

    @property
    def is_drawn(self) -> bool:
        return self.same_geometry or self.geometry is not None

    @property
    def settings(self) -> dict[str, Any]:
        """Those that may stand in the site file as well as in the plan, by their names there."""
        named = {DISPLAY_NAME: tidied(self.display_name or "") or None}
        if self.kind == Door.kind:
            return named | {"into": self.into, "from": self.from_zone}
        return named | ({"capacity": self.capacity, "within": self.within} if self.kind == Zone.kind else {})


class EditedSensor(EditModel):
    """What an entry of `sources` or `cameras` feeds, and where it looks."""

    id: Text
    format: Text
    doors: dict[Text, Text] = {}
    inverted: tuple[Text, ...] = ()
    zones: dict[Text, Text] = {}
    place: Place | None = None
    ground_points: GroundPoints = ()
    image: tuple[float, float] | None = None
    storey: Text | None = None


class EditedRule(EditModel):
    """An entry of `rules`, whose values the site's own checks judge. Null is a key's default."""

    id: Text
    watch: Text
    above: float | None = None
    zone: Text | None = None
    door: Text | None = None
    service: Text | None = None
    direction: Text | None = None
    ahead: float | None = None
    lasting: float | None = None
    hours: Text | None = None
    severity: Text | None = None
    instruction: Text | None = None


class SiteEdit(EditModel):
    revision: Text = Field(description="Of the files that it was opened from.")
    shapes: tuple[EditedShape, ...] = Field(max_length=2 * MAX_FEATURES)
    backdrops: tuple[Backdrop, ...] = Field(max_length=MAX_STOREYS)
    sensors: tuple[EditedSensor, ...] = Field(max_length=_MAX_SENSORS)
    rules: tuple[EditedRule, ...] | None = Field(None, max_length=MAX_RULES, description="Null leaves them.")


def draft_of(site: Site, revision: str) -> SiteEdit:
    """The plan's features in their order, and then the zones and doors without a shape."""
    settings = site.settings
    return SiteEdit(
        revision=revision,
        shapes=tuple(EditedShape(origin=index, **keys) for index, keys in enumerate(_shapes(site))),
        backdrops=settings.backdrops,
        sensors=(*map(_source, settings.sources), *map(_camera, settings.cameras)),
        rules=tuple(EditedRule(**non_defaults(rule)) for rule in settings.rules),
    )


def non_defaults(entry: Backdrop | Place | RuleEntry) -> dict[str, Any]:
    """Its fields that differ from their defaults."""
    return {key: part for key, part in asdict(entry).items() if part != getattr(type(entry), key, None)}


def _shapes(site: Site) -> list[dict[str, Any]]:
    merged = {(Zone.kind, zone.id): asdict(zone) for zone in site.zones}
    merged |= {(Door.kind, door.id): asdict(door) for door in site.doors}
    features = site.drawing.features if site.drawing else ()
    shapes = [_feature(one) | merged.pop((one.kind, one.id), {}) for one in features]
    shapes += [{"kind": kind, **keys} for (kind, _), keys in merged.items()]
    for keys in shapes:
        named = (STOREY, keys["storey"]) if keys["kind"] == Floor.kind else (keys["kind"], keys["id"])
        keys[DISPLAY_NAME] = site.written_names.get(named)
    return [{key: value for key, value in keys.items() if key in EditedShape.model_fields} for keys in shapes]


def _feature(feature: Feature) -> dict[str, Any]:
    keys = {key: getattr(feature, key, None) for key in ("kind", "id", "storey", "to_storey", "to_storeys")}
    return keys | {"geometry": mapping(feature.shape)}


def _source(entry: SourceEntry) -> EditedSensor:
    return EditedSensor(
        id=entry.id,
        format=entry.format,
        doors=entry.door_of_line,
        inverted=tuple(filter(entry.inverts, entry.door_of_line)),
        zones=entry.zone_of_area,
        place=entry.place,
        ground_points=entry.ground_points,
        image=entry.image,
        storey=entry.storey,
    )


def _camera(entry: CameraEntry) -> EditedSensor:
    return EditedSensor(id=entry.id, format=VIDEO, ground_points=entry.ground_points, storey=entry.storey)
