"""The forms in which a table is written: Parquet, and the exports of `output.formats`."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark.io import ids

SUFFIXES = {
    "parquet": "parquet",
    "per-user": "parquet",
    "csv": "csv",
    "csv-raw": "csv",
    "jsonl": "jsonl",
}
SPARK_WRITERS = {
    "parquet": ("parquet", {}),
    "jsonl": ("json", {"ignoreNullFields": "false"}),
    "csv": (
        "csv",
        {
            "header": "true",
            "escape": '"',
            "ignoreLeadingWhiteSpace": "false",
            "ignoreTrailingWhiteSpace": "false",
        },
    ),
}
"""Spark's format and options for each suffix."""


def table_name(name: str, form: str) -> str:
    return name if form == "parquet" else f"{name}_{form.replace('-', '_')}"


def in_form(table: pa.Table, form: str) -> tuple[pa.Table, int]:
    """The table as an export has it, and how many of its cells were escaped."""
    if form == "csv":
        return for_spreadsheets(table)
    return one_row_per_list(table) if form == "per-user" else table, 0


def for_spreadsheets(table: pa.Table) -> tuple[pa.Table, int]:
    """Put an apostrophe before any text that a spreadsheet would run, and count those cells."""
    changed = 0
    for at, field in enumerate(table.schema):
        if pa.types.is_string(field.type):
            cells = table.column(at)
            formula = pc.match_substring_regex(cells, r"^([\t\r]|\s*[-=+@])")
            risky = pc.and_not(formula, pc.match_substring_regex(cells, r"^-\d+$"))
            quoted = pc.binary_join_element_wise("'", cells, "")
            table = table.set_column(at, field, pc.if_else(risky, quoted, cells))
            changed += pc.sum(risky, min_count=0).as_py()
    return table, changed


def one_row_per_list(table: pa.Table) -> pa.Table:
    """Every column but the first as an array. A list's rows are consecutive and in order."""
    owner, *rest = table.column_names
    runs = pc.run_end_encode(ids.combine_chunks(table[owner]))
    edges = np.append(np.int32(0), np.asarray(runs.run_ends))
    lists = {
        name: pa.ListArray.from_arrays(edges, ids.combine_chunks(table[name])) for name in rest
    }
    return pa.table({owner: runs.values} | lists)
