"""Text files on a local disk, in splits that the driver or a task reads without Spark."""

import gzip
import io
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from zlib import error as ZlibError

import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark.errors import InputError
from mcusia_spark.io.listing import COMPRESSED, Files

_BYTES_AT_ONCE = 1 << 23
_GZIP_RATIO = 5
_BOM = b"\xef\xbb\xbf"


@dataclass(frozen=True)
class Split:
    """The lines that start in a range of a file's bytes, or all those of a gzipped file."""

    path: str
    start: int
    size: int
    """Of a gzipped file, an estimate of its unpacked size."""

    def lines(self) -> Iterator[pa.Array]:
        with _opened(self.path, self.start, newline="") as text:
            for chunk in _chunks(text) if _is_gzipped(self.path) else self._in_range(text):
                content = chunk.encode("latin-1")
                if b"\r" in content:
                    content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
                yield pc.split_pattern(pa.array([content.removesuffix(b"\n")]), "\n").flatten()

    def _in_range(self, text: io.TextIOWrapper) -> Iterator[str]:
        """As in Hadoop, a line that starts at the very end of a split still belongs to it."""
        left = self.start + self.size - text.tell()
        if self.start:
            left -= len(text.readline(left + 1))
        if left >= 0 and (chunk := text.read(left) + text.readline()):
            yield chunk


def splits_of(files: Files) -> list[Split]:
    """Largest file first, as Spark reads them. Empty unless this process can read them all."""
    sizes = {path: Path(path).stat().st_size for path in files.on_disk}
    if any(COMPRESSED.search(path.removesuffix(".gz").lower()) for path in sizes):
        return []
    splits = []
    for path, size in sorted(sizes.items(), key=lambda pair: -pair[1]):
        if _is_gzipped(path):
            splits.append(Split(path, 0, size * _GZIP_RATIO))
        else:
            starts = range(0, size or 1, _BYTES_AT_ONCE)
            splits += [Split(path, at, min(size - at, _BYTES_AT_ONCE)) for at in starts]
    return splits


def cut_lines(path: str, longest: int) -> Iterator[bytes]:
    """Only a line feed ends one, and each is cut at `longest` bytes."""
    with _opened(path, 0, newline="\n") as text:
        while line := text.readline(longest):
            yield line.removesuffix("\n").encode("latin-1")


def _is_gzipped(path: str) -> bool:
    return path.endswith(".gz")


def _chunks(text: io.TextIOWrapper) -> Iterator[str]:
    while chunk := text.read(_BYTES_AT_ONCE) + text.readline():
        yield chunk


@contextmanager
def _opened(path: str, start: int, newline: str) -> Iterator[io.TextIOWrapper]:
    """Latin-1 stands for the bytes themselves. Like Spark, it passes over a byte order mark."""
    try:
        with gzip.open(path) if _is_gzipped(path) else Path(path).open("rb") as stream:
            if start or stream.read(len(_BOM)) != _BOM:
                stream.seek(start)
            yield io.TextIOWrapper(stream, "latin-1", newline=newline)
    except (EOFError, ZlibError, gzip.BadGzipFile) as error:
        raise InputError(f"{path} is damaged or cut short: {error}") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
