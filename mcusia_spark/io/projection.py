"""The Spark expressions that hand a table's columns to the tasks that clean them."""

import operator
import re
from functools import reduce

import pyarrow as pa
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcusia_spark.columns import ATTRIBUTE_MARK, ITEM, RANK, RATING, SCORE, TIME, USER
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.io.dialect import Dialect, is_number
from mcusia_spark.io.mapping import ColumnMapping
from mcusia_spark.io.sources import MISFIT, Opened
from mcusia_spark.io.specs import plain
from mcusia_spark.io.validation import FATE, RowStatus

LIST_MARK = "\x1f"
"""Ends each element of an array column once it is text."""


def raw_rows(
    opened: Opened, meaning: ColumnMapping, whole_lines: bool = False
) -> Partitioned[pa.Table]:
    """A column for each role and attribute, and what Spark could tell of each row's fate."""
    columns = [_simplified(opened, role, at).alias(role) for role, at in meaning.roles.items()]
    for at in meaning.attributes:
        columns.append(_as_text(opened, at).alias(ATTRIBUTE_MARK + opened.names[at].strip()))
    cells, texts = [name for name in opened.frame.columns if name != MISFIT], []
    if MISFIT in opened.frame.columns:
        fate = F.when(F.col(MISFIT).isNotNull(), RowStatus.MISFIT.value)
        if opened.layout:
            fate = _fate_of_line(opened.layout, meaning, cells)
        columns.append(fate.otherwise(RowStatus.USED.value).cast(T.ByteType()).alias(FATE))
        texts.append(F.col(MISFIT))
    if whole_lines:
        filled = (F.coalesce(F.col(cell).cast("string"), F.lit("")) for cell in cells)
        texts.append(F.concat_ws(opened.layout.delimiter if opened.layout else ",", *filled))
    if texts:
        columns.append(F.coalesce(*texts).alias(MISFIT))
    return Partitioned.of_rows(opened.frame.select(*columns))


def _simplified(opened: Opened, role: str, at: int) -> Column:
    """The column as an integer, a float or text, which is all that tasks need to know."""
    column, given = F.col(f"c{at}"), opened.type_of(at)
    if role == TIME and isinstance(given, T.DateType | T.TimestampType | T.TimestampNTZType):
        return column.cast("timestamp").cast("double")
    if role in (USER, ITEM) and isinstance(given, T.DecimalType):
        return F.regexp_replace(column.cast("string"), r"\.0*$", "")
    if role in (USER, ITEM) and isinstance(given, T.NumericType):
        return column
    numeric = isinstance(given, T.NumericType | T.BooleanType)
    return column.cast("double" if numeric and role in (RATING, TIME, RANK, SCORE) else "string")


def _as_text(opened: Opened, at: int) -> Column:
    column = F.col(f"c{at}")
    if not isinstance(opened.type_of(at), T.ArrayType):
        return column.cast("string")
    joined = F.array_join(column.cast(T.ArrayType(T.StringType())), LIST_MARK, "")
    return F.concat(joined, F.lit(LIST_MARK))


def _fate_of_line(layout: Dialect, meaning: ColumnMapping, cells: list[str]) -> Column:
    """What can only be told from a whole line of delimited text.

    Using every cell also stops Spark from pruning columns, after which it would not count them.
    """
    line = F.concat_ws(LIST_MARK, *cells)
    above = [LIST_MARK.join(filter(None, row[: layout.width])) for row in layout.above]
    mark, named = re.escape(layout.delimiter), len(layout.names)
    padded = f"^(?:(?:(?!{mark}).)*{mark}){{{named - 1}}}(?:(?!{mark}).)*(?:{mark}|\\s)*$"
    misfit = F.col(MISFIT).isNotNull() & ~F.col(MISFIT).rlike(padded)
    for extra in cells[named:]:
        misfit |= F.col(extra).isNotNull()
    headers = [bom + text for text in above for bom in ("", "\ufeff")]
    fate = F.when(
        line.isin("", *headers),
        F.when(line == "", RowStatus.BLANK.value).otherwise(RowStatus.HEADER.value),
    )
    if named > 1:
        swallowed = line.contains("\n") & line.rlike(_row_after_a_break(layout, meaning))
        fate = fate.when(swallowed, RowStatus.OPEN_QUOTE.value)
    if layout.above:
        words = [name for name in layout.names if not is_number(name)]
        names = {form for name in words for form in (name, name.lower(), plain(name))}
        id_cells = [F.col(f"c{at}") for role, at in meaning.roles.items() if role in (USER, ITEM)]
        all_names = reduce(operator.and_, (cell.isin(*names) for cell in id_cells))
        fate = fate.when(all_names, RowStatus.OTHER_HEADER.value)
    return fate.when(misfit, RowStatus.MISFIT.value)


def _row_after_a_break(layout: Dialect, meaning: ColumnMapping) -> str:
    """A pattern for a line that looks like a row of this table, and not like prose."""
    mark = re.escape(layout.delimiter)
    word = f"(?:(?!{mark})\\S)+"
    shapes = {USER: word, ITEM: word, RATING: r"[-\d.,]+"}
    cells = [f"(?:(?!{mark}).)*"] * len(layout.names)
    for role, at in meaning.roles.items():
        cells[at] = shapes.get(role, cells[at])
    return "\\n" + f"{mark}(?! )".join(cells)
