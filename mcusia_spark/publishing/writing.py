"""Write tables from inside the tasks that compute them.

Each task writes one file a table, under a name that a retry of the task writes again.
"""

import json
import operator
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from typing import TypeVar

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from mcusia_spark.columns import USER
from mcusia_spark.engine.partitioned import Partitioned, task_number
from mcusia_spark.io import ids
from mcusia_spark.io.storage import Location

T = TypeVar("T")
Write = Callable[[pa.Table], object]
PART = "part-"


def write_tables(
    parcels: Partitioned[tuple[dict[str, pa.Table], T]],
    nothing: T,
    folder: Location,
    schemas: Mapping[str, pa.Schema],
    exports: Sequence[str] = (),
) -> tuple[list[str], T]:
    """Write each parcel's named tables, and add up what came with them.

    The first of `schemas` is written even if it has no rows, and also in the forms of `exports`.
    Returns the names of the folders that were written, and the sum.
    """
    main = next(iter(schemas))

    def written(some: Iterable[tuple[dict[str, pa.Table], T]]) -> Iterator[tuple[set[str], T]]:
        total = nothing
        with ExitStack() as files:
            writers: dict[str, Write] = {}

            def write(name: str, table: pa.Table) -> None:
                table = table.cast(schemas[name])
                for form in ["parquet", *exports] if name == main else ["parquet"]:
                    into = name if form == "parquet" else f"{name}_{form.replace('-', '_')}"
                    shaped = _SHAPES.get(form, lambda same: same)(table)
                    if into not in writers:
                        writers[into] = _open(files, folder / into, form, shaped.schema)
                    writers[into](shaped)

            for tables, summand in some:
                total = operator.add(total, summand)
                for name, table in tables.items():
                    if len(table):
                        write(name, table)
            if main not in writers and task_number() == 0:
                write(main, schemas[main].empty_table())
        yield set(writers), total

    names, total = parcels.pipe(written).reduce(
        lambda a, b: (a[0] | b[0], operator.add(a[1], b[1]))
    )
    return sorted(names), total


def for_spreadsheets(table: pa.Table) -> pa.Table:
    """Put an apostrophe before any text that a spreadsheet would run as a formula."""
    for at, field in enumerate(table.schema):
        if pa.types.is_string(field.type):
            cells = table.column(at)
            formula = pc.match_substring_regex(cells, r"^([\t\r]|\s*[-=+@])")
            risky = pc.and_not(formula, pc.match_substring_regex(cells, r"^-\d+$"))
            quoted = pc.binary_join_element_wise("'", cells, "")
            table = table.set_column(at, field, pc.if_else(risky, quoted, cells))
    return table


def one_row_per_user(table: pa.Table) -> pa.Table:
    """Every other column as an array. A user's rows are consecutive and in order."""
    runs = pc.run_end_encode(ids.combine_chunks(table[USER]))
    edges = np.append(0, np.asarray(runs.run_ends)).astype(np.int32)
    rest = (name for name in table.column_names if name != USER)
    lists = {
        name: pa.ListArray.from_arrays(edges, ids.combine_chunks(table[name])) for name in rest
    }
    return pa.table({USER: runs.values} | lists)


_SHAPES = {"csv": for_spreadsheets, "per-user": one_row_per_user}


def _open(files: ExitStack, folder: Location, form: str, schema: pa.Schema) -> Write:
    suffix = form if form in ("csv", "jsonl") else "parquet"
    stream = files.enter_context((folder / f"{PART}{task_number():05}.{suffix}").create())
    if form == "jsonl":
        return lambda table: stream.write(
            "".join(json.dumps(row) + "\n" for row in table.to_pylist()).encode()
        )
    writer = pyarrow.csv.CSVWriter if form == "csv" else pq.ParquetWriter
    return files.enter_context(writer(stream, schema)).write_table
