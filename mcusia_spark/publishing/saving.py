"""Make a model the current one of its folder, as a run is published: verify, gate, then switch."""

from collections.abc import Sequence
from dataclasses import replace

from pyspark.sql import SparkSession

from mcusia_spark.artifacts.baseline import Baseline, Figures
from mcusia_spark.artifacts.files import require_shared, verify_files
from mcusia_spark.artifacts.records import Json
from mcusia_spark.artifacts.saved_model import (
    Version,
    write_version,
)
from mcusia_spark.config import Config
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.engine.progress import Stopwatch
from mcusia_spark.engine.session import together
from mcusia_spark.io.storage import Location
from mcusia_spark.io.tables import Table
from mcusia_spark.publishing import gates, versions
from mcusia_spark.publishing.inputs import Sources, input_notes
from mcusia_spark.publishing.writing import write_set_aside
from mcusia_spark.recommend.fitted import Fitted, require_no_training_users
from mcusia_spark.recommend.item_lists.lists import neighbours_to_save


def fit_and_save(
    spark: SparkSession,
    sources: Sources,
    config: Config,
    home: Location,
    predictions: bool,
    with_users: bool,
) -> Json:
    if not with_users:
        require_no_training_users(config)
    watch = Stopwatch()
    with watch.stage("read"):
        _, (data, report) = together(
            lambda: check_model_dir(spark, home), lambda: sources.training_set(spark, config)
        )
    try:
        _pass_gates(data, report.inputs, config, home)  # Before the work, and again after it.
        with watch.stage("fit"):
            fitted, neighbours = together(
                lambda: _fit(data, config, predictions, with_users),
                lambda: neighbours_to_save(data, config) if with_users else {},
            )
            fitted = replace(fitted, neighbours=neighbours)
        with watch.stage("save"):
            summary = save(fitted, report.inputs, config, home, report.tables, with_users)
    finally:
        data.blocks.unpersist()
    return summary | {"seconds": watch.seconds}


def _fit(data: Dataset, config: Config, predictions: bool, with_users: bool) -> Fitted:
    """A model without users cannot be calibrated later."""
    fitted = Fitted.fit(data, config)
    if predictions and not with_users:
        fitted = fitted.calibrated()
    return fitted.for_predictions() if predictions else fitted


def check_model_dir(spark: SparkSession, home: Location) -> None:
    """Call this before `save`."""
    home.make_folder()
    versions.delete_unused_versions(home)
    require_shared(spark, home)


def save(
    fitted: Fitted,
    inputs: dict[str, Json],
    config: Config,
    home: Location,
    tables: Sequence[Table] = (),
    with_users: bool = True,
) -> Json:
    """`config` has the gates to apply. The bad rows of `tables` are set aside with the model."""
    data = fitted.training
    _require_quality(data, config)
    if with_users and fitted.has_users:
        fitted = replace(fitted, neighbours=fitted.neighbours or neighbours_to_save(data, config))
    else:
        fitted, tables = fitted.without_users(), ()
    with versions.new_version(home) as folder:
        index = write_version(fitted, inputs, folder)
        set_aside = write_set_aside(tables, folder)
        verify_files(folder, index.files | set_aside)
        baseline = _pass_gates(data, inputs, config, home)
        earlier = versions.current_index(home)
        previous = Version(folder=earlier.folder) if earlier and fitted.has_users else None
        index = index.model_copy(update={"baseline": baseline, "previous": previous})
    versions.switch(home, index)
    set_aside_tables = {path.partition("/")[0] for path in set_aside}
    notes = input_notes(data.describe(), inputs, config)
    if config.output.model_fields_set:
        notes.append("The output settings are not saved. Give them to recommend and predict.")
    return {
        "model": config.model.name,
        "model_dir": home.uri,
        **{name: (folder / name).uri for name in sorted(set_aside_tables)},
        "data": data.describe(),
        "inputs": inputs,
        "notes": notes,
    }


def _pass_gates(data: Dataset, inputs: dict[str, Json], config: Config, home: Location) -> Baseline:
    earlier = versions.current_index(home)
    figures = Figures.of("an earlier model", data.describe(), inputs, None, config.shareable())
    baseline = earlier.baseline if earlier else Baseline()
    result = gates.compare(figures, data.catalogue, [], baseline, config.gates)
    if result.objections and config.gates.enabled:
        raise gates.refusal(f"the model was not saved in {home}", result.objections)
    return result.baseline


def _require_quality(data: Dataset, config: Config) -> None:
    quality = gates.measured_quality(data, config, None, Stopwatch())
    if objections := list(gates.quality_objections(quality, config.model.name, config.gates)):
        raise gates.refusal("the model was not saved", objections)
