"""The simulator's facade: take a plan or shapes, add people, and run."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from crowdtwin.ingest.columns import column_name
from crowdtwin.ingest.errors import InputError, listed, quoted, suggest
from crowdtwin.ingest.memory_tables import AnyPath, AnyTable, MemoryTable, table_source
from crowdtwin.sim.doors import Passage
from crowdtwin.sim.plan import Door
from crowdtwin.sim.settings import ModelSettings
from crowdtwin.twin.notebook.sites import make_site
from crowdtwin.twin.site.plugins import BehaviourFactory
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.studies.data_frames import FrameMaker, Library
from crowdtwin.twin.studies.simulation.events import DoorChange, passage_named
from crowdtwin.twin.studies.simulation.runner import SimulationOptions, SimulationSummary, simulate

# The numbers below are chosen, not fitted.
_MAX_SITES = 20_000_000  # of the lattice on which a crowd is placed
_SPARE_SITES = 1.3  # for each person, so that a crowd does not stand in ranks
_NARROWING = 0.95  # of the lattice, each time that too few of its sites are on the floor


class Simulation:
    """People on a plan. Add them, and then `run`.

    Args:
        plan: a `Site`, the path of a site file, or a shapely polygon to walk on, in metres.
        doors: with a polygon, where people leave, by id: lines on its edge, or polygons.
        obstacles: with a polygon, others that are cut out of it.
        model: `ModelSettings`, or a preset's name; by default the site's.
        behaviours: subclasses of `Behaviour`, to run after the site's own.
        seed: of where crowds are placed, and of each person's size, speed and sway.

    Raises:
        InputError: the plan is unusable.
    """

    def __init__(
        self,
        plan: Site | AnyPath | BaseGeometry,
        *,
        doors: Mapping[str, BaseGeometry] | None = None,
        obstacles: Iterable[BaseGeometry] = (),
        model: ModelSettings | str | None = None,
        behaviours: Sequence[BehaviourFactory] = (),
        seed: int = 0,
    ) -> None:
        if not isinstance(plan, Site | str | PathLike):
            site = make_site(plan, doors=doors, obstacles=obstacles)
        elif doors or obstacles:
            raise InputError("a site has doors and obstacles of its own: give them only with a polygon")
        else:
            site = plan if isinstance(plan, Site) else load_site(Path(plan))
        site = site.with_model(model) if model else site
        self.site = site.with_plugins(behaviours=behaviours) if behaviours else site
        self.seed = seed
        self._exits = [door.id for door in self.site.require_space().plan.of(Door) if not door.is_inner]
        if not self._exits:
            raise InputError(
                "the plan has no door to leave by: give one, as in doors={'exit': LineString(...)}"
            )
        self._random = np.random.default_rng(seed)
        self._people: dict[str, list[Any]] = {"id": []}
        self._ids: set[str] = set()
        self._library: Library | None = None
        self._changes: list[DoorChange] = []

    def __repr__(self) -> str:
        return f"<Simulation of {len(self._people['id']):,} people, with the doors {listed(self._exits)}>"

    def add_person(
        self,
        x: float,
        y: float,
        *,
        door: str | None = None,
        time: float = 0.0,
        speed: float | None = None,
        storey: str | None = None,
    ) -> str:
        """Add one person, and return their id.

        Args:
            x: metres on the plan.
            y: likewise.
            door: that they leave by. It may be left out where there is only one.
            time: seconds from the start at which they appear.
            speed: their free speed in m/s; by default it is drawn from the model.
            storey: by default the first.
        """
        return self.add_people(
            {"x": [x], "y": [y], "speed": [speed], "storey": [storey]}, door=door, time=time
        )[0]

    def add_crowd(
        self,
        count: int,
        area: BaseGeometry | None = None,
        *,
        door: str | None = None,
        time: float = 0.0,
        over: float = 0.0,
        storey: str | None = None,
    ) -> list[str]:
        """Add people at random places, and return their ids.

        Args:
            count: how many.
            area: a polygon to spread them over; by default the whole floor.
            door: that they leave by. It may be left out where there is only one.
            time: seconds from the start at which they appear.
            over: seconds over which they appear one by one, as a stream. If 0, all appear at once, and clear
                of each other.
            storey: by default the first.

        Raises:
            InputError: they do not fit into the area.
        """
        plan = self.site.require_space().plan
        if storey not in (None, *plan.storeys):
            raise InputError(f"the plan has no storey {quoted(storey)}: {suggest(str(storey), plan.storeys)}")
        if count < 0 or over < 0:
            raise InputError("give a count and a time of 0 or more")
        radius = self.site.settings.model.radius
        room: BaseGeometry = plan.walkable(storey or plan.storeys[0]).buffer(-radius)
        room = room if area is None else room.intersection(area)
        if not room.area:
            raise InputError("the area has no floor in it: give a polygon in metres on the plan")
        # A stream takes each place in turn, so that nobody appears on top of the one before.
        sites = self._random.permutation(_lattice(room, count, 2 * radius))
        if len(sites) < (min(count, 1) if over else count):
            raise InputError(f"{count:,} people do not fit into {room.area:,.1f} m², but {len(sites):,} do")
        x, y = np.resize(sites, (count, 2)).T
        times = time + np.linspace(0, over, count, endpoint=False)
        return self.add_people({"time": times, "x": x, "y": y, "storey": [storey] * count}, door=door)

    def add_people(self, people: AnyTable, *, door: str | None = None, time: float = 0.0) -> list[str]:
        """Add a person for each row of a data frame, and return their ids.

        Args:
            people: with the columns x and y, and any others of a people file: time, id, door, speed, storey,
                delay, journey and group.
            door: of all, if there is no such column. It may be left out where the plan has only one.
            time: seconds from the start at which all appear, if there is no such column.
        """
        table = table_source(people, "people")
        if not isinstance(table, MemoryTable):
            raise InputError(f"{table}: give a data frame here, or the file to `crowdtwin.simulate`")
        columns = {column_name(name): _cells(cells) for name, cells in table.columns.items()}
        if not {"x", "y"} <= columns.keys() or len(set(map(len, columns.values()))) > 1:
            raise InputError(f"people has the columns {listed(table.columns)}: give x and y, of one length")
        before = len(self._people["id"])
        count = len(columns["x"])
        if "id" not in columns:
            unused = (number for number in itertools.count(before + 1) if str(number) not in self._ids)
            columns["id"] = list(itertools.islice(unused, count))
        columns.setdefault("time", [time] * count)
        if "door" not in columns:
            columns["door"] = [self._exit(door)] * count
        for name in {**self._people, **columns}:
            self._people.setdefault(name, [None] * before).extend(columns.get(name, [None] * count))
        self._library = FrameMaker.like([table], self._library).library
        ids = list(map(str, columns["id"]))
        self._ids.update(ids)
        return ids

    def set_door(self, door: str, state: Passage | str, *, time: float = 0.0) -> None:
        """From `time` seconds on, a door or a stair is `open`, `closed`, `in_only` or `out_only`."""
        self._changes.append(DoorChange(time=time, door=door, state=passage_named(state)))

    def run(
        self,
        duration: float,
        *,
        every: float = 0.2,
        evacuate_at: float | None = None,
        states: bool = False,
        threads: int = 1,
        library: Library | None = None,
    ) -> SimulationSummary:
        """Simulate from the start, until everyone has left or the time is up. Each call gives the same walk.

        Args:
            duration: the most seconds to simulate.
            every: seconds between two positions of one person.
            evacuate_at: the second at which the alarm sounds, and everyone makes for the quickest exit.
            states: add what each person is doing to their rows.
            threads: the most to use. The result does not depend on it.
            library: of the data frames; by default that of the people, or else pandas.

        Returns:
            A summary, whose `tracks` is a data frame of time, id, x and y.
        """
        if not self._people["id"]:
            raise InputError("there is nobody to simulate: call add_person, add_crowd or add_people first")
        options = SimulationOptions(
            duration=duration,
            every=every,
            seed=self.seed,
            threads=threads,
            doors=tuple(self._changes),
            evacuate_at=evacuate_at,
            states=states,
        )
        return simulate(self.site, self._people, options=options, library=library or self._library)

    def _exit(self, door: str | None) -> str:
        if door is None and len(self._exits) > 1:
            raise InputError(f"say which door they leave by: give door= one of {listed(self._exits)}")
        if door is not None and door not in self._exits:
            raise InputError(f"the plan has no outer door {quoted(door)}: {suggest(door, self._exits)}")
        return door or self._exits[0]


def _cells(column: Any) -> list[Any]:
    if not isinstance(column, np.ndarray):
        return list(column)
    cells: list[Any] = (column.astype("M8[us]") if column.dtype.kind == "M" else column).tolist()
    return cells


def _lattice(room: BaseGeometry, count: int, closest: float) -> Any:
    """[site, axis]: the widest hexagonal lattice with sites to spare in the room, or else the closest."""
    left, bottom, right, top = room.bounds
    rise = math.sqrt(3) / 2  # between two rows, as a share of the spacing
    spacing = max(math.sqrt(room.area / (rise * _SPARE_SITES * max(count, 1))), closest)
    while True:
        if (right - left) * (top - bottom) / (rise * spacing**2) > _MAX_SITES:
            raise InputError("the area is too thin for its extent: add its parts one by one")
        x, y = np.meshgrid(_centred(left, right, spacing), _centred(bottom, top, rise * spacing))
        x[1::2] += spacing / 2
        sites = np.column_stack([x.ravel(), y.ravel()])[shapely.contains_xy(room, x, y).ravel()]
        if len(sites) >= _SPARE_SITES * count or spacing == closest:
            return sites
        spacing = max(_NARROWING * spacing, closest)


def _centred(low: float, high: float, spacing: float) -> Any:
    steps = (high - low) // spacing
    return (low + high) / 2 + spacing * (np.arange(steps + 1) - steps / 2)
