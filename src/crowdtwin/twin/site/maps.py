"""Read a map of friction, brightness or salience: XML, a table of cells, or an image."""

from datetime import UTC
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from crowdtwin.base.arrays import Floats
from crowdtwin.ingest.columns import Arrays, CellReader, Column, ColumnType
from crowdtwin.ingest.csv_reader import read_sheet
from crowdtwin.ingest.errors import InputError, quoted, suggest
from crowdtwin.ingest.times import TimeReader
from crowdtwin.sim.behaviours.environment import MAX_CELLS, RasterMap
from crowdtwin.sim.behaviours.features import FRICTIONS, SHARES
from crowdtwin.sim.behaviours.settings import CELL_SIZES, MapSettings
from crowdtwin.sim.behaviours.terrain import CELL

MAX_FILE_BYTES = 200_000_000  # bytes; chosen

_IMAGES = (".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
_CELL_SIZE = Column("cellSize", ColumnType.NUMBER, required=False)

Places = tuple[str, NDArray[np.int64]]  # how a message names each cell: a word and a number


def read_map(folder: Path, settings: MapSettings, quantity: str, storeys: tuple[str, ...]) -> RasterMap:
    """`quantity` names the column or attribute. Raises InputError: half a map would mislead."""
    path = folder / settings.file
    storey = settings.storey or storeys[0]
    if storey not in storeys:
        raise InputError(f"{path}: the plan has no storey {quoted(storey)}: {suggest(storey, storeys)}")
    columns = [Column(name, ColumnType.NUMBER) for name in ("x", "y", quantity)]
    own_size = None
    corner = (0, 0)
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise InputError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes")
        if path.suffix.lower() in _IMAGES:
            values = _read_image(path)
        elif path.suffix.lower() == ".xml":
            cells, places, own_size = _read_xml(path, columns)
            values, corner = _arrange(path, cells, places, quantity)
        else:
            sheet = read_sheet(path, columns, timezone=UTC)
            if sheet.rejections:
                raise InputError(str(sheet.rejections[0]))
            values, corner = _arrange(path, sheet.arrays, ("line", sheet.lines), quantity)
    except (OSError, ElementTree.ParseError) as error:
        raise InputError(f"{path}: {getattr(error, 'strerror', None) or error}") from error
    if own_size and settings.cell_size not in (None, own_size):
        raise InputError(f"{path}: its cellSize is {own_size:g}, but cell_size is {settings.cell_size:g}")
    cell = own_size or settings.cell_size or CELL
    left, bottom = np.array(settings.origin) + np.array(corner) * cell
    if quantity == "friction":
        values = values.clip(min=FRICTIONS[0])
    return RasterMap(values=values, cell=cell, left=left, bottom=bottom, storey=storeys.index(storey))


def _read_image(path: Path) -> Floats:
    """White is 1 and black is 0. A transparent pixel says nothing."""
    from PIL import Image

    try:
        image = Image.open(path)
    except Image.DecompressionBombError as error:
        raise InputError(f"{path} has more than {MAX_CELLS:,} pixels") from error
    with image:
        if image.width * image.height > MAX_CELLS:
            raise InputError(f"{path} has more than {MAX_CELLS:,} pixels")
        if image.mode.startswith("I;16"):
            return np.flipud(np.asarray(image, np.float32) / np.float32(65_535))
        if image.mode in ("I", "F"):
            raise InputError(f"{path} has 32-bit pixels: save it with 8 or 16 bits")
        grey, alpha = np.asarray(image.convert("RGBA").convert("LA"), np.float32).transpose(2, 0, 1)
    return np.flipud(np.where(alpha > 0, grey / 255, np.nan).astype(np.float32))


def _read_xml(path: Path, columns: list[Column]) -> tuple[Arrays, Places, float | None]:
    root = ElementTree.parse(path).getroot()
    cells = root.findall(".//{*}cell")
    reader = CellReader(TimeReader(UTC))
    arrays, faults = reader.read({column: [cell.get(column.name) for cell in cells] for column in columns})
    if faults:
        raise InputError(f"{path}, cell {min(faults) + 1}: {faults[min(faults)]}")
    if unknown := {name for name in root.attrib if "size" in name.lower()} - {_CELL_SIZE.name}:
        raise InputError(f"{path}: write {min(unknown)} as {_CELL_SIZE.name}")
    try:
        size = reader.cell(_CELL_SIZE, root.get(_CELL_SIZE.name))
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    if size < CELL_SIZES[0] or size > CELL_SIZES[1]:
        raise InputError(f"{path}: cellSize is {size:g}: give {CELL_SIZES[0]} to {CELL_SIZES[1]} m")
    return arrays, ("cell", np.arange(len(cells)) + 1), None if np.isnan(size) else size


def _arrange(path: Path, cells: Arrays, places: Places, quantity: str) -> tuple[Floats, tuple[int, int]]:
    """The listed cells as a grid, and the column and row of its lower left corner."""
    x = cells["x"]
    y = cells["y"]
    values = cells[quantity]
    least, most = FRICTIONS if quantity == "friction" else SHARES
    if not len(values):
        raise InputError(f"{path}: it lists no cell")
    for faulty, cause in (
        ((x % 1 != 0) | (y % 1 != 0), "x and y count cells, not metres: give whole numbers"),
        ((values < least) | (values > most), f"give a {quantity} of {least:g} to {most:g}"),
    ):
        if faulty.any():
            raise InputError(f"{path}, {places[0]} {places[1][faulty.argmax()]}: {cause}")
    rows = int(np.ptp(y)) + 1
    columns = int(np.ptp(x)) + 1
    if rows * columns > MAX_CELLS:
        raise InputError(f"{path} spans {columns:,} by {rows:,} cells: give at most {MAX_CELLS:,} in all")
    grid = np.full((rows, columns), np.nan, np.float32)
    grid[(y - y.min()).astype(int), (x - x.min()).astype(int)] = values
    return grid, (int(x.min()), int(y.min()))
