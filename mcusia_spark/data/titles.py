"""Items' titles, where they stand in the events and not in an items table."""

from collections.abc import Iterator

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark.columns import ITEM, TITLE
from mcusia_spark.data.blocks import by_key
from mcusia_spark.engine.partitioned import ShuffleKey
from mcusia_spark.io import ids

NO_TITLES = pa.schema({ITEM: pa.string(), TITLE: pa.string()}).empty_table()
_COUNT = "count_all"


def title_counts(rows: pa.Table) -> pa.Table:
    """How often each item has each title."""
    titles = pc.utf8_trim_whitespace(rows[TITLE])
    titled = pa.table({ITEM: rows[ITEM], TITLE: titles}).filter(pc.not_equal(titles, ""))
    counts = titled.group_by([ITEM, TITLE], use_threads=False).aggregate([([], _COUNT)])
    return pa.table(
        {ITEM: ids.canonical(counts[ITEM]), TITLE: counts[TITLE], _COUNT: counts[_COUNT]}
    )


def by_item(parts: list[pa.Table], blocks: int) -> Iterator[tuple[ShuffleKey, pa.Table]]:
    """`title_counts`, keyed so that all those of one item meet."""
    counts = pa.concat_tables(parts)
    return by_key(counts, ids.keys(counts[ITEM]), blocks)


def most_frequent_titles(counts: pa.Table) -> pa.Table:
    """A row for each item. A tie goes to the title that sorts first."""
    totals = counts.group_by([ITEM, TITLE], use_threads=False).aggregate([(_COUNT, "sum")])
    ordered = totals.sort_by([(f"{_COUNT}_sum", "descending"), (TITLE, "ascending")])
    _, items = ids.indexed(ordered[ITEM])
    _, first = np.unique(items, return_index=True)
    return ordered.select([ITEM, TITLE]).take(first)
