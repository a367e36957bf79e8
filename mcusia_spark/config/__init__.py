"""Validated settings, and reading them from TOML files, presets and overrides."""

from mcusia_spark.config.loading import Settings, load_config
from mcusia_spark.config.settings import (
    MODEL_NAMES,
    Config,
    EvaluationSettings,
    GateSettings,
    InputSettings,
    ListSettings,
    ModelSettings,
    TableSettings,
)

__all__ = [
    "MODEL_NAMES",
    "Config",
    "EvaluationSettings",
    "GateSettings",
    "InputSettings",
    "ListSettings",
    "ModelSettings",
    "Settings",
    "TableSettings",
    "load_config",
]
