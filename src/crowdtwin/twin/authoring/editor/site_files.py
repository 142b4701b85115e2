"""A site's files as they were opened, and the files that an edit would give."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import count, islice
from pathlib import Path
from typing import Any, Literal

from ruamel.yaml.error import YAMLError

from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.observations import Rejection
from crowdtwin.twin.authoring.editor import rewriting
from crowdtwin.twin.authoring.editor.edits import SiteEdit, draft_of
from crowdtwin.twin.authoring.editor.renaming import drop_polled_points, lost_bookings, renamed_references
from crowdtwin.twin.authoring.editor.rewriting import LISTS, SENSOR_KEYS
from crowdtwin.twin.authoring.editor.yaml_text import YamlText, put
from crowdtwin.twin.site import document, geojson
from crowdtwin.twin.site.errors import MAX_REPORTED, Diagnostic, SiteError, read_limited
from crowdtwin.twin.site.reader import LoadedSite, read_site
from crowdtwin.twin.site.warnings import site_warnings

_SENSOR_LISTS = ("sources", "cameras")
_SIDE_EFFECT = (
    "would change more than was asked, as where an anchor shares a value: make this change in the file"
)


@dataclass(frozen=True, kw_only=True)
class EditProblem:
    """An error, which stops a save, or a warning."""

    severity: Literal["mistake", "warning"]
    cause: str
    place: str  # in the files
    shape: int | None = None  # the index in the draft of the shape that it concerns
    sensor: str | None = None
    rule: str | None = None


@dataclass(frozen=True)
class EditResult:
    findings: list[EditProblem]
    files: dict[Path, bytes] = field(default_factory=dict)  # those that change; the site file comes last

    @property
    def is_usable(self) -> bool:
        return all(finding.severity == "warning" for finding in self.findings)


class SiteFiles:
    """Raises SiteError if the files are not those of a usable site."""

    def __init__(self, file: Path) -> None:
        self.file = file
        self.files = {file: read_limited(file, document.MAX_FILE_BYTES)}
        plan = document.Document(file, self.files[file]).content.get("plan")
        self.plan_file = file.parent / str(plan) if plan else _free_plan_name(file.parent)
        if plan:
            self.files[self.plan_file] = read_limited(self.plan_file, geojson.MAX_FILE_BYTES)
        self.reading = read_site(file, self.files)
        revision = hashlib.sha256(b"\0".join(self.files.values())).hexdigest()
        self.draft = draft_of(self.reading.site, revision)

    def is_current(self) -> bool:
        if self.plan_file not in self.files and self.plan_file.exists():
            return False
        return all(path.is_file() and path.read_bytes() == content for path, content in self.files.items())

    def shapes_with_more(self) -> list[int]:
        """The indices of the shapes that have settings in the files which an edit does not hold."""
        content = self.reading.document.content
        keys = {
            (kind, str(one["id"])): set(one) for kind, key in LISTS.items() for one in content.get(key, ())
        }
        properties = [set(one["properties"]) for one in self._collection()["features"]]
        return [
            index
            for index, shape in enumerate(self.draft.shapes)
            if keys.get((shape.kind, shape.id), set()).union(*properties[index : index + 1])
            - {"kind", "id", "storey", "to_storey", "to_storeys", *shape.settings}
        ]

    def rewritten(self, draft: SiteEdit) -> EditResult:
        """Nothing is written. Raises InputError for a draft that does not stem from these files."""
        files, tree = self._rewrite(draft)
        try:
            reading = read_site(self.file, self.files | files)
        except SiteError as error:
            return EditResult(list(_findings(error.errors[:MAX_REPORTED], "mistake", draft, tree)))
        expected = deepcopy(self.reading.document.content)
        dropped = [
            EditProblem(severity="warning", cause=cause, place=self.file.name)
            for cause in drop_polled_points(expected, self.draft, draft)
        ]
        for entry, key, value in renamed_references(expected, self.draft, draft):
            entry[key] = value
        if _rest(reading.document.content) != _rest(expected) or not _holds(reading, draft):
            return EditResult(
                [EditProblem(severity="mistake", cause=f"saving {_SIDE_EFFECT}", place=self.file.name)]
            )
        if lost := lost_bookings(self.reading.site, reading.site):
            return EditResult([_booking_finding(one) for one in lost[:MAX_REPORTED]])
        # A new picture is not in the folder yet, and the page shows for itself what a picture lacks.
        warnings = [
            one for one in islice(site_warnings(*reading), MAX_REPORTED) if one.keys[:1] != ("backdrops",)
        ]
        return EditResult([*dropped, *_findings(warnings, "warning", draft, tree)], files)

    def _rewrite(self, draft: SiteEdit) -> tuple[dict[Path, bytes], Any]:
        try:
            text = YamlText(self.files[self.file])
        except (UnicodeDecodeError, YAMLError):
            raise InputError(
                f"{self.file.name} cannot be edited here: save it as plain YAML in UTF-8"
            ) from None
        untouched = text.content()
        files = {}
        collection = self._collection()
        if self.plan_file not in self.files and any(shape.is_drawn for shape in draft.shapes):
            put(text.tree, "plan", self.plan_file.name)
        features = rewriting.rewrite_shapes(text.tree, collection["features"], self.draft, draft)
        if features != collection["features"]:
            files[self.plan_file] = rewriting.plan_content(collection, features)
        rewriting.rewrite_backdrops(text.tree, self.draft, draft)
        rewriting.rewrite_sensors(text.tree, self.draft, rewriting.with_storeys_kept(self.draft, draft))
        drop_polled_points(text.tree, self.draft, draft)
        for entry, key, value in renamed_references(text.tree, self.draft, draft):
            put(entry, key, value)
        rewriting.rewrite_rules(text.tree, self.draft, draft)
        if (content := text.content()) != untouched:
            files[self.file] = content
        return files, text.tree

    def _collection(self) -> Any:
        return json.loads(self.files.get(self.plan_file, '{"type": "FeatureCollection", "features": []}'))


def _free_plan_name(folder: Path) -> Path:
    paths = (folder / f"plan{f'-{number}' * (number > 1)}.geojson" for number in count(1))
    return next(path for path in paths if not (path.exists() or path.is_symlink()))


def _rest(content: Any) -> dict[str, object]:
    """What a draft has no say in."""
    rest = {key: content[key] for key in content.keys() - {"plan", "backdrops", "rules", *LISTS.values()}}
    for key in _SENSOR_LISTS:
        entries = [entry for entry in content.get(key, ()) if not rewriting.is_removable(entry)]
        rest[key] = [{name: entry[name] for name in entry.keys() - SENSOR_KEYS} for entry in entries]
    return rest


def _holds(reading: LoadedSite, draft: SiteEdit) -> bool:
    """Whether the new files give each zone and door the settings that were asked for."""
    found, wanted = (
        {(shape.kind, shape.id): shape.settings for shape in one.shapes if shape.kind in LISTS}
        for one in (draft_of(reading.site, ""), draft)
    )
    return found == wanted


def _booking_finding(lost: Rejection) -> EditProblem:
    cause = f"change the schedule first, or it loses this entry, since {lost.cause}"
    return EditProblem(severity="mistake", cause=cause, place=f"{lost.source}, {lost.place}")


def _findings(
    errors: Sequence[Diagnostic], severity: Literal["mistake", "warning"], draft: SiteEdit, tree: Any
) -> Iterator[EditProblem]:
    drawn = [index for index, shape in enumerate(draft.shapes) if shape.is_drawn]
    named = {(LISTS.get(shape.kind), shape.id): index for index, shape in enumerate(draft.shapes)}
    for diagnostic in errors:
        shape = sensor = rule = None
        match diagnostic.keys:
            case ("features", int(index)):
                shape = drawn[index]
            case ("zones" | "doors" as key, int(index), *_):
                shape = named.get((key, tree[key][index].get("id")))
            case ("sources" | "cameras" as key, int(index), *_):
                sensor = str(tree[key][index].get("id"))
            case ("rules", int(index), *_):
                rule = str(tree["rules"][index].get("id"))
        place = ", ".join(filter(None, (diagnostic.file.name, diagnostic.place)))
        yield EditProblem(
            severity=severity, cause=diagnostic.cause, place=place, shape=shape, sensor=sensor, rule=rule
        )
