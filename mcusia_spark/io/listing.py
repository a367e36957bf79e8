"""Every file under a path, at any depth, and the columns that folders' names give them.

Spark does the listing, so a path means what it means to the user's Spark.
"""

import glob
import os
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import takewhile
from pathlib import Path, PurePosixPath
from typing import Any
from urllib.parse import unquote

from pyspark.errors import AnalysisException
from pyspark.sql import Column, DataFrameReader, SparkSession
from pyspark.sql import functions as F

from mcusia_spark.engine.failures import without_secrets
from mcusia_spark.engine.session import is_connect
from mcusia_spark.errors import InputError

FILE_PATH = "_metadata.file_path"
"""Spark's hidden column for the URI of a row's file."""

_GLOB_MARKS = r"[][{}*?\\]"
COMPRESSED = re.compile(r"\.(gz|gzip|bz2|zst|zstd|lz4|lzo|snappy|deflate)$")
_NULL_FOLDER = "__HIVE_DEFAULT_PARTITION__"
_LISTING_OPTIONS = ("pathglobfilter", "modifiedbefore", "modifiedafter", "recursivefilelookup")
# Hadoop's local file system derives a checksum file's name, which fails at a colon.
_WITHOUT_CHECKSUMS = {
    "fs.file.impl": "org.apache.hadoop.fs.RawLocalFileSystem",
    "fs.file.impl.disable.cache": "true",
}
# Folders of a writer's own records, or of its unfinished work.
_BOOKKEEPING = {"_temporary", "_spark_metadata", "_delta_log", "__MACOSX"}
_TABLE_MARKERS = {
    "delta": "_delta_log/*.{json,parquet}",
    "hudi": ".hoodie/hoodie.properties",
    "iceberg": "metadata/*.metadata.json*",
}


@dataclass(frozen=True)
class Files:
    spark: SparkSession
    label: str
    given: str
    """The path as the caller gave it."""
    paths: list[str]
    """The same, as patterns for Spark."""
    options: dict[str, Any]
    names: list[str]
    """The path of each file that Spark reads."""

    def reader(self) -> DataFrameReader:
        return self.spark.read.options(**self.options)

    @cached_property
    def on_disk(self) -> list[str]:
        """Their paths, if this process can open the very files that Spark would; else none."""
        paths = [name.removeprefix("file:") for name in self.names]
        local = all(name.startswith("file:") for name in self.names) and not is_connect(self.spark)
        return paths if local and all(map(os.path.isfile, paths)) else []

    def folders_of(self, name: str) -> dict[str, str]:
        """The `key=value` folders between the given path and a file."""
        pairs = (
            folder.partition("=") for folder in name.split("/")[:-1] if folder not in self._above
        )
        return {key: unquote(value) for key, equals, value in pairs if key and equals}

    @cached_property
    def _above(self) -> set[str]:
        return {*self.given.split("/"), *Path.cwd().parts}

    @cached_property
    def folder_values(self) -> dict[str, list[str]]:
        found = defaultdict(set)
        for name in self.names:
            for key, value in self.folders_of(name).items():
                found[key].add(value)
        return {key: sorted(values - {_NULL_FOLDER, ""}) for key, values in found.items()}

    def folder_column(self, key: str, file_path: Column) -> Column:
        """One key's values. They are integers only if that changes none, so `007` is not `7`."""
        pattern = f"/{re.escape(key)}=([^/]*)/"
        text = _unquoted(F.regexp_extract(_unquoted(file_path), pattern, 1))
        value = F.when(~text.isin("", _NULL_FOLDER), text)
        for integer, digits in (("int", 9), ("bigint", 18)):
            plain_integer = re.compile(rf"0|-?[1-9][0-9]{{0,{digits - 1}}}")
            if all(map(plain_integer.fullmatch, self.folder_values[key])):
                return value.cast(integer)
        return value

    def disagreement(self, name: str, problem: str) -> InputError:
        return InputError(
            f"{self.label}: {without_secrets(name)} {problem}. All files must have the same columns"
        )


def list_files(spark: SparkSession, path: str, stated: Mapping[str, Any], label: str) -> Files:
    paths = _patterns(path)
    options = {"recursiveFileLookup": "true"} | {
        key: value for key, value in stated.items() if "." in key or key.lower() in _LISTING_OPTIONS
    }
    names = _matches(spark.read.options(**options), paths)
    if names is None:
        raise InputError(f"{label}: no such file or folder")
    if not names:
        raise InputError(f"{label} is empty, or holds only files whose names start with _ or .")
    if any(name.startswith("file:") and name.count(":") > 1 for name in names):
        options |= _WITHOUT_CHECKSUMS
    return Files(spark, label, path, paths, options, names)


