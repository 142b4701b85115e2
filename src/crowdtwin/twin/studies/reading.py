"""Read a file of tracks or counts for a site: with its options, its names and its camera."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np

from crowdtwin.ingest.errors import InputError, listed, quoted
from crowdtwin.ingest.footfall import why_only_footfall
from crowdtwin.ingest.forms import TRACKS, ZONE_LEVELS, DoorSummary, Recording
from crowdtwin.ingest.memory_tables import MemoryTable, TableSource
from crowdtwin.ingest.observations import Rejection
from crowdtwin.ingest.read_options import KnownPlaces, ReadOptions, option
from crowdtwin.ingest.recordings.frames import FileHead
from crowdtwin.ingest.recordings.mot import read_mot
from crowdtwin.ingest.tables import read_columns, read_recording
from crowdtwin.twin.site.site import Site


def read_input(path: TableSource, site: Site) -> Recording:
    """Any file that `read_recording` reads, MOTChallenge text, or a table in memory. Raises InputError."""
    options = ReadOptions.for_file(Path(path.name), site.settings.files)
    known = known_places(site)
    if isinstance(path, MemoryTable):
        recording = read_columns(path.columns, site.timezone, options, known, source=path.name)
    else:
        recording = read_recording(path, site.timezone, options, known, partial(_read_boxes, site, options))
    if recording.notes and recording.form is not TRACKS and len(recording):
        kind, ids = ("zone", known.zones) if recording.form is ZONE_LEVELS else ("door", known.doors)
        names = dict.fromkeys(recording.rows[kind].tolist())
        if names.keys().isdisjoint(ids.values()):
            raise InputError(
                f"{path}: {recording.notes[0]} But the site has no {kind} {listed(names)}: add it to the "
                f"site file, or give {option(kind, 'HEADING')} or, for all rows, {option('name', 'ID')}"
            )
    return recording


def known_places(site: Site) -> KnownPlaces:
    """The site's doors and zones, by id and by display name."""

    def by_name(ids: Iterable[str], names: Mapping[str, str]) -> dict[str, str]:
        pairs = [(names.get(place, place), place) for place in ids]
        return {name.casefold(): place for name, place in pairs} | {p.casefold(): p for _, p in pairs}

    names = site.display_names
    return KnownPlaces(
        by_name((door.id for door in site.doors), names.doors), by_name(site.zone_ids, names.zones)
    )


def remarks(recording: Recording) -> list[Rejection]:
    """Its notes, in the form in which commands report on their input."""
    return [
        Rejection(source=recording.source, place="columns", cause=note, rows=0) for note in recording.notes
    ]


def without_unfinished(recording: Recording, now: int) -> Recording:
    """An export lists the present interval, and often the rest of the day, before they have ended."""
    rows = recording.rows
    if not (
        recording.notes and "start" in rows and len(recording) and rows["time"][0] <= now < rows["time"][-1]
    ):
        return recording
    ended = int(np.searchsorted(rows["time"], now, side="right"))
    cause = "their intervals have not ended yet"
    late = Rejection(source=recording.source, place="the last rows", cause=cause, rows=len(recording) - ended)
    rows = {name: column[:ended] for name, column in rows.items()}
    return replace(recording, rows=rows, rejections=(*recording.rejections, late))


def footfall_doors(site: Site, recordings: Sequence[Recording]) -> dict[str, str]:
    """The counted doors of each zone whose occupancy the files cannot give, with the cause."""
    doors = {door.id: door for door in site.doors}
    sides: dict[str, tuple[list[DoorSummary], list[DoorSummary]]] = defaultdict(lambda: ([], []))
    counted = [(doors[d], one) for r in recordings for d, one in r.doors.items() if d in doors]
    for door, summary in counted:
        for side, zone in enumerate((door.into, door.from_zone)):
            if zone:
                sides[zone][side].append(summary)
    causes = {zone: why_only_footfall(*summaries) for zone, summaries in sides.items()}
    return {
        door.id: f"no occupancy of {quoted(zone)}, since {causes[zone]}"
        for door, _ in counted
        for zone in (door.from_zone, door.into)
        if zone and causes[zone]
    }


def with_footfall(site: Site, footfall: Mapping[str, str]) -> Site:
    """The site with those doors counting for no zone. Raises InputError for doors on its plan."""
    if site.plan and not {feature.id for feature in site.plan.features if feature.kind == "door"}.isdisjoint(
        footfall
    ):
        raise InputError(footfall_refusal(footfall))
    doors = tuple(
        replace(door, into=None, from_zone=None, footfall=True) if door.id in footfall else door
        for door in site.settings.doors
    )
    return replace(site, settings=replace(site.settings, doors=doors))


def footfall_remarks(footfall: Mapping[str, str]) -> Iterator[Rejection]:
    for door, cause in footfall.items():
        yield Rejection(source=f"door {quoted(door)}", place="footfall only", cause=cause, rows=0)


def footfall_refusal(footfall: Mapping[str, str]) -> str:
    return (
        f"the counts of {listed(footfall)} give {next(iter(footfall.values()))}. For their footfall alone, "
        "list such a door in the site file with `footfall: true` in place of `into`"
    )


def _read_boxes(site: Site, options: ReadOptions, head: FileHead) -> Recording:
    cameras = site.settings.cameras
    lead = f"{head.path} reads as MOTChallenge boxes, which need"
    if len(cameras) != 1:
        raise InputError(f"{lead} a site with one camera, and this one has {len(cameras)}")
    camera = cameras[0]
    fps = options.fps or camera.fps
    if not fps or camera.ground is None:
        raise InputError(f"{lead} `fps` and `ground_points` for camera {quoted(camera.id)} in the site file")
    boxes = read_mot(head, camera.ground, fps)
    if camera.storey is None:
        return boxes
    return replace(boxes, rows=boxes.rows | {"storey": np.full(len(boxes), camera.storey, object)})
