"""A run from end to end: read, fit, answer, verify, pass the gates, publish."""

import platform
from contextlib import suppress
from dataclasses import dataclass
from importlib import import_module

from pyspark.sql import SparkSession

from mcusia_spark import __version__
from mcusia_spark.artifacts.baseline import Baseline, Figures
from mcusia_spark.artifacts.files import removed_on_failure, require_shared, verify_files
from mcusia_spark.artifacts.manifest import Attempt, Manifest
from mcusia_spark.artifacts.records import PRODUCT, DamagedError, Json
from mcusia_spark.config import Config
from mcusia_spark.engine.progress import Stopwatch, log
from mcusia_spark.engine.session import together
from mcusia_spark.errors import InputError
from mcusia_spark.evaluation.quality import held_out_quality
from mcusia_spark.io.storage import Location
from mcusia_spark.publishing import catalog, gates
from mcusia_spark.publishing.answers import (
    WrittenLists,
    WrittenPredictions,
    write_lists,
    write_predictions,
)
from mcusia_spark.publishing.inputs import Inputs, Sources, input_notes
from mcusia_spark.publishing.retention import prune
from mcusia_spark.publishing.retries import differences, request_digests
from mcusia_spark.publishing.store import Store, now
from mcusia_spark.publishing.writing import write_set_aside
from mcusia_spark.recommend.fitted import Fitted


@dataclass(frozen=True)
class Job:
    sources: Sources
    config: Config
    store: Store
    run_id: str | None = None
    force: bool = False
    """Compute a finished run afresh, and take over a view. The gates are turned off in `config`."""
    saved: Fitted | None = None
    makes_lists: bool = True


def run(spark: SparkSession, job: Job) -> Manifest:
    """Returns the manifest of the published run."""
    store, output = job.store, job.config.output
    view = _view(spark, job)
    manifest = None if job.force else _finished_before(spark, job)
    if manifest is None:
        manifest = _compute(spark, job, view)
        store.record(manifest)
        if manifest.gates:
            raise gates.refusal(f"run {manifest.run_id} was not published", manifest.gates)
        store.publish(manifest)
    if view:
        catalog.point_view(spark, view, store, store.require())
    if output.keep_runs:
        prune(store, output.keep_runs)
    return manifest


def _view(spark: SparkSession, job: Job) -> str | None:
    """The view to point at the run. One that already follows the folder goes on doing so."""
    current = job.store.current(ignore_damage=job.force)
    if name := job.config.output.table:
        catalog.check_view(spark, name, job.store, job.force)
        return name
    if current and current.view and catalog.follows(spark, current.view, job.store):
        return current.view
    return None


def _finished_before(spark: SparkSession, job: Job) -> Manifest | None:
    """The manifest of the run, if this call is a retry of one that was published."""
    try:
        finished = job.store.published(job.run_id) if job.run_id else None
    except DamagedError as error:
        raise InputError(f"{error}. To compute the run afresh, add --force") from None
    if finished is None:
        return None
    found = list(differences(spark, finished, job.sources, job.config))
    if job.makes_lists != (finished.lists is not None):
        found.append("one makes lists and the other only predictions")
    if found:
        causes = "".join(f"\n- {difference}" for difference in found)
        raise InputError(
            f"run {job.run_id} is already published, and this call differs from it:{causes}\n"
            "Give another --run-id, or add --force to compute it afresh."
        )
    log.info("run %s was published before; nothing is computed again", job.run_id)
    if finished == job.store.current():
        # The first attempt may have been killed just after its switch.
        job.store.mark_published(finished)
    return finished


def _compute(spark: SparkSession, job: Job, view: str | None) -> Manifest:
    started = now()
    watch = Stopwatch()
    run_id, folder = job.store.begin(job.run_id)
    # Only a named run can be retried.
    to_digest = job.sources if job.run_id else Sources()
    with watch.stage("read"):
        _, inputs, digests = together(
            lambda: require_shared(spark, job.store.home),
            lambda: Inputs.read(spark, job.sources, job.config, job.saved),
            lambda: request_digests(spark, to_digest, job.config.input),
        )
    try:
        with removed_on_failure(folder):
            answered = _answer(job, inputs, run_id, folder, watch)
    finally:
        if not (job.saved and inputs.data is job.saved.training):
            inputs.data.blocks.unpersist()
    return Manifest(
        run_id=run_id,
        model=job.config.model.name,
        folder=folder.uri.removeprefix(f"{job.store.home.uri}/"),
        location=folder.uri,
        seconds=watch.seconds,
        started=started,
        finished=now(),
        view=view,
        settings=job.config.shareable(),
        versions=_versions(spark),
        digests=digests,
        earlier_attempts=_earlier_attempts(job.store, run_id),
        **answered,
    )


