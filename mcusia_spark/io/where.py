"""The `where` setting: a Spark SQL condition on a source's own column names.

Spark compares text with `0` as an integer, so that `0.5 > 0` is false, or under ANSI an error.
A text column is therefore read as a decimal wherever the condition uses it as a number.
"""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from importlib import import_module
from importlib.util import find_spec

from pyspark.errors import PySparkException
from pyspark.sql import Column
from pyspark.sql import functions as F
from pyspark.sql import types as T

from mcusia_spark.engine.failures import first_cause
from mcusia_spark.errors import InputError
from mcusia_spark.io.counts import RowStatus
from mcusia_spark.io.missing import ALWAYS, AMONG_NUMBERS
from mcusia_spark.io.numbers import is_number
from mcusia_spark.io.opened import STATUS, Opened, cell_name
from mcusia_spark.io.specs import untyped

_TOKEN = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`[^`]*`|\w+""")
_COMPARISON = r"\s*(?:[<>=!]+)\s*"
_NUMBER_AFTER = re.compile(
    rf"(?i)(?:{_COMPARISON}|\s+(?:not\s+)?(?:between\s|in\s*\()\s*)[-+(\s]*\.?\d|\s*[-+*/%]\s*[\w`(.]"
)
_NUMBER_BEFORE = re.compile(rf"(?:\b\d[\d.]*{_COMPARISON}|[-+*/%]\s*)$")
# Between two columns, these would put 10 before 9.
_ORDERED_AFTER = re.compile(r"""\s*[<>]=?\s*[^\s'"=>]""")
_ORDERED_BEFORE = re.compile(r"""[^\s'"<]\s*[<>]=?\s*$""")
# Wide enough for any 64-bit id, which a double would round.
_DECIMAL = "decimal(38, 12)"


@dataclass(frozen=True)
class Filtered:
    opened: Opened
    kept: int
    dropped: int


def apply_where(opened: Opened, where: str, setting: str) -> Filtered:
    """Drop the rows of data that fail the condition. Bad rows stay, to be reported."""
    text, numeric = _with_numbers(opened, where)
    named = [opened.cell(at).alias(untyped(name)) for at, name in enumerate(opened.names) if name]
    numbers = [_as_number(at).alias(_number_name(at)) for at in numeric]
    frame = opened.frame.select("*", *named, *numbers)
    try:
        with _without_query_log():
            condition = F.expr(text)
            frame.filter(condition).schema  # noqa: B018 (Spark Connect analyses only when asked)
    except PySparkException as error:
        cause = re.sub(r" Did you mean.*|; line \d.*", "", first_cause(str(error)))
        columns = ", ".join(filter(None, opened.names))
        raise InputError(f"{setting}: {cause}\nThe columns are: {columns}") from None

    status = F.col(STATUS) if STATUS in opened.frame.columns else F.lit(RowStatus.USED.value)
    unreadable = F.lit(False)
    for at in numeric:
        filled = ~F.trim(opened.cell(at)).isin("", *ALWAYS, *AMONG_NUMBERS)
        unreadable |= filled & F.col(_number_name(at)).isNull()
    if numeric:
        undecided = F.when(status != RowStatus.USED.value, status).when(
            unreadable & condition.isNull(), RowStatus.NOT_COMPARABLE.value
        )
        status = undecided.otherwise(RowStatus.USED.value).cast(T.ByteType())
    checked = bool(numeric) or STATUS in opened.frame.columns
    # A bare condition lets Spark skip whole partitions and files.
    keep = (
        F.when(status != RowStatus.USED.value, True).otherwise(condition) if checked else condition
    )

    rows, kept = frame.select(F.count("*"), F.count_if(keep)).collect()[0]
    cells = [name for name in opened.frame.columns if name != STATUS]
    remaining = frame.filter(keep).select(*cells, *([status.alias(STATUS)] if checked else []))
    return Filtered(replace(opened, frame=remaining, scan=None), kept, rows - kept)


def columns_in(where: str, names: list[str]) -> list[int]:
    """The columns that a condition mentions."""
    tokens = {token.strip("`").casefold() for token in _TOKEN.findall(where)}
    return [at for at, name in enumerate(names) if name and untyped(name).casefold() in tokens]


def _with_numbers(opened: Opened, where: str) -> tuple[str, set[int]]:
    """The condition with its numeric uses of text columns renamed, and those columns."""
    text_columns = {
        untyped(name).casefold(): at
        for at, name in enumerate(opened.names)
        if isinstance(opened.type_of(at), T.StringType)
    }
    numeric = set()

    def rewritten(token: re.Match[str]) -> str:
        at = text_columns.get(token[0].strip("`").casefold())
        before = where[: token.start()]
        after = where[token.end() :]
        if at is None or token[0].isdigit():
            return token[0]
        beside_number = _NUMBER_AFTER.match(after) or _NUMBER_BEFORE.search(before)
        ordered = _ORDERED_AFTER.match(after) or _ORDERED_BEFORE.search(before)
        if not beside_number and not ordered:
            return token[0]
        cells = opened.first_cells(at)
        # `day - INTERVAL 7 DAYS` and `start < end` are about dates.
        if any(re.match(r"\d{4}-\d\d-\d\d", cell) for cell in cells):
            return token[0]
        if not beside_number and not any(map(is_number, cells)):
            return token[0]
        numeric.add(at)
        return _number_name(at)

    return _TOKEN.sub(rewritten, where), numeric


@contextmanager
def _without_query_log() -> Iterator[None]:
    """PySpark 4 also logs a bad expression, with its whole plan and stack trace."""
    if not find_spec("pyspark.logger"):
        yield
        return
    logger = import_module("pyspark.logger").PySparkLogger.getLogger("SQLQueryContextLogger")
    was_disabled = logger.disabled
    logger.disabled = True
    try:
        yield
    finally:
        logger.disabled = was_disabled


def _as_number(at: int) -> Column:
    cell = cell_name(at)
    # As in a rating, `4,5` is 4.5, and `1,234` could be two numbers and is none.
    pointed = rf"regexp_replace({cell}, ',(?!\\d{{3}}$)', '.')"
    return F.expr(f"try_cast({pointed} AS {_DECIMAL})")


def _number_name(at: int) -> str:
    return f"_number{at}"
