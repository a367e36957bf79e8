"""Delimited text of nothing but numbers, as most ratings are, which tasks split themselves.

Such lines have no quoting, padding or encoding to mind. Spark's parser is slow until it is warm.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass
from functools import partial

import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark.engine.partitioned import ROWS_AT_ONCE, Partitioned, rebatched
from mcusia_spark.io.dialect import Dialect


@dataclass(frozen=True)
class NumericLines:
    dialect: Dialect
    lines: Partitioned[pa.Array]

    def are_all(self, others: int, first_lines: Collection[bytes]) -> bool:
        """Whether the files' other lines, of which there are so many, are just their headers."""
        dialect = self.dialect
        if len(set(dialect.names)) < dialect.width or re.search(r"[-0-9.]", dialect.delimiter):
            return False
        if not dialect.above:
            return not others
        header = dialect.delimiter.join(dialect.names).encode()
        is_text = not len(numeric_lines(dialect, pa.array([header])))
        return is_text and set(first_lines) == {header} and others == len(first_lines)

    def scan(self, names: list[str]) -> Partitioned[pa.Table]:
        tables = self.lines.map(partial(_split, self.dialect, names))
        return tables.pipe(partial(rebatched, rows=ROWS_AT_ONCE))


def numeric_lines(dialect: Dialect, lines: pa.Array) -> pa.Array:
    """Those with a number for each name, and no more."""
    pattern = re.escape(dialect.delimiter).join([r"-?[0-9.]+"] * len(dialect.names))
    return lines.filter(pc.match_substring_regex(lines, f"^{pattern}$"))


def _split(dialect: Dialect, names: list[str], lines: pa.Array) -> pa.Table:
    cells = pc.split_pattern(numeric_lines(dialect, lines).cast(pa.string()), dialect.delimiter)
    return pa.table([pc.list_element(cells, dialect.names.index(name)) for name in names], names)
