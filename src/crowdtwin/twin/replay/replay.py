"""Run recordings through the engine and write the reports."""

import csv
import heapq
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import astuple, dataclass, fields
from pathlib import Path

import msgspec

from crowdtwin.ingest.tables import read_recording
from crowdtwin.ingest.times import NEVER, microseconds
from crowdtwin.twin.alerts.events import written
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.engine.rows import ForecastRow, OccupancyRow
from crowdtwin.twin.site.site import Site


@dataclass(frozen=True, kw_only=True)
class ReplayOptions:
    every: float = 1.0  # s
    horizons: tuple[float, ...] | None = None
    forecast: bool = True
    since: int = -NEVER
    paths: bool = False
    threads: int = 1


def replay(site: Site, files: Sequence[Path], out: Path, options: ReplayOptions) -> None:
    recordings = [read_recording(path, site.timezone) for path in files]
    form, engine, every = recordings[0].time_form, Engine(site), microseconds(options.every)
    observations = list(heapq.merge(*(r.decoded.observations for r in recordings), key=lambda o: o.time))
    for observation in observations:
        engine.submit(observation)
    out.mkdir(parents=True, exist_ok=True)
    headers = {
        "occupancy": [field.name for field in fields(OccupancyRow)],
        "forecast": [field.name for field in fields(ForecastRow)],
        "paths": ["time", "horizon", "id", "x", "y"],
        "scores": ["time", "score"],
    }
    with ExitStack() as stack:
        tables = {
            name: csv.writer(stack.enter_context((out / f"{name}.csv").open("w", newline="")))
            for name in headers
        }
        alerts = stack.enter_context((out / "alerts.jsonl").open("wb"))
        for name, header in headers.items():
            tables[name].writerow(header)
        first, last = max(observations[0].time, options.since), observations[-1].time
        for now in range(-(-first // every) * every, last + 1, every):
            events = [written(event, form) for event in engine.advance(now) if event.time >= options.since]
            alerts.write(msgspec.json.Encoder().encode_lines(events))
            snapshot = engine.snapshot()
            tables["occupancy"].writerows(map(astuple, snapshot.rows(form)))
            tables["scores"].writerow((form(now), round(snapshot.score, 3)))
            if options.forecast:
                forecast = engine.forecast_job(options.horizons, paths=options.paths).run(options.threads)
                engine.submit(forecast)
                tables["forecast"].writerows(map(astuple, forecast.rows(form)))
                if paths := forecast.paths:
                    for horizon, xs, ys in zip(
                        forecast.horizons, paths.x.round(3), paths.y.round(3), strict=True
                    ):
                        rows = zip(paths.ids.tolist(), xs.tolist(), ys.tolist(), strict=True)
                        tables["paths"].writerows((form(now), horizon, *row) for row in rows)
