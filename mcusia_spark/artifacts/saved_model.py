"""A saved model: JSON and Parquet under relative paths, so that it can be moved.

model.json               the format, the settings, and the folder that holds the rest
<version>/*.parquet      the model's arrays and its item index
<version>/users-*.parquet  the ratings that it was fitted on, a row for each user
"""

import uuid
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from mcusia_spark import __version__
from mcusia_spark.artifacts.arrays import read_arrays, write_arrays
from mcusia_spark.artifacts.dataset import (
    dataset_fields,
    dataset_from,
    migrate_dataset,
    write_blocks,
)
from mcusia_spark.artifacts.model_migration import migrate_demographics, migrate_model
from mcusia_spark.artifacts.models import (
    demographics_fields,
    demographics_from,
    model_fields,
    model_from,
)
from mcusia_spark.config import Settings, load_config
from mcusia_spark.errors import InputError
from mcusia_spark.io.storage import Location
from mcusia_spark.models.base import Context
from mcusia_spark.recommend.fitted import Fitted

FORMAT = 2
INDEX = "model.json"
_PRODUCT = "mcusia-spark"


def save_model(fitted: Fitted, inputs: dict[str, Any], where: str | Path) -> dict[str, Any]:
    """Over an earlier model, switch in one step, and keep that one for whoever is reading it."""
    home, data, context = Location.of(where), fitted.training, fitted.context
    earlier = read_index(home) if (home / INDEX).exists() else None
    version = uuid.uuid4().hex[:12]
    folder = home / version
    home.make_folder()

    demographics, name = context.demographics, fitted.config.model.name
    attributes = data.schema.profile_names
    write_blocks(data, folder, attributes)
    parts = {
        "model": model_fields(name, fitted.model),
        "demographics": demographics and demographics_fields(demographics),
        "data": dataset_fields(data, attributes),
    }
    index = {
        "product": _PRODUCT,
        "format": FORMAT,
        "release": __version__,
        "settings": fitted.config.shareable(),
        "inputs": inputs,
        **{name: write_arrays(part, folder, name) for name, part in parts.items()},
        "folder": version,
        "files": folder.names(),
        "previous": earlier and {"folder": earlier["folder"], "files": earlier["files"]},
    }
    (home / INDEX).write_json(index)
    if stale := earlier and earlier["previous"]:
        for name in stale["files"]:
            (home / stale["folder"] / name).delete_file()
        (home / stale["folder"]).delete_if_empty()
    return index


def read_index(home: Location) -> dict[str, Any]:
    if not (home / INDEX).exists():
        raise InputError(f"{home} is not a whole saved model: it has no {INDEX}")
    index = (home / INDEX).read_json()
    if not isinstance(index, dict) or index.get("product") != _PRODUCT:
        raise InputError(f"{home / INDEX} was not written by {_PRODUCT}")
    if index["format"] > FORMAT:
        raise InputError(
            f"{home} has format {index['format']}, but this release reads up to format {FORMAT}. "
            f"Upgrade {_PRODUCT}"
        )
    return index


def load_model(
    spark: SparkSession, where: str | Path, *overrides: Settings
) -> tuple[Fitted, dict[str, Any]]:
    """The model, and the validation report of the inputs that it was fitted on."""
    home = Location.of(where)
    index = read_index(home)
    folder = home / index["folder"]
    if missing := sorted(set(index["files"]) - set(folder.names())):
        raise InputError(f"{home} is not a whole saved model: {folder / missing[0]} is missing")
    saved, config = load_config(index["settings"]), load_config(index["settings"], *overrides)
    changed = [f"model.{key}" for key, value in config.model if value != getattr(saved.model, key)]
    if changed := changed + ["seed"] * (config.seed != saved.seed):
        raise InputError(f"{changed[0]} differs from the saved model's. To change it, fit again")

    name, parts = config.model.name, read_arrays(index, folder)
    if index["format"] == 1:
        parts = {
            "model": migrate_model(name, parts["model"]),
            "demographics": parts["demographics"] and migrate_demographics(parts["demographics"]),
            "data": migrate_dataset(parts),
            "inputs": parts["accounts"],
        }
    training = dataset_from(spark, parts["data"], folder, index["files"])
    demographics = parts["demographics"] and demographics_from(parts["demographics"])
    context = Context(config, training.catalogue, training.scale, demographics)
    return Fitted(model_from(name, parts["model"]), context, training), parts["inputs"]
