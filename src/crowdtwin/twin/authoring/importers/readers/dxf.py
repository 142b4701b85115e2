"""Read a CAD drawing, whose layers' names say what its lines are."""

import codecs
import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import shapely
from ezdxf.document import Drawing
from ezdxf.filemanagement import readfile
from ezdxf.lldxf.const import DXFError
from ezdxf.lldxf.validator import is_binary_dxf_file, is_dxf_file

from crowdtwin.ingest.errors import InputError, listed, quoted, suggest
from crowdtwin.twin.authoring.importers.choices import Role, Unit
from crowdtwin.twin.authoring.importers.draft import Draft, Hints
from crowdtwin.twin.authoring.importers.drafting import scale
from crowdtwin.twin.authoring.importers.drafting.building import draw_building
from crowdtwin.twin.authoring.importers.drafting.roles import (
    is_slab,
    is_walkable,
    is_window,
    own_name,
    role_of,
)
from crowdtwin.twin.authoring.importers.drafting.shapes import Label, Shape
from crowdtwin.twin.authoring.importers.drafting.swings import find_swings, usual_leaf, with_thresholds
from crowdtwin.twin.authoring.importers.readers.dxf_annotations import room_names, without_frame
from crowdtwin.twin.authoring.importers.readers.dxf_strokes import Stroke, Strokes
from crowdtwin.twin.authoring.importers.readers.files import check_geometries

# The numbers below are chosen, not fitted.
MAX_FILE_BYTES = 128 * 2**20  # bytes

_UNITS = {1: Unit.INCHES, 2: Unit.FEET, 4: Unit.MILLIMETRES, 5: Unit.CENTIMETRES, 6: Unit.METRES}  # $INSUNITS
_SYMBOLS = (Role.DOOR, Role.OBSTACLE, Role.STAIRS)  # that a block's own name may tell
_GROUNDS = {Role.FLOOR, Role.WALL, Role.ROOM}
_MAX_IN_A_SYMBOL = 30  # strokes on a layer of walls
_SLAB_WALLED = 0.7  # the area round the walls, over that round the floor
_PARTIAL_FLOOR = 2.0  # likewise
_CHOOSE = "--layer NAME=ROLE"


def read_dxf(path: Path, hints: Hints) -> Draft:
    draft = Draft()
    document = _load(path)
    layers = _Layers(document, hints.layers)
    strokes = Strokes(document, lambda layer: layers.role(layer) is not Role.IGNORE)
    if unread := +strokes.unread:
        draft.note(f"Not read: {', '.join(f'{count:,} {kind}' for kind, count in unread.most_common(8))}.")
    found = [stroke for stroke in strokes.found if not (stroke.text and layers.is_hidden(stroke.layer))]
    shapes = _shapes(without_frame(found), layers, draft)
    unknown = [shape for shape in shapes if shape.role is Role.IGNORE]
    shapes = [shape for shape in shapes if shape.role is not Role.IGNORE]
    check_geometries([shape.geometry for shape in shapes])
    known = scale.without_strays(shapes, draft)
    shapes = known + unknown  # in which doors may yet be recognised
    swings = find_swings(shapes)
    leaf = usual_leaf(shapes, swings)
    metres = scale.unit_of(
        known, draft, told=hints.units, stated=_UNITS.get(document.units), leaf=leaf
    ).metres
    shapes = [shape for shape in with_thresholds(shapes, swings, metres) if shape.role is not Role.IGNORE]
    if not leaf:  # nothing tells doors from windows
        shapes = [replace(s, role=Role.DOOR) if s.role is Role.OPENING else s for s in shapes]
    labels = [
        Label(stroke.text, shapely.transform(stroke.geometry, lambda points: points * metres))
        for stroke in room_names(found)
    ]
    draw_building(scale.converted(shapes, lambda points: points * metres), labels, draft)
    return draft


class _Layers:
    """Their names are the same in any letter case."""

    def __init__(self, document: Drawing, told: Mapping[str, Role]) -> None:
        self._hidden = {
            layer.dxf.name.casefold(): layer.dxf.name
            for layer in document.layers
            if layer.is_off() or layer.is_frozen()
        }
        used = [entity.dxf.layer for entity in document.entitydb.values() if entity.dxf.hasattr("layer")]
        self.used = list(dict.fromkeys(used))
        known = {name.casefold() for name in self.used} | {
            layer.dxf.name.casefold() for layer in document.layers
        }
        for name in told:
            if name.casefold() not in known:
                raise InputError(f"it has no layer {quoted(name)}: {suggest(name, self.used)}")
        self._told = {name.casefold(): role for name, role in told.items()}

    def is_told(self, layer: str) -> bool:
        return layer.casefold() in self._told

    def is_hidden(self, layer: str) -> bool:
        return layer.casefold() in self._hidden and not self.is_told(layer)

    def role(self, layer: str) -> Role | None:
        return Role.IGNORE if self.is_hidden(layer) else self._told.get(layer.casefold()) or role_of(layer)


