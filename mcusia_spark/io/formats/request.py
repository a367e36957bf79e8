"""What a file format's reader is given."""

import codecs
import re
from dataclasses import dataclass
from functools import cached_property

from pyspark.sql import DataFrameReader

from mcusia_spark.config import TableSettings
from mcusia_spark.errors import InputError
from mcusia_spark.io.formats.lines import Lines, first_lines, sum_over_lines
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

    @property
    def charset(self) -> str:
        """Java's name for the encoding."""
        return re.sub(r"-sig$|-(?=[lb]e$)", "", codecs.lookup(self.encoding).name)

    @cached_property
    def first_bytes(self) -> bytes:
        found = []
        for line in first_lines(self.files, HEAD_ROWS, _LONGEST_HEAD_LINE):
            found.append(line)
            if len(line) == _LONGEST_HEAD_LINE:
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
        return bool(sum_over_lines(self.files, _invalid_bytes, 0))


def _invalid_bytes(some: Lines) -> int:
    content = b"\n".join(some.lines.to_pylist())
    return len(content) - len(content.decode(errors="ignore").encode())
