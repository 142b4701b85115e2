"""Time `init` on architects' drawings of growing size, and check that each room has its zone and door.

python benchmarks/importing.py
"""

import time
from pathlib import Path
from tempfile import TemporaryDirectory

import ezdxf
import numpy as np
import shapely

from crowdtwin.twin.authoring.importers.start import start_site

ROOM = 5000  # mm to a side
WALL, CORRIDOR = 200, 3000


def draw_offices(path: Path, rows: int, columns: int) -> None:
    """Rows of named rooms along corridors: double-line walls, door blocks, desks and columns."""
    document = ezdxf.new(units=4)
    space, door, desk = document.modelspace(), document.blocks.new("D900"), document.blocks.new("B17")
    door.add_line((0, 0), (0, 900))
    door.add_arc((0, 0), 900, 0, 90)
    desk.add_lwpolyline([(0, 0), (1600, 0), (1600, 800), (0, 800)], close=True)
    desk.add_circle((800, -200), 250)
    height = rows * (ROOM + CORRIDOR)
    voids = [shapely.box(-CORRIDOR, 0, -WALL, height - WALL), shapely.box(-2 * CORRIDOR, 500, -WALL, 2500)]
    for row, column in np.ndindex(rows, columns):
        x, y = column * ROOM, row * (ROOM + CORRIDOR) + CORRIDOR
        voids += [
            shapely.box(x, y, x + ROOM - WALL, y + ROOM - WALL),
            shapely.box(x + 300, y - 2 * WALL, x + 1200, y + WALL),
            shapely.box(x - ROOM / 2, y - CORRIDOR, x + ROOM - WALL, y - WALL),
        ]
        space.add_blockref("D900", (x + 300, y), dxfattribs={"layer": "A-DOOR"})
        space.add_blockref("B17", (x + 2500, y + 3000), dxfattribs={"layer": "A-FURN", "rotation": 10})
        space.add_text(f"Room {row}.{column}", dxfattribs={"insert": (x + 2000, y + 1500)})
    walls = shapely.box(-CORRIDOR - WALL, -WALL, columns * ROOM, height) - shapely.union_all(voids)
    for ring in shapely.get_rings(shapely.get_parts(walls.simplify(1))):
        for start, end in zip(ring.coords, ring.coords[1:], strict=False):
            space.add_line(start, end, dxfattribs={"layer": "A-WALL"})
    document.saveas(path)


def main() -> None:
    for rows, columns in ((3, 8), (10, 25), (20, 50)):
        with TemporaryDirectory() as folder:
            draw_offices(drawing := Path(folder, "offices.dxf"), rows, columns)
            began = time.process_time()
            site = start_site(drawing, Path(folder, "site")).site
            took = time.process_time() - began
            inner = sum(door.from_zone is not None for door in site.doors)
            if (len(site.zones), inner, len(site.doors)) != (rows * columns + 1, rows * columns, inner + 1):
                raise SystemExit(f"{rows * columns} rooms gave {len(site.zones)} zones, {inner} inner doors")
            print(f"{rows * columns} rooms: {len(site.zones)} zones, {len(site.doors)} doors in {took:.1f} s")


if __name__ == "__main__":
    main()
