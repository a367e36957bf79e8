"""What a file format's reader is given."""

import codecs
import re
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import DataFrame, DataFrameReader
from pyspark.sql import functions as F

from mcusia_spark.config import TableSettings
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.errors import InputError
from mcusia_spark.io.listing import Files
from mcusia_spark.io.opened import HEAD_ROWS
from mcusia_spark.io.specs import TableSpec

# A binary file may hold no line break for a long way.
_LONGEST_HEAD_LINE = 1 << 20
_ZIP_AND_OLD_EXCEL = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


@dataclass(frozen=True)
class Request:
    files: Files
    spec: TableSpec
    settings: TableSettings
    encoding: str

    def reader(self, **options: str | bool) -> DataFrameReader:
        """A reader of all the files, with the caller's options over these."""
        return self.files.reader().options(**options).options(**self.settings.options)

    def lines(self) -> DataFrame:
        return self.files.reader().text(self.files.paths)

    @property
    def charset(self) -> str:
        """Java's name for the encoding."""
        return re.sub(r"-sig$|-(?=[lb]e$)", "", codecs.lookup(self.encoding).name)

    @cached_property
    def first_bytes(self) -> bytes:
        lines = self.files.reader().text(self.files.paths, lineSep="\n")
        raw = F.substring(F.col("value").cast("binary"), 1, _LONGEST_HEAD_LINE)
        found = []
        for row in lines.select(raw).take(HEAD_ROWS):
            found.append(bytes(row[0]))
            if len(row[0]) == _LONGEST_HEAD_LINE:
                break
        return b"\n".join(found)

    def first_text(self) -> str:
        label = self.files.label
        if self.first_bytes.startswith(_ZIP_AND_OLD_EXCEL):
            raise InputError(f"{label} is a workbook or a zip archive. Save or unpack it as CSV")
        try:
            text = codecs.getincrementaldecoder(self.encoding)().decode(self.first_bytes)
        except UnicodeError:
            text = "\x00"
        if "\x00" in text:
            raise InputError(
                f"{label} is not {self.encoding} text. Set input.encoding (or "
                f"input.{self.spec.name}.encoding for this file alone), "
                'for example to "cp1252", "latin-1" or "utf-16"'
            )
        return text.removeprefix("\ufeff")

    def may_be_garbled(self, spells_replacement: bool) -> bool:
        """False if the files spell out U+FFFD themselves, and all their bytes are valid UTF-8."""
        if not spells_replacement or self.charset != "utf-8":
            return True
        lines = Partitioned.of_rows(self.lines().select(F.col("value").cast("binary")))
        invalid = lines.map(lambda rows: not _is_utf8(b"\n".join(rows[0].to_pylist())))
        return any(invalid.collect())


def _is_utf8(content: bytes) -> bool:
    return content.decode(errors="ignore").encode() == content
