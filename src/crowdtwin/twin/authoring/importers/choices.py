"""What the user can say of a drawing. The command line imports this at every start, so it stays light."""

from enum import StrEnum


class Unit(StrEnum):
    METRES = "m"
    CENTIMETRES = "cm"
    MILLIMETRES = "mm"
    FEET = "ft"
    INCHES = "in"

    @property
    def metres(self) -> float:
        return {"m": 1.0, "cm": 0.01, "mm": 0.001, "ft": 0.3048, "in": 0.0254}[self]


class Role(StrEnum):
    """What a shape in a drawing stands for."""

    FLOOR = "floor"
    WALL = "wall"  # an outline of it is solid only if it is too narrow for a room
    OBSTACLE = "obstacle"  # an outline of it is solid
    EXIT = "exit"  # a way out, wherever it lies
    DOOR = "door"  # a way out if it lies on the floor's edge
    OPENING = "opening"  # a door if it swings or has floor on both sides, and else a window
    ROOM = "room"  # a floor and a zone
    ZONE = "zone"
    START = "start"  # a zone where a simulation's people begin
    LINE = "line"
    STAIRS = "stairs"
    ESCALATOR = "escalator"
    LIFT = "lift"
    IGNORE = "ignore"
