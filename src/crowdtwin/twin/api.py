"""The public Python API. Import these names from `crowdtwin.twin`."""

from crowdtwin.detectors.findings import Kind, Severity
from crowdtwin.ingest.errors import InputError
from crowdtwin.ingest.messages import decode_message
from crowdtwin.ingest.observations import DoorCounts, Observation, Rejection, TrackFrame, ZoneLevels
from crowdtwin.ingest.tables import read_recording
from crowdtwin.ingest.times import TimeForm, from_datetime, microseconds, to_datetime
from crowdtwin.sim.doors import Passage
from crowdtwin.twin.alerts.actions import Acknowledge, MarkFalse, Mute, RaiseTestAlert, UnmarkFalse
from crowdtwin.twin.alerts.events import AlertEvent, AlertState
from crowdtwin.twin.authoring.importers.choices import Role, Unit
from crowdtwin.twin.authoring.importers.draft import Hints
from crowdtwin.twin.authoring.importers.start import Started, start_site
from crowdtwin.twin.engine.engine import Engine
from crowdtwin.twin.engine.schedule_file import load_schedule
from crowdtwin.twin.engine.snapshot import Snapshot
from crowdtwin.twin.forecast.job import ForecastJob
from crowdtwin.twin.forecast.result import Forecast
from crowdtwin.twin.forecast.what_if import Surge, WhatIf, WhatIfJob, WhatIfResult
from crowdtwin.twin.service.http.listener import Exposure
from crowdtwin.twin.service.service import Service
from crowdtwin.twin.service.workers import WorkerError
from crowdtwin.twin.site.errors import SiteError
from crowdtwin.twin.site.reader import load_site
from crowdtwin.twin.site.site import Site
from crowdtwin.twin.state.figures import Basis, Figures
from crowdtwin.twin.state.memory import Memory
from crowdtwin.twin.state.people import People
from crowdtwin.twin.state.situation import (
    HeadCount,
    Mode,
    Schedule,
    ScheduleEntry,
    SetDoor,
    SetMode,
    Situation,
)
from crowdtwin.twin.studies.calibration.runner import Calibration, calibrate
from crowdtwin.twin.studies.learn import learn_counts
from crowdtwin.twin.studies.replay.batch import ReplayOptions, replay_recordings
from crowdtwin.twin.studies.simulation.events import DoorChange
from crowdtwin.twin.studies.simulation.runner import SimulationOptions, simulate
from crowdtwin.twin.studies.sweep import sweep
from crowdtwin.twin.studies.validation.runner import Validation, validate

__all__ = [
    "Acknowledge",
    "AlertEvent",
    "AlertState",
    "Basis",
    "Calibration",
    "DoorChange",
    "DoorCounts",
    "Engine",
    "Exposure",
    "Figures",
    "Forecast",
    "ForecastJob",
    "HeadCount",
    "Hints",
    "InputError",
    "Kind",
    "MarkFalse",
    "Memory",
    "Mode",
    "Mute",
    "Observation",
    "Passage",
    "People",
    "RaiseTestAlert",
    "Rejection",
    "ReplayOptions",
    "Role",
    "Schedule",
    "ScheduleEntry",
    "Service",
    "SetDoor",
    "SetMode",
    "Severity",
    "SimulationOptions",
    "Site",
    "SiteError",
    "Situation",
    "Snapshot",
    "Started",
    "Surge",
    "TimeForm",
    "TrackFrame",
    "Unit",
    "UnmarkFalse",
    "Validation",
    "WhatIf",
    "WhatIfJob",
    "WhatIfResult",
    "WorkerError",
    "ZoneLevels",
    "calibrate",
    "decode_message",
    "from_datetime",
    "learn_counts",
    "load_schedule",
    "load_site",
    "microseconds",
    "read_recording",
    "replay_recordings",
    "simulate",
    "start_site",
    "sweep",
    "to_datetime",
    "validate",
]
