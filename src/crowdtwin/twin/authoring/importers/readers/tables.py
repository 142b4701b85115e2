"""Tell apart the tables that a site can start from."""

from datetime import UTC
from pathlib import Path

from crowdtwin.ingest.csv_reader import MissingHeaderError
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.forms import TRACKS
from crowdtwin.ingest.recordings.frames import FileHead
from crowdtwin.ingest.recordings.juelich import is_juelich, read_juelich
from crowdtwin.ingest.tables import Recording, read_recording
from crowdtwin.twin.authoring.importers.draft import Draft, Hints
from crowdtwin.twin.authoring.importers.readers.rooms import HEADINGS, draft_rooms
from crowdtwin.twin.authoring.importers.readers.spreadsheets import MAX_ROWS, WORKBOOKS, read_spreadsheet
from crowdtwin.twin.authoring.importers.readers.tracks import draft_tracks

_ROOMS = "A sheet of rooms needs the column room, and one of capacity, storey, building, door and device"


def read_table(path: Path, hints: Hints) -> Draft:
    hint = ""
    if path.suffix.lower() not in WORKBOOKS:
        try:
            return _draft_recording(_recording(path))
        except MissingHeaderError as error:
            hint = f"{error}. "
    if grid := read_spreadsheet(path, HEADINGS):
        return draft_rooms(grid)
    raise InputError(hint + _ROOMS)


def _recording(path: Path) -> Recording:
    head = FileHead.of(path)
    return read_juelich(head) if head and is_juelich(head) else read_recording(path, UTC)


def _draft_recording(recording: Recording) -> Draft:
    if not len(recording):
        raise InputError("it has no rows under its header")
    if recording.form is TRACKS:
        return draft_tracks(recording)
    draft = Draft()
    kind = recording.form.columns[0].name
    if len(names := dict.fromkeys(recording.rows[kind].tolist())) > MAX_ROWS:
        raise InputError(f"it counts over {MAX_ROWS:,} {kind}s: make a site of each building")
    if kind == "zone":
        draft.settings = {"zones": [{"id": zone} for zone in names]}
    else:
        draft.settings = {"zones": [{"id": "all"}], "doors": [{"id": door, "into": "all"} for door in names]}
        draft.note("Every door is taken to lead from outside into one zone: else change `into` and `from`.")
    return draft
