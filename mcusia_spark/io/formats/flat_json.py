"""JSON with one flat object on each line, as most logs are, which Arrow can read.

Spark takes a pass to type the columns, and another to find lines with several values. Here the
first lines give the types, and one quick pass shows whether all the others fit them.
"""

from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc
from pyarrow import json as arrow_json

from mcusia_spark.engine.partitioned import ROWS_AT_ONCE, Partitioned, rebatched
from mcusia_spark.io.formats.lines import Lines, lines_in_tasks, sum_over_lines
from mcusia_spark.io.formats.request import Request
from mcusia_spark.io.opened import Survey

_TYPES = (pa.int64(), pa.float64(), pa.bool_(), pa.string())
# Arrow reads an integer past 64 bits as a float, which would merge ids.
_LARGEST_EXACT = 2**53


@dataclass(frozen=True)
class FlatJson:
    schema: pa.Schema
    survey: Survey


@dataclass(frozen=True)
class _Count:
    rows: int = 0
    all_fit: bool = True

    def __add__(self, other: "_Count") -> "_Count":
        return _Count(self.rows + other.rows, self.all_fit and other.all_fit)


def flat_json(request: Request) -> FlatJson | None:
    """None unless Spark would find these very columns, in every file, and nothing amiss."""
    if request.charset != "utf-8" or request.settings.options:
        return None
    head = _parsed(pa.array(request.first_bytes.splitlines(), pa.binary()))
    if not head:
        return None
    # Spark sorts the names, and leaves times as text.
    types = {
        field.name: pa.string() if pa.types.is_timestamp(field.type) else field.type
        for field in sorted(head.schema, key=lambda field: field.name)
    }
    if not all(kind in _TYPES for kind in types.values()):
        return None
    schema = pa.schema(types)
    count = sum_over_lines(request.files, partial(_counted, schema), _Count())
    if not count.all_fit:
        return None
    lines = lines_in_tasks(request.files)
    scan = partial(_scan, lines, schema) if lines else None
    return FlatJson(schema, Survey(count.rows, scan=scan))


def _counted(schema: pa.Schema, some: Lines) -> _Count:
    rows = _parsed(some.lines, schema)
    if rows is None:
        return _Count(all_fit=False)
    return _Count(len(rows), all_fit=not rows or all(map(_is_plain, rows.columns)))


def _is_plain(column: pa.ChunkedArray) -> bool:
    """A column of nulls may be one that its file lacks."""
    if column.null_count == len(column):
        return False
    return column.type != pa.float64() or pc.max(pc.abs(column)).as_py() < _LARGEST_EXACT


def _scan(
    lines: Partitioned[pa.Array], schema: pa.Schema, names: list[str]
) -> Partitioned[pa.Table]:
    tables = lines.map(lambda some: _read(_filled(some), schema).select(names))
    return tables.pipe(partial(rebatched, rows=ROWS_AT_ONCE))


def _parsed(lines: pa.Array, schema: pa.Schema | None = None) -> pa.Table | None:
    """None unless each line is one object, which fits the schema if one is given."""
    lines = _filled(lines)
    if pc.starts_with(lines, "{").false_count or pc.ends_with(lines, "}").false_count:
        return None
    try:
        rows = _read(lines, schema)
        rows.validate(full=True)
    except pa.ArrowInvalid:
        return None
    return rows if len(rows) == len(lines) else None


def _filled(lines: pa.Array) -> pa.Array:
    return lines.filter(pc.greater(pc.binary_length(lines), 0))


def _read(lines: pa.Array, schema: pa.Schema | None) -> pa.Table:
    text = pc.binary_join(pa.ListArray.from_arrays([0, len(lines)], lines), b"\n")[0].as_buffer()
    if not text.size:
        return (schema or pa.schema([])).empty_table()
    return arrow_json.read_json(
        pa.BufferReader(text),
        arrow_json.ReadOptions(use_threads=False, block_size=text.size),
        arrow_json.ParseOptions(schema, unexpected_field_behavior="error" if schema else "infer"),
    )
