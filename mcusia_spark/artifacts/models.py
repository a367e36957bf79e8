"""Each model's saved fields."""

from dataclasses import fields, is_dataclass
from typing import Any, get_args, get_type_hints

from mcusia_spark.artifacts.arrays import Fields
from mcusia_spark.models.base import Model
from mcusia_spark.models.demographics import Demographics
from mcusia_spark.models.registry import MODELS


def model_fields(name: str, model: Model) -> Fields:
    return _reflected(model)


def model_from(name: str, saved: Fields) -> Model:
    return _built(MODELS[name], saved)


def demographics_fields(demographics: Demographics) -> Fields:
    return _reflected(demographics)


def demographics_from(saved: Fields) -> Demographics:
    return _built(Demographics, saved)


def _reflected(value: Any) -> Any:
    if is_dataclass(value):
        return {field.name: _reflected(getattr(value, field.name)) for field in fields(value)}
    return value


def _built(kind: Any, saved: Any) -> Any:
    for option in (kind, *get_args(kind)):
        if isinstance(saved, dict) and isinstance(option, type) and is_dataclass(option):
            hints = get_type_hints(option)
            return option(**{key: _built(hints[key], part) for key, part in saved.items()})
    return saved
