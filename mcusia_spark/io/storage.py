"""A file or folder on a local disk or an object store, reached from the driver and from tasks."""

import json
import re
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq
from pyarrow import fs

from mcusia_spark.errors import InputError


@dataclass(frozen=True)
class Location:
    uri: str
    """As users and Spark name it: a plain absolute path when local."""
    filesystem: fs.FileSystem
    path: str

    @staticmethod
    def of(where: str | Path) -> "Location":
        uri = re.sub(r"^file:(//)?", "", str(where))
        if "://" not in uri:
            path = Path(uri).expanduser().absolute().as_posix()
            return Location(path, fs.LocalFileSystem(), path)
        uri = uri.rstrip("/")
        try:
            return Location(uri, *fs.FileSystem.from_uri(re.sub(r"^s3[an]:", "s3:", uri)))
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"cannot reach {uri}: {error}") from None

    def __truediv__(self, name: str) -> "Location":
        return Location(f"{self.uri}/{name}", self.filesystem, f"{self.path}/{name}")

    def __str__(self) -> str:
        return self.uri

    @property
    def parent(self) -> "Location":
        return Location(self.uri.rpartition("/")[0], self.filesystem, self.path.rpartition("/")[0])

    def exists(self) -> bool:
        return bool(self.filesystem.get_file_info(self.path).type != fs.FileType.NotFound)

    def names(self) -> list[str]:
        if self.filesystem.get_file_info(self.path).type != fs.FileType.Directory:
            return []
        entries = self.filesystem.get_file_info(fs.FileSelector(self.path))
        return sorted(entry.base_name for entry in entries)

    def make_folder(self) -> None:
        try:
            self.filesystem.create_dir(self.path)
        except OSError as error:
            raise InputError(f"cannot write to {self}: {error}") from None

    def delete_file(self) -> None:
        with suppress(FileNotFoundError):
            self.filesystem.delete_file(self.path)

    def delete_if_empty(self) -> None:
        if self.exists() and not self.names():
            with suppress(FileNotFoundError):
                self.filesystem.delete_dir(self.path)

    @contextmanager
    def create(self) -> Iterator[pa.NativeFile]:
        """A stream whose bytes appear under this name all at once, or not at all."""
        uploads_are_atomic = self.filesystem.type_name in ("s3", "gcs")
        draft = self if uploads_are_atomic else self.parent / f".{uuid.uuid4().hex}.tmp"
        if not uploads_are_atomic:
            self.parent.make_folder()
        try:
            with self.filesystem.open_output_stream(draft.path, compression=None) as stream:
                yield stream
            if draft is not self:
                self.filesystem.move(draft.path, self.path)
        finally:
            if draft is not self:
                draft.delete_file()

    def write_text(self, text: str) -> None:
        content = text.encode()
        with self.create() as stream:
            stream.write(content)

    def write_json(self, value: Any) -> None:
        self.write_text(json.dumps(value, indent=2, allow_nan=False) + "\n")

    def read_json(self) -> Any:
        try:
            with self.filesystem.open_input_stream(self.path) as stream:
                return json.loads(stream.read())
        except (OSError, ValueError) as error:
            raise InputError(f"cannot read {self}: {error}") from None

    def write_parquet(self, table: pa.Table) -> int:
        """Returns the file's size in bytes."""
        with self.create() as stream:
            pq.write_table(table, stream, write_page_checksum=True)
            return stream.tell()

    def read_parquet(self) -> pa.Table:
        try:
            with self.filesystem.open_input_file(self.path) as file:
                reader = pq.ParquetFile(file, page_checksum_verification=True)
                return reader.read(use_threads=False)
        except (OSError, pa.ArrowException) as error:
            raise InputError(f"cannot read {self}: {error}") from None
