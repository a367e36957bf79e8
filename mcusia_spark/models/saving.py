"""A saved model: JSON and Parquet under relative paths, so that it can be moved.

model.json               the format, the settings, and the folder that holds the rest
<version>/*.parquet      the model's arrays and its item index
<version>/users-*.parquet  the ratings that it was fitted on, a row for each user
"""

import uuid
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from mcusia_spark import __version__
from mcusia_spark.config import Settings, load_config
from mcusia_spark.data import ids
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.census import Sizes
from mcusia_spark.data.dataset import Dataset, Shape
from mcusia_spark.data.loading import task_count
from mcusia_spark.engine.parcels import Parcels
from mcusia_spark.engine.storage import Location
from mcusia_spark.errors import InputError
from mcusia_spark.kernels.scale import Scale
from mcusia_spark.kernels.sparse import from_rows
from mcusia_spark.models.base import Context
from mcusia_spark.models.fitted import Fitted
from mcusia_spark.models.registry import MODELS
from mcusia_spark.models.state import read_state, write_state
from mcusia_spark.stages.demographics import Demographics

FORMAT = 1
INDEX = "model.json"
_PRODUCT = "mcusia-spark"
_ITEMS, _RATINGS = "items", "ratings"


def save_model(fitted: Fitted, where: str | Path) -> dict[str, Any]:
    """Over an earlier model, switch in one step, and keep that one for whoever is reading it."""
    home, data, context = Location.of(where), fitted.training, fitted.context
    earlier = read_index(home) if (home / INDEX).exists() else None
    version = uuid.uuid4().hex[:12]
    folder, item_ids = home / version, context.catalogue.ids
    home.make_folder()

    def write_users(block: Block) -> int:
        ratings = block.users(item_ids).ratings
        table = block.table
        for name, values in ((_ITEMS, ratings.indices), (_RATINGS, ratings.data)):
            table = table.append_column(name, pa.ListArray.from_arrays(ratings.indptr, values))
        (folder / _users_file(block.number)).write_parquet(table)
        return block.number

    parts = {
        "model": fitted.model,
        "catalogue": context.catalogue,
        "scale": context.scale,
        "demographics": context.demographics,
        "shape": data.shape,
        "sizes": data.sizes,
        "accounts": data.accounts,
    }
    index = {
        "product": _PRODUCT,
        "format": FORMAT,
        "release": __version__,
        "settings": fitted.config.shareable(),
        "blocks": sorted(data.blocks.map(write_users).collect()),
        **{name: write_state(part, folder, name) for name, part in parts.items()},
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


def load_model(spark: SparkSession, where: str | Path, *overrides: Settings) -> Fitted:
    home = Location.of(where)
    index = read_index(home)
    folder = home / index["folder"]
    if missing := sorted(set(index["files"]) - set(folder.names())):
        raise InputError(f"{home} is not a whole saved model: {folder / missing[0]} is missing")
    saved, config = load_config(index["settings"]), load_config(index["settings"], *overrides)
    changed = [f"model.{key}" for key, value in config.model if value != getattr(saved.model, key)]
    if changed := changed + ["seed"] * (config.seed != saved.seed):
        raise InputError(f"{changed[0]} differs from the saved model's. To change it, fit again")

    def part(name: str, kind: Any) -> Any:
        return read_state(kind, index[name], folder)

    catalogue, scale = part("catalogue", Catalogue), part("scale", Scale)
    item_ids = catalogue.ids

    def read_users(number: int) -> Block:
        table = (folder / _users_file(number)).read_parquet()
        items, values = ids.whole(table[_ITEMS]), ids.whole(table[_RATINGS])
        parts = (
            np.array(part) for part in (values.flatten(), items.flatten(), items.value_lengths())
        )
        ratings = from_rows(next(parts), next(parts), next(parts), len(item_ids))
        return Block(number, table.drop_columns([_ITEMS, _RATINGS]), ratings, item_ids)

    numbers = index["blocks"]
    blocks = Parcels.of(spark, numbers, task_count(spark, len(numbers))).map(read_users)
    shape, sizes = part("shape", Shape), part("sizes", Sizes)
    training = Dataset(spark, blocks, shape, sizes, catalogue, scale, accounts=index["accounts"])
    context = Context(config, catalogue, scale, part("demographics", Demographics))
    return Fitted(part("model", MODELS[config.model.name]), context, training)


def _users_file(block: int) -> str:
    return f"users-{block:05}.parquet"
