"""Start a site from tracks, counts or a sheet of rooms."""

import re
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC
from pathlib import Path

from crowdtwin.ingest.csv_reader import MissingHeaderError
from crowdtwin.ingest.errors import InputError, listed
from crowdtwin.ingest.footfall import why_only_footfall
from crowdtwin.ingest.forms import TRACKS, ZONE_LEVELS, Recording
from crowdtwin.ingest.layouts.headings import DOOR, STREETS, says
from crowdtwin.ingest.tables import read_recording
from crowdtwin.twin.authoring.importers.draft import Draft, Hints
from crowdtwin.twin.authoring.importers.readers.rooms import draft_rooms
from crowdtwin.twin.authoring.importers.readers.spreadsheets import MAX_ROWS, read_rooms
from crowdtwin.twin.authoring.importers.readers.tracks import draft_tracks
from crowdtwin.twin.site.schema import OUTSIDE

_MIN_STREETS = 3  # chosen: a building may well have doors named after two
_ROOMS = "A sheet of rooms needs the column room, and one of capacity, storey, building, door and device"


def read_table(path: Path, hints: Hints) -> Draft:
    options = hints.read_options
    try:
        recording = read_recording(path, UTC, options)
    except MissingHeaderError as error:
        if sheet := read_rooms(path, options):
            return draft_rooms(sheet)
        raise InputError(f"{error}. {_ROOMS}") from None
    if not len(recording):
        raise InputError("it has no rows under its header")
    draft = draft_tracks(recording) if recording.form is TRACKS else _draft_counts(recording)
    draft.notes[:0] = recording.notes
    # Its local times were read as UTC, so which of them come twice is not known yet.
    if left_out := [
        one for one in recording.rejections if one.rows and "same place and time" not in one.cause
    ]:
        draft.note(f"Left out {sum(one.rows for one in left_out):,} of its rows, such as {left_out[0]}.")
    if options.given:
        # Later exports are named like this one, with other dates.
        like = re.sub(r"\d[\d_.-]*\d|[\d\[\]?]", "*", path.stem) + path.suffix
        draft.settings["files"] = [{"match": like} | options.given]
    return draft


def _draft_counts(recording: Recording) -> Draft:
    kind = recording.form.columns[0].name
    if len(names := dict.fromkeys(recording.rows[kind].tolist())) > MAX_ROWS:
        raise InputError(f"it counts over {MAX_ROWS:,} {kind}s: make a site of each building")
    if recording.form is ZONE_LEVELS:
        return Draft(settings={"zones": [{"id": zone} for zone in names]})
    draft = Draft()
    doors_of = defaultdict(list)
    for door in names:
        named = recording.doors[door].belongs_to
        doors_of[named if named and named != OUTSIDE else "all"].append(door)
    entries: dict[str, dict[str, object]] = {}
    footfall = defaultdict(list)
    outdoors = "they are named like streets" if _are_streets(list(names)) else None
    for zone, doors in doors_of.items():
        cause = why_only_footfall([recording.doors[door] for door in doors])
        if cause := cause or outdoors:
            footfall[cause].extend(doors)
        entries |= {door: {"id": door} | ({"footfall": True} if cause else {"into": zone}) for door in doors}
    zones = dict.fromkeys(entry["into"] for entry in entries.values() if "into" in entry)
    draft.settings = {"zones": [{"id": zone} for zone in zones], "doors": list(entries.values())}
    if zones:
        draft.note(
            f"The doors are taken to lead from outside into {listed(zones)}: else change `into` and `from`."
        )
    if footfall:
        cause = max(footfall, key=lambda cause: len(footfall[cause]))
        doors = [door for alike in footfall.values() for door in alike]
        draft.note(f"These give footfall and no occupancy, since {cause}: {listed(doors)}.")
    return draft


def _are_streets(names: Sequence[str]) -> bool:
    """A town's counters have an in and an out too, but enclose nothing."""
    streets = [name for name in names if says(name, STREETS) and not says(name, DOOR)]
    return len(streets) >= max(_MIN_STREETS, len(names) / 2)
