"""The Spark expressions that hand a table's columns to the tasks that validate them."""

import operator
import re
from dataclasses import replace
from functools import reduce

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T
from pyspark.sql.pandas.types import to_arrow_type

from mcusia_spark.columns import (
    ATTRIBUTE_MARK,
    BASKET,
    EVENT,
    FACTOR,
    ITEM,
    QUANTITY,
    RANK,
    RATING,
    SCORE,
    TIME,
    USER,
)
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.io import content
from mcusia_spark.io.counts import RowStatus
from mcusia_spark.io.dialect import Dialect, Row
from mcusia_spark.io.mapping import ColumnMapping
from mcusia_spark.io.numbers import is_number
from mcusia_spark.io.opened import MALFORMED, STATUS, Opened
from mcusia_spark.io.specs import plain

TIME_TYPES = T.DateType | T.TimestampType | T.TimestampNTZType
LIST_MARK = "\x1f"
"""Ends each element of an array column once it is text."""


def with_status(opened: Opened, mapping: ColumnMapping, other_headers: list[Row]) -> Opened:
    """For a text source, add what Spark can tell of each row: a header, a malformed line."""
    if MALFORMED not in opened.frame.columns:
        return opened
    status = F.when(F.col(MALFORMED).isNotNull(), RowStatus.MALFORMED.value)
    if opened.dialect:
        dialect = replace(opened.dialect, above=opened.dialect.above + other_headers)
        status = _status_of_line(opened, dialect, mapping)
    status = status.otherwise(RowStatus.USED.value).cast(T.ByteType())
    return replace(opened, frame=opened.frame.withColumn(STATUS, status))


def raw_rows(
    opened: Opened, mapping: ColumnMapping, whole_lines: bool = False
) -> Partitioned[pa.Table]:
    """A column for each role and attribute, and any status and malformed line."""
    if not whole_lines and (scanned := _scanned(opened, mapping)):
        return scanned
    present = opened.frame.columns
    columns = [_simplified(opened, role, at).alias(role) for role, at in mapping.roles.items()]
    for at in mapping.attributes:
        text = _as_text(opened.cell(at), opened.type_of(at))
        columns.append(text.alias(ATTRIBUTE_MARK + opened.names[at].strip()))
    for kind, places in mapping.described_by.items():
        read = _as_vector if kind is content.EMBEDDING else _as_text
        named = {opened.names[at].strip(): at for at in places}
        for name, at in named.items():
            columns.append(read(opened.cell(at), opened.type_of(at)).alias(kind.mark + name))
    if STATUS in present:
        columns.append(F.col(STATUS))
    lines = [F.col(MALFORMED)] if MALFORMED in present else []
    if whole_lines:
        cells = (
            F.col(name).cast(T.StringType()) for name in present if name not in (MALFORMED, STATUS)
        )
        delimiter = opened.dialect.delimiter if opened.dialect else ","
        lines.append(F.concat_ws(delimiter, *(F.coalesce(cell, F.lit("")) for cell in cells)))
    if lines:
        columns.append(F.coalesce(*lines).alias(MALFORMED))
    return Partitioned.of_rows(opened.frame.select(*columns))


def _scanned(opened: Opened, mapping: ColumnMapping) -> Partitioned[pa.Table] | None:
    """None unless tasks can read all that is needed, and Arrow would cast it as Spark does."""
    if not opened.scan or mapping.attributes or any(mapping.described_by.values()):
        return None
    given = {role: opened.type_of(at) for role, at in mapping.roles.items()}
    simple = {role: _simple_type(role, kind) for role, kind in given.items()}
    for role, kind in given.items():
        inexact = isinstance(kind, T.FloatType | T.DoubleType) and simple[role] != T.StringType()
        if not (inexact or isinstance(kind, T.IntegralType | T.StringType) or simple[role] == kind):
            return None
    schema = pa.schema({role: _in_arrow(kind) for role, kind in simple.items()})
    as_given = [_in_arrow(kind) for kind in given.values()]
    names = [opened.names[at] for at in mapping.roles.values()]

    def cast(rows: pa.Table) -> pa.Table:
        columns = zip(names, as_given, schema.types, strict=True)
        cells = [rows[name].cast(own).cast(kind, safe=False) for name, own, kind in columns]
        return pa.table(cells, schema=schema)

    return opened.scan(list(dict.fromkeys(names))).map(cast)


def _in_arrow(kind: T.DataType) -> pa.DataType:
    return pa.timestamp("us", "UTC") if isinstance(kind, T.TimestampType) else to_arrow_type(kind)


def _simplified(opened: Opened, role: str, at: int) -> Column:
    column = opened.cell(at)
    given = opened.type_of(at)
    if role in (USER, ITEM, BASKET, EVENT) and isinstance(given, T.DecimalType):
        whole = column.cast(T.DecimalType(38, 0))
        return F.when(column == whole, whole.cast(T.StringType())).otherwise(
            column.cast(T.StringType())
        )
    simple = _simple_type(role, given)
    return column if simple == given else column.cast(simple)


