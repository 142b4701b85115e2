"""The `model` section of a site file: a preset, and any values that differ from it."""

from contextlib import suppress
from dataclasses import replace
from typing import Annotated, TypeAlias

from pydantic import BeforeValidator

from crowdtwin.sim.settings import DECISION_INTERVAL, ModelSettings, preset_values


def coarsest(model: ModelSettings) -> ModelSettings:
    """The model at the longest step that it accepts as stable."""
    for steps in range(1, model.steps_per_decision):
        with suppress(ValueError):
            return replace(model, step=DECISION_INTERVAL / steps)
    return model


def _with_preset(section: object) -> object:
    """`model: evacuation` is short for `model: {preset: evacuation}`."""
    if isinstance(section, str):
        return dict(preset_values(section))
    if isinstance(section, dict) and "preset" in section:
        overrides = dict(section)
        return {**preset_values(overrides.pop("preset")), **overrides}
    return section


ModelSection: TypeAlias = Annotated[ModelSettings, BeforeValidator(_with_preset)]