def _answer(job: Job, inputs: Inputs, run_id: str, folder: Location, watch: Stopwatch) -> Json:
    """Write and verify the tables, and judge them. Returns those fields of the manifest."""
    config = job.config
    set_aside = write_set_aside(inputs.report.tables, folder)
    fitted = job.saved
    if fitted is None:
        with watch.stage("fit"):
            fitted = Fitted.fit(inputs.data, config)
    lists = WrittenLists()
    if job.makes_lists:
        with watch.stage("recommend"):
            lists = write_lists(fitted, inputs, config, folder)
    predictions = WrittenPredictions()
    if inputs.pairs:
        with watch.stage("predict"):
            predictions = write_predictions(fitted, inputs, inputs.pairs, config, folder)
    quality = None
    if config.gates.enabled and config.gates.min_ndcg is not None:
        with watch.stage("measure"):
            quality = held_out_quality(inputs.data, config, job.saved)
    files = set_aside | lists.files | predictions.files
    verify_files(folder, files)

    data = inputs.data.describe()
    accounts = inputs.report.inputs
    notes = input_notes(data, accounts, config) if job.makes_lists else []
    return {
        "files": files,
        "data": data,
        "inputs": accounts,
        "lists": lists.summary,
        "predicted": predictions.summary,
        "quality": quality,
        "notes": notes + _escape_notes(lists, predictions),
        **_judged(job, run_id, inputs, lists, predictions, quality),
    }


def _judged(
    job: Job,
    run_id: str,
    inputs: Inputs,
    lists: WrittenLists,
    predictions: WrittenPredictions,
    quality: Json | None,
) -> Json:
    """Against the run that is current now, which need not be the one when this run began."""
    settings = job.config.gates
    current = job.store.current(ignore_damage=job.force)
    figures = Figures.of(
        f"run {run_id}",
        inputs.data.describe(),
        inputs.report.inputs,
        lists.summary.model_dump() if lists.summary else None,
        job.config.shareable(),
    )
    earlier = current.baseline if current else Baseline()
    verdict = gates.judge(figures, inputs.data.catalogue, lists.user_hashes, earlier, settings)
    objections = [
        *inputs.filters.objections,
        *gates.answer_objections(lists.summary),
        *gates.answer_objections(predictions.summary),
        *verdict.objections,
        *gates.quality_objections(quality, job.config.model.name, settings),
    ]
    if job.saved and job.makes_lists and not current:
        objections += gates.history_objections(inputs.data, job.saved.training, settings)
    previous = current.run_id if current else None
    return {
        "gates" if settings.enabled else "overridden": objections,
        "baseline": verdict.baseline,
        "previous": current.previous if current and previous == run_id else previous,
    }


def _escape_notes(*answers: WrittenLists | WrittenPredictions) -> list[str]:
    escaped = sum(each.summary.csv_escaped_cells for each in answers if each.summary)
    if not escaped:
        return []
    return [
        f"{escaped:,} cells of the CSV got a leading apostrophe, so that no spreadsheet runs them. "
        "output.formats=csv-raw leaves them as they are."
    ]


def _earlier_attempts(store: Store, run_id: str) -> list[Attempt]:
    with suppress(DamagedError):
        if before := store.manifest(run_id):
            return [*before.earlier_attempts, Attempt(folder=before.folder, files=before.files)]
    return []


def _versions(spark: SparkSession) -> dict[str, str]:
    return {
        PRODUCT: __version__,
        "spark": spark.version,
        "python": platform.python_version(),
        **{name: import_module(name).__version__ for name in ("numpy", "scipy", "pyarrow")},
    }
