"""A run from end to end: read, fit, answer, pass the gates, publish."""

import platform
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Any

import pyarrow as pa
from pyspark.sql import SparkSession

from mcusia_spark import __version__
from mcusia_spark.columns import PREDICTION
from mcusia_spark.config import Config
from mcusia_spark.data.requests import rows_of
from mcusia_spark.engine.progress import Stopwatch, log
from mcusia_spark.errors import GateError
from mcusia_spark.evaluation.quality import held_out_quality
from mcusia_spark.io.storage import Location
from mcusia_spark.io.tables import SET_ASIDE, Table
from mcusia_spark.io.validation import FAULTS
from mcusia_spark.publishing import catalog
from mcusia_spark.publishing.gates import Manifest, objections
from mcusia_spark.publishing.inputs import Inputs, Sources
from mcusia_spark.publishing.statistics import Counts, OutputStatistics
from mcusia_spark.publishing.store import (
    FORMAT,
    MANIFEST,
    OVERVIEW,
    PRODUCT,
    RECOMMENDATIONS,
    Store,
    now,
    parts_of,
)
from mcusia_spark.publishing.writing import write_tables
from mcusia_spark.recommend.fitted import Fitted
from mcusia_spark.recommend.outputs import Lists, cluster_table, weight_table

_PREDICTIONS, _CLUSTERS, _WEIGHTS = "predictions", "user_clusters", "attribute_weights"


@dataclass(frozen=True)
class Job:
    sources: Sources
    config: Config
    store: Store
    run_id: str | None = None
    saved: Fitted | None = None
    makes_lists: bool = True


def run(spark: SparkSession, job: Job) -> Manifest:
    """Returns the manifest of the published run."""
    store, config = job.store, job.config
    store.current()
    if config.output.table:
        catalog.check_table(spark, config.output.table)
    manifest = store.manifest(job.run_id) if job.run_id else None
    if manifest and not manifest["gates"]:
        log.info("run %s is already whole; nothing is computed again", job.run_id)
    else:
        manifest = _compute(spark, job)
        manifest["gates"] = objections(manifest, store.current(), config.gates)
        (store.run(manifest["run_id"]) / MANIFEST).write_json(manifest)
    if manifest["gates"]:
        causes = "".join(f"\n- {objection}" for objection in manifest["gates"])
        raise GateError(
            f"run {manifest['run_id']} was not published:{causes}\n"
            "Nothing has changed for readers. If this is as it should be, run again with --force."
        )
    if not store.was_published(manifest["run_id"]):
        store.publish(manifest)
    if config.output.table:
        catalog.follow(spark, config.output.table, store, store.require_current())
    if config.output.keep_runs:
        store.prune(config.output.keep_runs)
    return manifest


def _compute(spark: SparkSession, job: Job) -> Manifest:
    config, watch, started = job.config, Stopwatch(), now()
    run_id, folder = job.store.begin(job.run_id)
    with watch.stage("read"):
        inputs = Inputs.read(spark, job.sources, config, job.saved)
    try:
        found = inputs.summary()
        tables = write_set_aside(inputs.report.tables, folder)
        if not (fitted := job.saved):
            with watch.stage("fit"):
                fitted = Fitted.fit(inputs.data, config)
        if job.makes_lists:
            with watch.stage("recommend"):
                written, found["lists"] = _write_lists(fitted, inputs, folder)
                tables += written
        if inputs.pairs:
            with watch.stage("predict"):
                written, found["predicted"] = _write_predictions(
                    fitted, inputs, inputs.pairs, folder
                )
                tables += written
        if config.gates.enabled and config.gates.min_ndcg is not None:
            with watch.stage("measure"):
                found["quality"] = held_out_quality(inputs.data, config, job.saved)
    finally:
        inputs.data.blocks.unpersist()
    previous = job.store.current()
    return {
        "product": PRODUCT,
        "format": FORMAT,
        "run_id": run_id,
        "model": config.model.name,
        **{name: (folder / name).uri for name in tables},
        **found,
        "seconds": watch.seconds,
        "started": started,
        "finished": now(),
        "previous": previous and previous["run_id"],
        "folder": folder.uri.removeprefix(f"{job.store.home.uri}/"),
        "tables": {name: parts_of(folder / name) for name in tables},
        "settings": config.shareable(),
        "versions": _versions(spark),
    }


def write_set_aside(tables: Sequence[Table], folder: Location) -> list[str]:
    written = []
    for table in tables:
        if count := table.count(*FAULTS):
            name = f"set_aside_{table.kind.name}"
            log.warning("%s: %d bad rows are set aside in %s", table.label, count, folder / name)
            rows = table.set_aside().map(lambda bad, name=name: ({name: bad}, 0))  # type: ignore[misc]
            written += write_tables(rows, 0, folder, {name: SET_ASIDE})[0]
    return written


def _write_lists(
    fitted: Fitted, inputs: Inputs, folder: Location
) -> tuple[list[str], dict[str, Any]]:
    config, catalogue, filters = fitted.config, fitted.context.catalogue, inputs.filters
    settings, types = config.lists, fitted.schemas(inputs.data, filters.for_users)
    everyone = filters.for_users.size if filters.for_users else inputs.data.sizes.users

    def tables(lists: Lists) -> tuple[dict[str, pa.Table], OutputStatistics]:
        listed = lists.table(settings.reasons)
        found = {RECOMMENDATIONS: listed, _CLUSTERS: cluster_table(lists.users, lists.clusters)}
        if lists.scorer.weighs_attributes:
            found[_WEIGHTS] = weight_table(lists.context, lists.users)
        return found, OutputStatistics.of(lists, listed, settings.top_n, max(everyone, 1))

    schemas = {
        RECOMMENDATIONS: types.lists(settings.reasons),
        _CLUSTERS: types.clusters(),
        _WEIGHTS: types.attribute_weights(),
    }
    parcels = fitted.lists(inputs.data, filters, settings).map(tables)
    nothing = OutputStatistics.nothing(catalogue)
    written, digest = write_tables(parcels, nothing, folder, schemas, config.output.formats)
    (folder / OVERVIEW).write_json(digest.overview(catalogue))
    return written, digest.summary(config.model.name)


def _write_predictions(
    fitted: Fitted, inputs: Inputs, pairs: Table, folder: Location
) -> tuple[list[str], dict[str, Any]]:
    predictions = fitted.for_predictions().predictions(inputs.data, rows_of(pairs))
    parcels = predictions.map(lambda table: ({_PREDICTIONS: table}, Counts.of(table, PREDICTION)))
    schemas = {_PREDICTIONS: fitted.schemas(inputs.data, None, pairs).predictions()}
    written, counts = write_tables(parcels, Counts(), folder, schemas, fitted.config.output.formats)
    return written, counts.summary(fitted.config.model.name)


def _versions(spark: SparkSession) -> dict[str, str]:
    libraries = {name: import_module(name).__version__ for name in ("numpy", "scipy", "pyarrow")}
    return {
        PRODUCT: __version__,
        "spark": spark.version,
        "python": platform.python_version(),
    } | libraries
