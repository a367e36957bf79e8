"""A file or folder on a local disk or an object store, reached from the driver and from tasks."""

import json
import os
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from mcusia_spark.errors import InputError

# What Spark takes for a scheme, where Arrow would see the name of a local folder.
_SCHEME_WITHOUT_HOST = re.compile(r"[a-z][a-z0-9]+:/(?!/)|(dbfs|jdbc|table):")
# These have no folders to make.
_OBJECT_STORES = ("s3", "gcs")
# In these, what stands before the @ is a container and not a user.
_SCHEMES_WITH_CONTAINER = ("abfs", "abfss")


@dataclass(frozen=True)
class Location:
    uri: str
    """As users and Spark name it, without credentials: a plain absolute path when local."""
    filesystem: fs.FileSystem = field(repr=False)
    path: str

    @staticmethod
    def of(where: str | Path) -> "Location":
        given = re.sub(r"^file:(//)?", "", str(where))
        if not given:
            raise InputError("a path to write to or read from is empty")
        if _SCHEME_WITHOUT_HOST.match(given):
            raise InputError(
                f"cannot use a {given.partition(':')[0]}: path. Give a path that all machines "
                "share, or an s3://, gs://, abfs:// or hdfs:// URL"
            )
        if "://" not in given:
            path = Path(given).expanduser().absolute().as_posix()
            return Location(path, fs.LocalFileSystem(), path)
        try:
            filesystem, path = fs.FileSystem.from_uri(re.sub(r"^s3[an]:", "s3:", given))
        except (pa.ArrowException, OSError) as error:
            # Arrow quotes the URL, or the piece of it that it could not parse.
            has_secrets = "@" in given or "?" in given
            cause = "check its scheme, and percent-encode its credentials" if has_secrets else error
            raise InputError(f"cannot reach {_without_credentials(given)}: {cause}") from None
        return Location(_without_credentials(given), filesystem, path.rstrip("/"))

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.uri}/{name}", self.filesystem, f"{self.path}/{name}")

    def __str__(self) -> str:
        return self.uri

    @property
    def parent(self) -> "Location":
        return Location(self.uri.rpartition("/")[0], self.filesystem, self.path.rpartition("/")[0])

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    def exists(self) -> bool:
        return bool(self._type() != fs.FileType.NotFound)

    def names(self) -> list[str]:
        return sorted(entry.base_name for entry in self._entries(recursive=False))

    def file_sizes(self) -> dict[str, int]:
        """The bytes of every file below this folder, by its relative path."""
        files = (entry for entry in self._entries(recursive=True) if entry.is_file)
        depth = len(PurePosixPath(self.path).parts)
        return {"/".join(PurePosixPath(file.path).parts[depth:]): file.size for file in files}

    def make_folder(self) -> None:
        with self._explained("write to"):
            self.filesystem.create_dir(self.path)

    def delete_file(self) -> None:
        with self._explained("delete"), suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path)

    def delete_folder(self) -> None:
        with self._explained("delete"), suppress(FileNotFoundError):
            self.filesystem.delete_dir(self.path)

    def delete_if_empty(self) -> None:
        if self._type() == fs.FileType.Directory and not self.names():
            self.delete_folder()

    @contextmanager
    def create(self) -> Iterator[pa.NativeFile]:
        """A stream whose bytes appear under this name all at once, or not at all.

        An object store needs the draft too: Arrow completes an upload even after a failure.
        """
        draft = self.parent / f".{uuid.uuid4().hex}.tmp"
        if self.filesystem.type_name not in _OBJECT_STORES:
            self.parent.make_folder()
        try:
            with self._explained("write"):
                with self.filesystem.open_output_stream(draft.path, compression=None) as stream:
                    yield stream
                self.filesystem.move(draft.path, self.path)
        except BaseException:
            with suppress(InputError):
                draft.delete_file()
            raise

    def write_text(self, text: str) -> None:
        content = text.encode()
        with self.create() as stream:
            stream.write(content)

    def write_json(self, value: Any) -> None:
        self.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n")

    def read_bytes(self) -> bytes:
        with self._explained("read"), self.filesystem.open_input_stream(self.path, None) as stream:
            return stream.read()

    def read_json(self) -> Any:
        try:
            return json.loads(self.read_bytes())
        except ValueError as error:
            raise InputError(f"{self} is damaged: {error}") from None

    def write_parquet(self, table: pa.Table) -> int:
        """Returns the file's size in bytes."""
        with self.create() as stream:
            pq.write_table(table, stream, write_page_checksum=True)
            return stream.tell()

    def read_parquet(self) -> pa.Table:
        with self._explained("read"), self.filesystem.open_input_file(self.path) as file:
            return pq.ParquetFile(file, page_checksum_verification=True).read(use_threads=False)

    def parquet_rows(self) -> int:
        """From the footer alone."""
        with self._explained("read"), self.filesystem.open_input_file(self.path) as file:
            return pq.read_metadata(file).num_rows

    def _type(self) -> fs.FileType:
        with self._explained("read"):
            return self.filesystem.get_file_info(self.path).type

    def _entries(self, recursive: bool) -> list[fs.FileInfo]:
        if self._type() != fs.FileType.Directory:
            return []
        below = fs.FileSelector(self.path, allow_not_found=True, recursive=recursive)
        with self._explained("read"):
            return self.filesystem.get_file_info(below)

    @contextmanager
    def _explained(self, action: str) -> Iterator[None]:
        try:
            yield
        except (OSError, pa.ArrowInvalid) as error:
            number = getattr(error, "errno", None)
            cause = os.strerror(number) if number else error
            raise InputError(f"cannot {action} {self}: {cause}") from None


def _without_credentials(url: str) -> str:
    """The scheme, the host and the path."""
    scheme, _, rest = url.partition("://")
    user, at, after_user = rest.rpartition("@")
    # A secret may hold a slash, so an @ ends the user unless it follows a plain host[:port]/.
    in_the_path = re.match(r"[\w.-]*(:\d+)?/", user)
    is_container = scheme in _SCHEMES_WITH_CONTAINER and ":" not in user
    if at and not in_the_path and not is_container:
        rest = after_user
    return f"{scheme}://{rest.partition('?')[0].rstrip('/')}"
