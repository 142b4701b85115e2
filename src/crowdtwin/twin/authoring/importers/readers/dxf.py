"""Read a CAD drawing, whose layers' names say what its lines are."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import shapely
from ezdxf.document import Drawing
from ezdxf.filemanagement import readfile
from ezdxf.lldxf.const import DXFError

from crowdtwin.ingest.errors import InputError, listed, quoted, suggest
from crowdtwin.twin.authoring.importers.choices import Role, Unit
from crowdtwin.twin.authoring.importers.draft import Draft, Hints
from crowdtwin.twin.authoring.importers.drafting import scale
from crowdtwin.twin.authoring.importers.drafting.building import draw_building
from crowdtwin.twin.authoring.importers.drafting.roles import role_of
from crowdtwin.twin.authoring.importers.drafting.shapes import Label, Shape
from crowdtwin.twin.authoring.importers.readers.dxf_strokes import Stroke, Strokes
from crowdtwin.twin.authoring.importers.readers.files import check_geometries

# The numbers below are chosen, not fitted.
MAX_FILE_BYTES = 128 * 2**20  # bytes

_UNITS = {1: Unit.INCHES, 2: Unit.FEET, 4: Unit.MILLIMETRES, 5: Unit.CENTIMETRES, 6: Unit.METRES}  # $INSUNITS
_SYMBOLS = (Role.DOOR, Role.OBSTACLE, Role.STAIRS)  # that a block's own name may tell
_GROUNDS = {Role.FLOOR, Role.WALL, Role.ROOM}
_MAX_IN_A_SYMBOL = 30  # strokes on a layer of walls
_CHOOSE = "--layer NAME=ROLE"


def read_dxf(path: Path, hints: Hints) -> Draft:
    draft = Draft()
    document = _load(path)
    layers = _Layers(document, hints.layers)
    strokes = Strokes(document, lambda layer: layers.role(layer) is not Role.IGNORE)
    if unread := +strokes.unread:
        draft.note(f"Not read: {', '.join(f'{count:,} {kind}' for kind, count in unread.most_common(8))}.")
    shapes = _shapes([stroke for stroke in strokes.found if not stroke.text], layers, draft)
    check_geometries([shape.geometry for shape in shapes])
    shapes = scale.without_strays(shapes, draft)
    to_metres = scale.to_metres(shapes, draft, told=hints.units, stated=_UNITS.get(document.units))
    labels = [
        Label(stroke.text, shapely.transform(stroke.geometry, to_metres))
        for stroke in strokes.found
        if _is_name(stroke.text) and not layers.is_hidden(stroke.layer)
    ]
    labels.sort(key=lambda label: not label.text[0].isalpha())  # a name before a room's number or size
    draw_building(scale.converted(shapes, to_metres), labels, draft)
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
        return readfile(path)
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


def _shapes(strokes: Sequence[Stroke], layers: _Layers, draft: Draft) -> list[Shape]:
    strokes = _without_plan_blocks(strokes)
    roles = [_role(stroke, layers) for stroke in strokes]
    if not _GROUNDS & set(roles) and None in roles:
        roles = [role or Role.WALL for role in roles]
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
    for left_out, cause in ((unknown, "whose names say nothing"), (hidden, "that are hidden")):
        if left_out:
            draft.note(f"Left out the layers {cause}: {listed(left_out)}. To use one, give {_CHOOSE}.")
    pairs = zip(strokes, roles, strict=True)
    return [Shape(role, s.geometry, group=s.group) for s, role in pairs if role and role is not Role.IGNORE]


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
    is_vague = role in (None, Role.WALL, Role.FLOOR) and not layers.is_told(stroke.layer)
    return of_block if is_vague and of_block in _SYMBOLS else role


def _is_name(text: str) -> bool:
    """Not a simulator's parameter, nor a measure."""
    return bool(text) and "=" not in text and not text.endswith(("m²", "m2", " m", " SF"))