def suffix_of(name: str) -> str:
    """`csv` for `a.CSV.gz`."""
    return PurePosixPath(COMPRESSED.sub("", name.lower())).suffix.removeprefix(".")


def name_of(uri: str) -> str:
    """One spelling of the URIs by which Spark's listing and its rows name a file."""
    return re.sub("^file:/+", "file:/", unquote(uri))


def escaped(name: str) -> str:
    """A pattern that matches this name alone."""
    return re.sub(_GLOB_MARKS, r"\\\g<0>", name)


def refuse_hidden_files(files: Files) -> None:
    """Spark passes over names that start with `_`, such as `_legal.csv` or `_old/a.csv`."""
    folder = files.given.removeprefix("file://").removeprefix("file:")
    local = files.names[0].startswith("file:")
    if local and os.path.isdir(folder):  # noqa: PTH112 (unlike Path's, it takes any text)
        inside = (file.relative_to(folder) for file in Path(folder).rglob("*") if file.is_file())
        found = [file.as_posix() for file in inside]
    elif local or files.names[0].endswith(name_of(files.given)):
        return
    else:
        given = files.given.rstrip("/")
        matches = _matches(files.reader(), [f"{given}/{{_*,*/_*,*/*/_*}}"]) or []
        found = [name.partition(f"{name_of(given)}/")[2] or name for name in matches]
    suffixes = {suffix_of(name) for name in files.names} - {""}
    for name in found:
        parts = name.split("/")
        hidden = any(part.startswith("_") and "=" not in part for part in parts)
        of_a_tool = any(part.startswith(".") or part in _BOOKKEEPING for part in parts)
        if hidden and not of_a_tool and suffix_of(name) in suffixes:
            raise InputError(
                f"{files.label}: {name} would be left out, because Spark reads no name that "
                "starts with _. Rename it, or move it away"
            )


def table_format_of(files: Files) -> tuple[str, str] | None:
    """The format and the folder of any Delta, Hudi or Iceberg table that the files belong to.

    Such a folder also holds the files of rows that were deleted.
    """
    if len(files.names) == 1 and files.given.endswith(PurePosixPath(files.names[0]).name):
        return None
    folders = {re.sub(r"(/[^/]+=[^/]*)*/[^/]+$", "", name) for name in files.names}
    folders |= {folder.rpartition("/")[0] for folder in folders}
    root = _common_folder(folders)
    inner = (escaped(f"{folder}/".removeprefix(f"{root}/")) for folder in sorted(folders))
    patterns = [
        folder.replace(",", r"\,") + marker
        for folder in inner
        for marker in _TABLE_MARKERS.values()
    ]
    for found in _matches(files.reader(), [f"{escaped(root)}/{{{','.join(patterns)}}}"]) or []:
        for format_name, marker in _TABLE_MARKERS.items():
            folder, marked, _ = found.rpartition(f"/{marker.partition('/')[0]}/")
            if marked:
                return format_name, folder
    return None


def _patterns(path: str) -> list[str]:
    """A local file's own name is no pattern. Hadoop cannot match names with a colon itself."""
    local = [path] if os.path.exists(path) else glob.glob(path)  # noqa: PTH110, PTH207
    if any(":" in name for name in local):
        return [escaped(str(Path(name).absolute())) for name in sorted(local)]
    return [escaped(path) if local == [path] else path]


def _matches(reader: DataFrameReader, paths: list[str]) -> list[str] | None:
    try:
        return sorted(map(name_of, reader.text(paths).inputFiles()))
    except AnalysisException as error:
        if "PATH_NOT_FOUND" not in str(error):
            raise
    return None


def _unquoted(text: Column) -> Column:
    # `url_decode` would read + as a space, and fail at a % that starts no code.
    percents = F.regexp_replace(text, "%(?![0-9A-Fa-f]{2})", "%25")
    return F.url_decode(F.regexp_replace(percents, r"\+", "%2B"))


def _common_folder(folders: set[str]) -> str:
    """`os.path.commonpath` would drop one of the slashes that follow a scheme."""
    levels = zip(*(folder.split("/") for folder in folders), strict=False)
    shared = takewhile(lambda names: len(set(names)) == 1, levels)
    return "/".join(names[0] for names in shared)
