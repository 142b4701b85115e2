"""One round of reads from a device, as observations."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from crowdtwin.ingest.columns import MAX_NUMBER
from crowdtwin.ingest.forms import ObservationFields
from crowdtwin.ingest.observations import DoorCounts, Observation, ZoneLevels
from crowdtwin.ingest.polling.points import Client, DeviceError, Point, PointError

_MAX_IN_A_ZONE = 1e6  # people; more is a wrong type or word order; chosen


@dataclass(frozen=True)
class PolledLevel:
    zone: str
    count: Point
    scale: float = 1.0


@dataclass(frozen=True)
class PolledTotals:
    door: str
    entered: Point
    left: Point
    scale: float = 1.0


def read_round(
    client: Client, wanted: Sequence[PolledLevel | PolledTotals], *, source: str, clock: Callable[[], int]
) -> tuple[list[Observation], list[str]]:
    """What could be read, and why the rest could not. A zone or a door that fails gives no row at all."""
    levels: dict[str, float] = {}
    totals: dict[str, list[float]] = {}
    problems = []
    for each in wanted:
        try:
            if isinstance(each, PolledLevel):
                levels[each.zone] = _people(client, each.count, each.scale, _MAX_IN_A_ZONE)
            else:
                ways = each.entered, each.left
                totals[each.door] = [_people(client, way, each.scale, MAX_NUMBER) for way in ways]
        except PointError as error:
            problems.append(str(error))
        except DeviceError as error:  # each further point would only wait as long
            client.close()
            problems.insert(0, str(error))
            break
    now = clock()
    stamp = ObservationFields(source=source, time=now, received=now)
    observations: list[Observation] = []
    if totals:
        doors = np.array([*totals])
        (entered, left) = np.array([*totals.values()]).T
        observations.append(DoorCounts(**stamp, doors=doors, entered=entered, left=left, running_total=True))
    if levels:
        observations.append(
            ZoneLevels(**stamp, zones=np.array([*levels]), counts=np.array([*levels.values()]))
        )
    return observations, problems


def _people(client: Client, point: Point, scale: float, most: float) -> float:
    try:
        people = client.read(point) * scale
    except PointError as error:
        raise PointError(f"{point}: {error}") from error
    if not 0 <= people <= most:
        raise PointError(f"{point}: its value is negative, far too large or no number")
    return people
