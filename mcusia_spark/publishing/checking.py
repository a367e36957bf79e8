"""Read the inputs as a run would, and fit nothing."""

from dataclasses import replace

from pyspark.sql import SparkSession

from mcusia_spark.artifacts.records import Json
from mcusia_spark.config import Config, load_config
from mcusia_spark.data.profiles import Profiles
from mcusia_spark.errors import InputError
from mcusia_spark.models.demographics import learn_profiles
from mcusia_spark.models.registry import MODELS
from mcusia_spark.publishing.inputs import Inputs, Sources, input_notes


def check_inputs(spark: SparkSession, sources: Sources, config: Config) -> Json:
    """What was understood, and under `problems` what would stop a run."""
    inputs = Inputs.read(spark, sources, load_config(config, {"input.bad_rows": "skip"}))
    accounts = inputs.accounts()
    profiles = Profiles({}, {}, [])
    if inputs.data.schema.profile_names:
        profiles = learn_profiles(inputs.data, config)
        accounts["users"] |= {
            "numeric": list(profiles.ranges),
            "categorical": list(profiles.categories),
            "left_out": profiles.left_out,
        }
    problems = []
    for table in inputs.report.tables:
        try:
            replace(table, skips_bad_rows=config.input.bad_rows == "skip").checked()
        except InputError as error:
            problems.append(str(error))
    try:
        MODELS[config.model.name].check(inputs.data, config, bool(profiles))
    except InputError as error:
        problems.append(str(error))
    if config.gates.enabled:
        problems += inputs.filters.objections
    inputs.data.blocks.unpersist()
    data = inputs.data.describe()
    return {
        "data": data,
        "inputs": accounts,
        "notes": input_notes(data, accounts, config),
        "problems": problems,
    }
