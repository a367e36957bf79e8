"""The saved fields of the data that a model was fitted on."""

from collections.abc import Sequence
from dataclasses import asdict

import numpy as np
import pyarrow as pa
from pyspark.sql import SparkSession

from mcusia_spark.artifacts.arrays import Fields
from mcusia_spark.columns import ATTRIBUTE_MARK, USER
from mcusia_spark.data.blocks import KEY, Block
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset, Schema
from mcusia_spark.data.loading import task_count
from mcusia_spark.data.scale import Scale
from mcusia_spark.data.statistics import Sizes
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.io import ids
from mcusia_spark.io.storage import Location
from mcusia_spark.linalg.sparse import from_rows

_ITEMS, _RATINGS = "items", "ratings"


def write_blocks(data: Dataset, folder: Location, attributes: Sequence[str]) -> dict[str, int]:
    """Write the users with only these attributes. Returns each file's name and size in bytes."""
    item_ids = data.catalogue.ids
    columns = [USER, KEY, *(ATTRIBUTE_MARK + name for name in attributes)]

    def write(block: Block) -> tuple[str, int]:
        ratings = block.users(item_ids).ratings
        table = block.table.select(columns)
        for name, values in ((_ITEMS, ratings.indices), (_RATINGS, ratings.data)):
            table = table.append_column(name, pa.ListArray.from_arrays(ratings.indptr, values))
        name = _users_file(block.number)
        return name, (folder / name).write_parquet(table)

    return dict(sorted(data.blocks.map(write).collect()))


def dataset_fields(data: Dataset, attributes: Sequence[str]) -> Fields:
    return {
        "catalogue": vars(data.catalogue),
        "scale": asdict(data.scale),
        "shape": asdict(data.schema) | {"profile_names": list(attributes)},
        "sizes": asdict(data.sizes),
    }


def migrate_dataset(index: Fields) -> Fields:
    """From the whole index of format 1."""
    return {name: index[name] for name in ("catalogue", "scale", "shape", "sizes")}


def dataset_from(
    spark: SparkSession, saved: Fields, folder: Location, files: Sequence[str]
) -> Dataset:
    """`files` names all files of the saved model."""
    catalogue = Catalogue(**saved["catalogue"])
    item_ids = catalogue.ids

    def read(number: int) -> Block:
        table = (folder / _users_file(number)).read_parquet()
        items, values = ids.combine_chunks(table[_ITEMS]), ids.combine_chunks(table[_RATINGS])
        parts = [
            np.array(part) for part in (values.flatten(), items.flatten(), items.value_lengths())
        ]
        ratings = from_rows(parts[0], parts[1], parts[2], len(item_ids))
        return Block(number, table.drop_columns([_ITEMS, _RATINGS]), ratings, item_ids)

    schema = Schema(**saved["shape"])
    numbers = [number for number in range(schema.blocks) if _users_file(number) in files]
    blocks = Partitioned.of(spark, numbers, task_count(spark, len(numbers))).map(read)
    return Dataset(blocks, schema, Sizes(**saved["sizes"]), catalogue, Scale(**saved["scale"]))


def _users_file(block: int) -> str:
    return f"users-{block:05}.parquet"