def _simple_type(role: str, given: T.DataType) -> T.DataType:
    """An integer, a float, a time or text, which is all that tasks need to know."""
    # Any cast of a time would bring in the session's time zone.
    if role == TIME and isinstance(given, TIME_TYPES):
        return given
    if role in (USER, ITEM) and isinstance(given, T.IntegralType | T.FloatType | T.DoubleType):
        return given
    if role == BASKET and isinstance(given, T.IntegralType):
        return given
    numeric = isinstance(given, T.NumericType | T.BooleanType)
    amount = role in (RATING, TIME, QUANTITY, RANK, SCORE, FACTOR)
    return T.DoubleType() if numeric and amount else T.StringType()


def _as_text(column: Column, given: T.DataType) -> Column:
    """An attribute's cell. Of an array, a map or an object, all the values that it holds."""
    if isinstance(given, T.MapType):
        return _as_text(F.map_values(column), T.ArrayType(given.valueType))
    if isinstance(given, T.StructType):
        values = F.array(*(_field_as_text(column[field.name], field) for field in given))
    elif isinstance(given, T.ArrayType):
        values = F.transform(column, lambda element: _as_text(element, given.elementType))
    else:
        return column.cast(T.StringType())
    return F.concat(F.array_join(values, LIST_MARK, ""), F.lit(LIST_MARK))


def _as_vector(column: Column, given: T.DataType) -> Column:
    """An embedding's cell, as an array of floats if it holds numbers, and otherwise as text."""
    if isinstance(given, T.UserDefinedType):
        from pyspark.ml.functions import vector_to_array

        return vector_to_array(column, "float32")
    if isinstance(given, T.ArrayType) and isinstance(given.elementType, T.NumericType):
        return column.cast("array<float>")
    return _as_text(column, given)


def _field_as_text(column: Column, field: T.StructField) -> Column:
    if isinstance(field.dataType, T.BooleanType):
        return F.when(column, field.name)
    return _as_text(column, field.dataType)


def _status_of_line(opened: Opened, dialect: Dialect, mapping: ColumnMapping) -> Column:
    """What can only be told from a whole line of delimited text.

    Using every cell also stops Spark from pruning columns, after which it would not count them.
    """
    named = len(dialect.names)
    cells = [opened.cell(at) for at in range(dialect.width)]
    line = F.concat_ws(LIST_MARK, *cells)
    above = [LIST_MARK.join(filter(None, row[: dialect.width])) for row in dialect.above]
    headers = list(above)
    for first, *others in dialect.above:
        # After a BOM, a quotation mark is not the first character, and Spark keeps it.
        for start in (f"\ufeff{first}", f'\ufeff"{first}"'):
            headers.append(LIST_MARK.join(filter(None, [start, *others][: dialect.width])))
    status = F.when(
        line.isin("", *headers),
        F.when(line == "", RowStatus.BLANK.value).otherwise(RowStatus.HEADER.value),
    )
    if named > 1:
        swallowed = line.contains("\n") & line.rlike(_row_after_a_break(dialect, mapping))
        status = status.when(swallowed, RowStatus.OPEN_QUOTE.value)
    # In a lone column, such a word is an id or a stray header, and neither misreads other rows.
    if dialect.above and named > 1:
        words = [name for name in dialect.names if not is_number(name)]
        names = {form for name in words for form in (name, name.lower(), plain(name))}
        id_cells = [opened.cell(at) for role, at in mapping.roles.items() if role in (USER, ITEM)]
        all_names = reduce(operator.and_, (cell.isin(*names) for cell in id_cells))
        status = status.when(all_names, RowStatus.OTHER_HEADER.value)

    mark = re.escape(dialect.delimiter)
    cell = f"(?:(?!{mark}).)*"
    trailing_delimiters = f"^(?:{cell}{mark}){{{named - 1}}}{cell}(?:{mark}|\\s)*$"
    malformed = F.col(MALFORMED).isNotNull() & ~F.col(MALFORMED).rlike(trailing_delimiters)
    for extra in cells[named:]:
        malformed |= extra.isNotNull()
    return status.when(malformed, RowStatus.MALFORMED.value)


def _row_after_a_break(dialect: Dialect, mapping: ColumnMapping) -> str:
    """A pattern for a line that looks like a row of this table, and not like prose."""
    mark = re.escape(dialect.delimiter)
    word = f"(?:(?!{mark})\\S)+"
    shapes = {USER: word, ITEM: word, RATING: r"[-\d.,]+"}
    cells = [f"(?:(?!{mark}).)*"] * len(dialect.names)
    for role, at in mapping.roles.items():
        if at < len(cells):
            cells[at] = shapes.get(role, cells[at])
    return "\\n" + f"{mark}(?! )".join(cells)
