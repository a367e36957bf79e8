"""A run's table with a ranked list for each item, such as its audience or its similar items."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from mcusia_spark.artifacts.files import Files
from mcusia_spark.artifacts.manifest import ItemListSummary
from mcusia_spark.artifacts.records import Json
from mcusia_spark.columns import RANK
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.io.storage import Location
from mcusia_spark.publishing.inputs import Inputs
from mcusia_spark.publishing.writing import write_tables
from mcusia_spark.recommend.fitted import Fitted


@dataclass(frozen=True)
class ItemRows:
    tables: Partitioned[pa.Table]
    """The item comes first, and `rank` starts at 1. An item's rows are together, and in order."""
    schema: pa.Schema
    caps: list[str] = field(default_factory=list)

    def to_frame(self) -> DataFrame:
        return self.tables.to_frame(self.schema)


@dataclass(frozen=True)
class ItemLists:
    name: str
    """Of the table."""
    compute: Callable[[Fitted, Inputs], ItemRows]
    arguments: Json = field(default_factory=dict)
    """What shapes the table besides the inputs and settings. A retry must repeat it."""
    of_users: bool = True
    """Whether the filters of users apply to it."""
    needs_chances: bool = False

    def write(
        self, found: ItemRows, folder: Location, exports: Sequence[str]
    ) -> tuple[Files, ItemListSummary]:
        tables, schema = found.tables, found.schema
        name = self.name
        parts = tables.map(lambda table: ({name: table}, _counts(table)))
        written = write_tables(
            parts, _counts(schema.empty_table()), folder, {name: schema}, exports
        )
        rows, items, not_finite = written.total.tolist()
        return written.files, ItemListSummary(
            table=name,
            arguments=self.arguments,
            rows=rows,
            items_served=items,
            not_finite=not_finite,
            csv_escaped_cells=written.csv_escaped_cells,
        )


def _counts(table: pa.Table) -> np.ndarray:
    scores = (np.asarray(column) for column in table.columns if pa.types.is_floating(column.type))
    not_finite = sum(np.count_nonzero(~np.isfinite(values)) for values in scores)
    return np.array([len(table), np.count_nonzero(np.asarray(table[RANK]) == 1), not_finite])
