"""The `model` section of a site file."""

from typing import TypeAlias

from crowdtwin.sim.settings import ModelSettings

ModelSection: TypeAlias = ModelSettings