def _load(path: Path) -> Drawing:
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(
            f"it is over {MAX_FILE_BYTES // 2**20} MiB: save a copy with only walls, doors and rooms"
        )
    logging.getLogger("ezdxf").setLevel(logging.ERROR)
    try:
        return readfile(path) if is_binary_dxf_file(str(path)) else _read_trimmed(path)
    except (
        DXFError,
        OSError,
        ValueError,
        LookupError,
        StopIteration,
        OverflowError,
        AssertionError,
    ) as error:
        cause = str(error).strip() or "a part of it is missing"
        raise InputError(f"it is no sound DXF ({cause}): export it again from the CAD program") from None


def _read_trimmed(path: Path) -> Drawing:
    """ezdxf takes a byte order mark, and spaces that pad a line, for part of the value."""
    with TemporaryDirectory() as folder:
        trimmed = Path(folder, path.name)
        with path.open("rb") as lines, trimmed.open("wb") as copy:
            copy.writelines(line.removeprefix(codecs.BOM_UTF8).rstrip() + b"\n" for line in lines)
        if not is_dxf_file(str(trimmed)):
            raise ValueError("it has no sections")
        return readfile(trimmed)


def _shapes(strokes: Sequence[Stroke], layers: _Layers, draft: Draft) -> list[Shape]:
    """Those on layers of no known role are given as IGNORE."""
    strokes = _without_plan_blocks([stroke for stroke in strokes if not stroke.text])
    roles = [_role(stroke, layers) for stroke in strokes]
    roles = _without_slabs(strokes, roles, layers)
    grounds = [s for s, role in zip(strokes, roles, strict=True) if role in _GROUNDS and not _is_window(s)]
    if not grounds and None in roles:
        roles = [
            role or (Role.IGNORE if s.is_dashed else Role.WALL)
            for s, role in zip(strokes, roles, strict=True)
        ]
        draft.note("No layer's name speaks of a floor or of walls, so unknown layers were taken for walls.")
    taken: dict[Role | None, dict[str, None]] = defaultdict(dict)
    for stroke, role in zip(strokes, roles, strict=True):
        taken[role][stroke.layer] = None
    taken.pop(Role.IGNORE, None)
    unknown = taken.pop(None, {})
    hidden = [name for name in layers.used if layers.is_hidden(name) and role_of(name) is not Role.IGNORE]
    if not taken:
        names = f"Its layers are {listed(layers.used)}: say what one holds with {_CHOOSE}"
        raise InputError(
            f"its model space has no visible floor or wall. {names if layers.used else 'Draw one'}"
        )
    draft.note(f"Layers: {'; '.join(f'{listed(names)} as {role}' for role, names in taken.items())}.")
    for left_out, cause in ((unknown, "of no known use"), (hidden, "that are hidden")):
        if left_out:
            draft.note(f"Left out the layers {cause}: {listed(left_out)}. To use one, give {_CHOOSE}.")
    # With a layer for each room, the layers name them.
    names_rooms = len(taken.get(Role.ROOM, ())) > 1
    return [
        Shape(
            role or Role.IGNORE,
            stroke.geometry,
            name=own_name(stroke.layer)
            if names_rooms and role is Role.ROOM and not stroke.geometry.area
            else "",
            group=stroke.group,
        )
        for stroke, role in zip(strokes, roles, strict=True)
        if role is not Role.IGNORE
    ]


def _without_slabs(strokes: Sequence[Stroke], roles: list[Role | None], layers: _Layers) -> list[Role | None]:
    """A layer that may be the floor is not, if the walls reach much further or, for a slab, about as far."""

    def reach(wanted: Collection[Role]) -> float:
        drawn = [stroke.geometry for stroke, role in zip(strokes, roles, strict=True) if role in wanted]
        return shapely.GeometryCollection(drawn).convex_hull.area

    floors = {stroke.layer for stroke, role in zip(strokes, roles, strict=True) if role is Role.FLOOR}
    if not floors or any(is_walkable(layer) or layers.is_told(layer) for layer in floors):
        return roles
    if reach([Role.WALL]) > reach([Role.FLOOR]) * (
        _SLAB_WALLED if all(map(is_slab, floors)) else _PARTIAL_FLOOR
    ):
        return [None if role is Role.FLOOR else role for role in roles]
    return roles


def _is_window(stroke: Stroke) -> bool:
    return is_window(stroke.layer) or is_window(stroke.block)


def _without_plan_blocks(strokes: Sequence[Stroke]) -> list[Stroke]:
    """A block with walls in it is a piece of the plan, and no symbol."""
    plans = Counter(stroke.group for stroke in strokes if role_of(stroke.layer) is Role.WALL)
    return [
        replace(s, group=None, block="") if s.group is not None and plans[s.group] > _MAX_IN_A_SYMBOL else s
        for s in strokes
    ]


def _role(stroke: Stroke, layers: _Layers) -> Role | None:
    role = layers.role(stroke.layer)
    of_block = role_of(stroke.block)
    if layers.is_told(stroke.layer):
        return role
    if stroke.is_dashed and role in (Role.WALL, Role.OBSTACLE):
        return None  # above or below the cut
    if role in (None, Role.WALL, Role.FLOOR) and of_block in _SYMBOLS:
        return of_block
    if role in (None, Role.OPENING) and is_window(stroke.block):
        return Role.WALL
    return Role.IGNORE if role is None and of_block is Role.IGNORE else role
