"""Make DXF drawings for tests."""

import ezdxf
import shapely
from support.importing import started

MILLIMETRES, METRES, INCHES, UNITLESS = 4, 6, 1, 0


class Sheet:
    """Takes metres, and draws `scale` units to each."""

    def __init__(self, units=METRES, scale=1):
        self.document, self.scale = ezdxf.new(units=units), scale
        self.space = self.document.modelspace()

    def at(self, x, y):
        return x * self.scale, y * self.scale

    def outline(self, layer, shape):
        for ring in shapely.get_rings(shapely.get_parts(shape)):
            points = [self.at(*point) for point in ring.coords[:-1]]
            self.space.add_lwpolyline(points, close=True, dxfattribs={"layer": layer})

    def lines(self, layer, shape):
        for ring in shapely.get_parts(shape.boundary if shape.area else shape):
            for start, end in zip(ring.coords, ring.coords[1:], strict=False):
                self.space.add_line(self.at(*start), self.at(*end), dxfattribs={"layer": layer})

    def hatch(self, layer, shape):
        for part in shapely.get_parts(shape):
            hatch = self.space.add_hatch(dxfattribs={"layer": layer})
            for ring in shapely.get_rings(part):
                hatch.paths.add_polyline_path([self.at(*point) for point in ring.coords[:-1]])

    def swing(self, layer, x, y, turn):
        """A door 1 m wide, hinged at x, y."""
        if "DOOR-1000" not in self.document.blocks:
            block = self.document.blocks.new("DOOR-1000")
            block.add_line((0, 0), self.at(0, 1))
            block.add_arc((0, 0), self.scale, 0, 90)
        self.space.add_blockref("DOOR-1000", self.at(x, y), dxfattribs={"layer": layer, "rotation": turn})

    def started(self, folder, **hints):
        self.document.saveas(folder / "plan.dxf")
        return started(folder, "plan.dxf", **hints)
