"""Where a simulation's tracks go: to a CSV file, to Jülich text, or to arrays in memory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from crowdtwin.base.arrays import Integers
from crowdtwin.ingest.csv_writer import place_header, place_lines, start_table
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.recordings.juelich import juelich_ids, juelich_lines, start_juelich
from crowdtwin.ingest.times import SECOND
from crowdtwin.sim.behaviours.states import Activity
from crowdtwin.sim.plane import Plane
from crowdtwin.twin.studies.data_frames import DataFrame, FrameMaker
from crowdtwin.twin.studies.simulation.people import PeopleTable
from crowdtwin.twin.studies.simulation.stepper import Positions

_STATE_NAMES = np.array([activity.name.lower() for activity in Activity], object)


class SimulatedFrame(NamedTuple):
    number: int  # from 0
    places: Positions
    states: Integers | None  # each one's `Activity`, if they were asked for


@dataclass(frozen=True)
class SimulatedTracks:
    """One run's frames, `every` microseconds apart. Only a run without a file keeps them."""

    walkers: PeopleTable
    plane: Plane
    every: int
    has_states: bool
    frames: list[SimulatedFrame] = field(default_factory=list)

    @contextmanager
    def writing(self, out: Path | None) -> Iterator[Callable[[SimulatedFrame], object]]:
        """Yields the function that takes each frame. Raises InputError."""
        if out is None:
            yield self.frames.append
            return
        out.parent.mkdir(parents=True, exist_ok=True)
        if out.suffix.lower() == ".txt":
            if self.has_states or len(self.plane.storeys) > 1:
                raise InputError(f"{out}: Jülich text has no column for states or storeys: write a .csv file")
            numbers = juelich_ids(self.walkers.ids)
            with start_juelich(out, SECOND / self.every) as file:
                yield lambda frame: file.write(self._juelich_lines(frame, numbers))
        else:
            ids = np.array(self.walkers.ids, object)
            header = ["time", *place_header(self.plane.storeys), *["state"] * self.has_states]
            with start_table(out, header) as file:
                yield lambda frame: file.write(self._csv_lines(frame, ids))

    def data_frame(self, maker: FrameMaker) -> DataFrame:
        """With the columns of the CSV file."""
        numbers, who, x, y, storey = self._joined()
        schema: dict[str, type] = {"time": datetime, "id": str, "x": float, "y": float}
        seconds = (self.walkers.start + numbers * self.every) / SECOND
        columns = [seconds, np.array(self.walkers.ids, object)[who], x, y]
        if len(self.plane.storeys) > 1:
            schema["storey"] = str
            columns.append(np.array(self.plane.storeys, object)[storey])
        if self.has_states:
            schema["state"] = str
            states = [frame.states for frame in self.frames if frame.states is not None]
            columns.append(_STATE_NAMES[np.concatenate(states)])
        return maker.of_columns(schema, columns)

    def for_pedpy(self, storey: str | None) -> Any:
        """Raises InputError unless it is clear which storey is meant."""
        import pedpy  # an extra

        storeys: Sequence[str] = self.plane.storeys
        if storey not in storeys and (storey is not None or len(storeys) > 1):
            raise InputError(f"PedPy measures one storey: give storey= one of {', '.join(storeys)}")
        numbers, who, x, y, index = self._joined()
        is_there = index == storeys.index(storey or storeys[0])
        columns = (column[is_there] for column in (juelich_ids(self.walkers.ids)[who], numbers, x, y))
        rows = FrameMaker("pandas").of_columns({"id": int, "frame": int, "x": float, "y": float}, columns)
        return pedpy.TrajectoryData(rows.sort_values(["id", "frame"], ignore_index=True), SECOND / self.every)

    def _joined(self) -> tuple[Any, ...]:
        """Each row's frame number, person, x, y and storey."""
        who, x, y = map(np.concatenate, zip(*(frame.places for frame in self.frames), strict=True))
        numbers = np.repeat(np.arange(len(self.frames)), [len(frame.places.who) for frame in self.frames])
        return numbers, who, *self.plane.to_plan(x, y)

    def _juelich_lines(self, frame: SimulatedFrame, numbers: Any) -> str:
        who, x, y = frame.places
        return juelich_lines(frame.number, numbers[who], *self.plane.to_plan(x, y)[:2])

    def _csv_lines(self, frame: SimulatedFrame, ids: Any) -> str:
        who, x, y = frame.places
        time = self.walkers.time_form(self.walkers.start + frame.number * self.every)
        lines = place_lines([time], ids[who].tolist(), self.plane.to_plan(x, y), self.plane.storeys)
        if frame.states is None:
            return lines
        rows = zip(lines.split("\n")[:-1], _STATE_NAMES[frame.states].tolist(), strict=True)
        return "".join([f"{line},{state}\n" for line, state in rows])
