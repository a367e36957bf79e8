"""The jobs that publish nothing: fit and save a model, or only check the inputs."""

from dataclasses import replace
from typing import Any

from pyspark.sql import SparkSession

from mcusia_spark.artifacts.saved_model import save_model
from mcusia_spark.config import Config
from mcusia_spark.data.profiles import Profiles
from mcusia_spark.engine.progress import Stopwatch
from mcusia_spark.errors import InputError
from mcusia_spark.io.storage import Location
from mcusia_spark.models.demographics import learn_profiles
from mcusia_spark.models.registry import MODELS
from mcusia_spark.publishing.inputs import Inputs, Sources
from mcusia_spark.publishing.run import write_set_aside
from mcusia_spark.recommend.fitted import Fitted


def fit_and_save(
    spark: SparkSession, sources: Sources, config: Config, model_dir: str, predictions: bool
) -> dict[str, Any]:
    watch, home = Stopwatch(), Location.of(model_dir)
    home.make_folder()
    with watch.stage("read"):
        inputs = Inputs.read(spark, sources, config, None)
    with watch.stage("fit"):
        fitted = Fitted.fit(inputs.data, config)
        fitted = fitted.for_predictions() if predictions else fitted
    with watch.stage("save"):
        folder = home / save_model(fitted, inputs.report.inputs, model_dir)["folder"]
        set_aside = write_set_aside(inputs.report.tables, folder)
    inputs.data.blocks.unpersist()
    return {
        "model": config.model.name,
        "model_dir": home.uri,
        **{name: (folder / name).uri for name in set_aside},
        **inputs.summary(),
        "seconds": watch.seconds,
    }


def check_inputs(spark: SparkSession, sources: Sources, config: Config) -> dict[str, Any]:
    """What was understood, and under `problems` what would stop a run."""
    lenient = config.input.model_copy(update={"bad_rows": "skip"})
    inputs = Inputs.read(spark, sources, config.model_copy(update={"input": lenient}), None)
    summary, problems = inputs.summary(), []
    profiles = Profiles({}, {}, [])
    if inputs.data.schema.profile_names:
        profiles = learn_profiles(inputs.data, config)
        summary["inputs"]["users"] |= {
            "numeric": list(profiles.ranges),
            "categorical": list(profiles.categories),
            "left_out": profiles.left_out,
        }
    for table in inputs.report.tables:
        try:
            replace(table, skips_bad_rows=config.input.bad_rows == "skip").checked(table.tally)
        except InputError as error:
            problems.append(str(error))
    try:
        MODELS[config.model.name].check(inputs.data, config, bool(profiles))
    except InputError as error:
        problems.append(str(error))
    inputs.data.blocks.unpersist()
    return summary | {"problems": problems}
