"""Refuse too many items: by their count, or by an estimate before they are gathered."""

import operator

import pyarrow as pa

from mcusia_spark import limits
from mcusia_spark.columns import ITEM
from mcusia_spark.errors import InputError
from mcusia_spark.io import ids
from mcusia_spark.io.tables import Table
from mcusia_spark.linalg.sketch import DistinctSketch

_SKETCH_MARGIN = 1.1


def check_catalogue_size(items: int) -> None:
    if items > limits.CATALOGUE:
        raise InputError(
            f"the catalogue has over {limits.CATALOGUE:,} items, which is the limit. "
            "Are the user and item columns the right way round?"
        )


def item_sketch(rows: pa.Table) -> DistinctSketch:
    return DistinctSketch.of(ids.keys(rows[ITEM].unique()))


def check_item_sketch(sketch: DistinctSketch) -> None:
    check_catalogue_size(int(sketch.estimate / _SKETCH_MARGIN))


def check_items_table(table: Table) -> None:
    """In the tasks: so many rows are slow to bring to the driver, and may not fit in its heap."""
    if limits.CATALOGUE < table.size <= limits.ITEM_ROWS:
        sketches = table.rows().map(operator.itemgetter(0)).map(item_sketch)
        check_item_sketch(sketches.reduce(operator.add, DistinctSketch()))
