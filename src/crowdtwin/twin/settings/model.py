"""The `model` section of a site file: a preset, and any values that differ from it."""

from typing import Annotated, TypeAlias

from pydantic import BeforeValidator

from crowdtwin.sim.settings import ModelSettings, preset_values


def _with_preset(section: object) -> object:
    """`model: evacuation` is short for `model: {preset: evacuation}`."""
    if isinstance(section, str):
        return dict(preset_values(section))
    if isinstance(section, dict) and "preset" in section:
        overrides = dict(section)
        return {**preset_values(overrides.pop("preset")), **overrides}
    return section


ModelSection: TypeAlias = Annotated[ModelSettings, BeforeValidator(_with_preset)]
