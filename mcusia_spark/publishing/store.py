"""An output folder: its runs, and which of them is current.

current.json                 a copy of the current run's manifest, replaced in one step
runs/<id>/manifest.json      written once all the run's tables are whole
runs/<id>/published.json     written once the run has been current
runs/<id>/<table>/part-*     under attempt-<x>/ where the caller chose the id
"""

import re
import uuid
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from pyspark.sql import DataFrame, SparkSession

from mcusia_spark.errors import InputError
from mcusia_spark.io.sources import session_of
from mcusia_spark.io.storage import Location
from mcusia_spark.publishing.gates import Manifest
from mcusia_spark.publishing.writing import PART

FORMAT = 1
PRODUCT = "mcusia-spark"
RECOMMENDATIONS = "recommendations"
CURRENT, MANIFEST, OVERVIEW = "current.json", "manifest.json", "overview.json"
_PUBLISHED = "published.json"


@dataclass(frozen=True)
class Store:
    home: Location

    @staticmethod
    def at(where: str | Path) -> "Store":
        return Store(Location.of(where))

    def run(self, run_id: str) -> Location:
        if not re.fullmatch(r"[A-Za-z0-9][\w.:+=-]{0,199}", run_id):
            raise InputError(f"{run_id!r} is no run id: use letters, digits and . _ - + = :")
        # Hadoop takes a colon in a path for the end of a scheme.
        return self.home / "runs" / run_id.replace(":", "-")

    def begin(self, run_id: str | None) -> tuple[str, Location]:
        """A run's id, and a folder for its tables that no other process shares."""
        token = uuid.uuid4().hex[:8]
        self.home.make_folder()
        if run_id:
            return run_id, self.run(run_id) / f"attempt-{token}"
        run_id = f"{datetime.now(UTC):%Y%m%dT%H%M%SZ}-{token}"
        return run_id, self.run(run_id)

    def current(self) -> Manifest | None:
        return _read_manifest(self.home / CURRENT)

    def require_current(self) -> Manifest:
        if current := self.current():
            return current
        raise InputError(f"{self.home} has no published run")

    def manifest(self, run_id: str) -> Manifest | None:
        return _read_manifest(self.run(run_id) / MANIFEST)

    def table(self, manifest: Manifest, name: str) -> Location:
        """Found from the folder itself, which may have moved since the manifest was written."""
        if name not in manifest["tables"]:
            raise InputError(f"run {manifest['run_id']} has no {name}")
        return self.home / manifest["folder"] / name

    def was_published(self, run_id: str) -> bool:
        return (self.run(run_id) / _PUBLISHED).exists()

    def publish(self, manifest: Manifest) -> None:
        (self.home / CURRENT).write_json(manifest)
        if not self.was_published(manifest["run_id"]):
            (self.run(manifest["run_id"]) / _PUBLISHED).write_json({"at": now()})

    def history(self) -> list[dict[str, Any]]:
        """Every run, oldest first, with its status. Unfinished ones come before all others."""
        current, found = self.current(), []
        for name in (self.home / "runs").names():
            try:
                manifest = self.manifest(name)
            except InputError:
                continue
            status = "unfinished"
            if manifest and manifest["gates"]:
                status = "refused"
            elif manifest and current and manifest["run_id"] == current["run_id"]:
                status = "current"
            elif manifest and self.was_published(name):
                status = "published"
            found.append({"run_id": name, "finished": "", **(manifest or {}), "status": status})
        return sorted(found, key=lambda run: run["finished"])

    def rollback(self, run_id: str | None) -> Manifest:
        """Make an earlier published run current: the named one, or the last before the current."""
        current = self.require_current()
        earlier = [run for run in self.history() if run["status"] in ("published", "current")]
        if run_id is None:
            earlier = [run for run in earlier if run["finished"] < current["finished"]]
        else:
            earlier = [run for run in earlier if run["run_id"] == run_id]
        if not earlier:
            wanted = f"named {run_id}" if run_id else f"before {current['run_id']}"
            raise InputError(f"{self.home} has no published run {wanted}")
        manifest = {key: value for key, value in earlier[-1].items() if key != "status"}
        for name, files in manifest["tables"].items():
            table = self.table(manifest, name)
            if not set(files) <= set(table.names()):
                raise InputError(f"run {manifest['run_id']} is no longer whole: see {table}")
            manifest[name] = table.uri
        self.publish(manifest)
        return manifest

    def prune(self, keep: int) -> list[str]:
        """Delete finished runs older than the `keep` newest published ones, but not the current."""
        runs = self.history()
        kept = [run for run in runs if run["status"] in ("published", "current")][-keep:]
        old = [run for run in runs if kept and "" < run["finished"] < kept[0]["finished"]]
        removed = []
        for run in old:
            if run["run_id"] != self.require_current()["run_id"]:
                self._delete(run)
                removed.append(run["run_id"])
        return removed

    def _delete(self, manifest: Manifest) -> None:
        """File by file, so that nothing goes which the run did not write."""
        run, folder = self.run(manifest["run_id"]), self.home / manifest["folder"]
        (run / _PUBLISHED).delete_file()
        for name, files in manifest["tables"].items():
            for file in files:
                (folder / name / file).delete_file()
            (folder / name).delete_if_empty()
        (folder / OVERVIEW).delete_file()
        (run / MANIFEST).delete_file()
        folder.delete_if_empty()
        run.delete_if_empty()


def parts_of(table: Location) -> list[str]:
    return [name for name in table.names() if name.startswith(PART)]


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="microseconds")


def current_lists(output: str | Path, *, spark: SparkSession | None = None) -> DataFrame:
    """The lists of the run that is current in an output folder."""
    store = Store.at(output)
    lists = store.table(store.require_current(), RECOMMENDATIONS)
    return (spark or session_of(output)).read.parquet(lists.uri)


def _read_manifest(file: Location) -> Manifest | None:
    if not file.exists():
        return None
    manifest = file.read_json()
    if not isinstance(manifest, dict) or manifest.get("product") != PRODUCT:
        raise InputError(f"{file} was not written by {PRODUCT}. Choose another output folder")
    if manifest["format"] > FORMAT:
        raise InputError(
            f"{file} has format {manifest['format']}; this release reads up to {FORMAT}"
        )
    return manifest
