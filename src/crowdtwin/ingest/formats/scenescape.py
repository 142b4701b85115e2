"""Intel SceneScape: the fused tracks on `scenescape/regulated/scene/ID`."""

from collections.abc import Iterator

from msgspec import Struct

from crowdtwin.ingest.sources.payload import Name, Payload, Stamp
from crowdtwin.ingest.sources.readings import Ignored, PositionUnit, Reading, Sightings, is_person

POSITIONS = PositionUnit.METRES


class _Object(Struct):
    id: Name
    type: str
    translation: tuple[float, float, float]


class _Scene(Struct):
    id: Name
    timestamp: Stamp
    objects: list[_Object]


def read(payload: Payload) -> Iterator[Reading | Ignored]:
    # Its other topics repeat the same people in part, or hold detections whose ids last one frame.
    if "scenescape/" in payload.topic and "/regulated/" not in payload.topic:
        yield Ignored()
        return
    scene = payload.json(_Scene)
    people = {str(one.id): one.translation[:2] for one in scene.objects if is_person(one.type)}
    time = payload.time(scene.timestamp)
    yield Sightings(time=time, device=str(scene.id), ids=tuple(people), points=tuple(people.values()))
