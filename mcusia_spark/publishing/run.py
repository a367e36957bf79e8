"""A run from end to end: read, fit, answer, verify, pass the gates, publish."""

import platform
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib import import_module

from pyspark.sql import SparkSession

from mcusia_spark import __version__
from mcusia_spark.artifacts.baseline import Baseline
from mcusia_spark.artifacts.files import removed_on_failure, require_shared, verify_files
from mcusia_spark.artifacts.manifest import (
    PREDICTIONS,
    RECOMMENDATIONS,
    Attempt,
    Manifest,
    SinkName,
)
from mcusia_spark.artifacts.records import PRODUCT, DamagedError
from mcusia_spark.config import Config
from mcusia_spark.engine.progress import Stopwatch, log
from mcusia_spark.engine.session import together
from mcusia_spark.errors import InputError
from mcusia_spark.publishing import gates
from mcusia_spark.publishing.answers import write_answers
from mcusia_spark.publishing.inputs import Inputs, Sources, input_notes
from mcusia_spark.publishing.item_lists import ItemLists
from mcusia_spark.publishing.retention import prune
from mcusia_spark.publishing.retries import differences, request_digests
from mcusia_spark.publishing.shown import with_shown_runs
from mcusia_spark.publishing.sinks import sink_of, switching
from mcusia_spark.publishing.store import Store, now
from mcusia_spark.recommend.fitted import Fitted


@dataclass(frozen=True)
class Job:
    sources: Sources
    config: Config
    store: Store
    run_id: str | None = None
    force: bool = False
    """Compute a finished run afresh, and take over a table. `config` turns the gates off."""
    saved: Fitted | None = None
    makes_lists: bool = True
    """A list for each user."""
    item_lists: ItemLists | None = None

    @property
    def main_table(self) -> str:
        if self.item_lists:
            return self.item_lists.name
        return RECOMMENDATIONS if self.makes_lists else PREDICTIONS


def run(spark: SparkSession, job: Job) -> Manifest:
    """Returns the manifest of the published run."""
    store = job.store
    current = store.current(ignore_damage=job.force)
    store.require_switchable()
    sink = sink_of(spark, store, job.config.output, current, job.force)
    manifest = None if job.force else _finished_before(spark, job)
    if manifest is None:
        manifest = _compute(spark, job, sink.name if sink else None)
        store.record(manifest)
        if manifest.gates:
            raise gates.refusal(f"run {manifest.run_id} was not published", manifest.gates)
        with switching(sink, manifest):
            store.publish(manifest)
    elif sink:
        sink.catch_up()
    if keep := job.config.output.keep_runs:
        prune(store, keep)
    return manifest


def _finished_before(spark: SparkSession, job: Job) -> Manifest | None:
    """The manifest of the run, if this call is a retry of one that was published."""
    try:
        finished = job.store.published(job.run_id) if job.run_id else None
    except DamagedError as error:
        raise InputError(f"{error}. To compute the run afresh, add --force") from None
    if finished is None:
        return None
    found = list(differences(spark, finished, job.sources, job.config))
    if job.main_table != finished.main_table:
        found.append(f"it made {finished.main_table}, and this makes {job.main_table}")
    elif job.item_lists and finished.item_lists:
        then, asked = finished.item_lists.arguments, job.item_lists.arguments
        found += [f"{key} differs" for key in then | asked if then.get(key) != asked.get(key)]
    if found:
        causes = "".join(f"\n- {difference}" for difference in found)
        raise InputError(
            f"run {job.run_id} is already published, and this call differs from it:{causes}\n"
            "Give another --run-id, or add --force to compute it afresh."
        )
    if finished != job.store.current():
        log.info("run %s was published before, and another has been current since", job.run_id)
        return finished
    try:
        verify_files(job.store.home / finished.folder, finished.files)
    except InputError as error:
        raise InputError(f"{error}. To compute the run afresh, add --force") from None
    # The first attempt may have been killed just after its switch.
    job.store.mark_published(finished)
    log.info("run %s is already whole; nothing is computed again", job.run_id)
    return finished


def _compute(spark: SparkSession, job: Job, sink: SinkName | None) -> Manifest:
    started = now()
    watch = Stopwatch()
    run_id, folder = job.store.begin(job.run_id)
    of_users = job.item_lists is None or job.item_lists.of_users
    with watch.stage("read"):
        _, inputs = together(
            lambda: require_shared(spark, job.store.home),
            lambda: Inputs.read(spark, job.sources, job.config, job.saved, of_users),
        )
        # Only a named run can be retried.
        digests = request_digests(inputs.report.tables if job.run_id else ())
    try:
        with removed_on_failure(folder):
            if job.makes_lists:
                inputs = with_shown_runs(spark, inputs, job.config, job.store, run_id)
            wanted = (job.makes_lists, job.item_lists)
            answers, accounts = together(
                partial(write_answers, inputs, job.config, *wanted, folder, watch), inputs.accounts
            )
            verify_files(folder, answers.files)
            quality = None
            if of_users:
                quality = gates.measured_quality(inputs.data, job.config, job.saved, watch)
    finally:
        if not (job.saved and inputs.data.blocks is job.saved.training.blocks):
            inputs.data.blocks.unpersist()
    data = inputs.data.describe()
    notes = input_notes(data, accounts, job.config) if job.makes_lists else []
    manifest = Manifest(
        run_id=run_id,
        model=job.config.model.name,
        folder=folder.uri.removeprefix(f"{job.store.home.uri}/"),
        location=folder.uri,
        files=answers.files,
        data=data,
        inputs=accounts,
        lists=answers.lists,
        predicted=answers.predicted,
        item_lists=answers.item_lists,
        calibration=answers.calibration,
        caps=answers.caps,
        quality=quality,
        notes=notes + answers.notes,
        seconds=watch.seconds,
        started=started,
        finished=now(),
        sink=sink,
        settings=job.config.shareable(),
        versions=_versions(spark),
        digests=digests,
        earlier_attempts=_earlier_attempts(job.store, run_id),
    )
    return _with_gate_results(manifest, job, inputs, answers.user_hashes)


def _with_gate_results(
    manifest: Manifest, job: Job, inputs: Inputs, user_hashes: list[float]
) -> Manifest:
    """Against the run that is current now, which need not be the one when this run began."""
    settings = job.config.gates
    current = job.store.current(ignore_damage=job.force)
    earlier = current.baseline if current else Baseline()
    result = gates.compare(
        manifest.figures(), inputs.data.catalogue, user_hashes, earlier, settings
    )
    objections = [
        *inputs.filters.objections,
        *gates.answer_objections(manifest.lists),
        *gates.answer_objections(manifest.predicted),
        *gates.answer_objections(manifest.item_lists),
        *result.objections,
        *gates.quality_objections(manifest.quality, manifest.model, settings),
    ]
    if job.saved and job.main_table != PREDICTIONS and not current:
        objections += gates.history_objections(inputs.data, job.saved.training, settings)
    previous = current.run_id if current else None
    if current and current.run_id == manifest.run_id:
        previous = current.previous
    outcome = {
        "gates": objections if settings.enabled else [],
        "overridden": [] if settings.enabled else objections,
        "baseline": result.baseline,
        "previous": previous,
    }
    return manifest.model_copy(update=outcome)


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
