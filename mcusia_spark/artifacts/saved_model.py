"""A saved model: JSON and Parquet under relative paths, so that it can be moved.

model.json                 the index: the format, the settings, and the version that holds the rest
<version>/*.parquet        the model's arrays and its item index
<version>/users-*.parquet  the ratings that it was fitted on, a row for each user
<version>/events-*.parquet  their times, types and baskets, where the input had any
<version>/blocks/          instead of those two, where Spark wrote them: a row for each such file
"""

from pathlib import Path

from pydantic import Field
from pyspark.sql import SparkSession

from mcusia_spark import __version__
from mcusia_spark.artifacts.arrays import read_arrays, write_arrays
from mcusia_spark.artifacts.baseline import Baseline, Figures
from mcusia_spark.artifacts.calibration import calibration_fields, calibration_from
from mcusia_spark.artifacts.dataset import (
    dataset_fields,
    dataset_from,
    migrate_dataset,
    write_blocks,
)
from mcusia_spark.artifacts.files import Files, WrittenFile, verify_files
from mcusia_spark.artifacts.model_migration import migrate_demographics, migrate_model
from mcusia_spark.artifacts.models import (
    demographics_fields,
    demographics_from,
    model_fields,
    model_from,
)
from mcusia_spark.artifacts.records import (
    FORMAT,
    PRODUCT,
    DamagedError,
    Json,
    Record,
    read_record,
)
from mcusia_spark.config import Config, Settings, load_config
from mcusia_spark.errors import InputError
from mcusia_spark.io.specs import plain
from mcusia_spark.io.storage import Location
from mcusia_spark.models.base import Context
from mcusia_spark.recommend.fitted import Fitted
from mcusia_spark.recommend.item_lists.lists import Nearest

INDEX = "model.json"
VERSION = r"^[0-9a-f]{12}$"


class Version(Record):
    folder: str = Field(pattern=VERSION)


class ModelIndex(Version):
    product: str = PRODUCT
    format: int = FORMAT
    release: str = __version__
    settings: Json
    inputs: dict[str, Json]
    model: Json
    """This and the next four are fields in which each array is a reference to a file."""
    demographics: Json | None
    data: Json
    calibration: Json | None = None
    neighbours: Json = Field(default_factory=dict)
    has_users: bool = True
    files: Files
    previous: Version | None = None
    """The version before, which is kept for whoever is still reading it."""
    baseline: Baseline = Field(default_factory=Baseline)


def write_version(fitted: Fitted, inputs: dict[str, Json], folder: Location) -> ModelIndex:
    """Write a model's files. It is current once the returned index is `model.json`."""
    data = fitted.training
    demographics = fitted.context.demographics
    attributes = _used_attributes(fitted)
    sizes = write_blocks(data, folder, attributes)
    fields = {
        "model": model_fields(fitted.config.model.name, fitted.model),
        "demographics": demographics and demographics_fields(demographics),
        "data": dataset_fields(data, attributes),
        "calibration": fitted.calibration and calibration_fields(fitted.calibration),
        "neighbours": {
            kind: {"similarities": own.similarities, "caps": own.caps}
            for kind, own in fitted.neighbours.items()
        },
    }
    references = {name: write_arrays(part, folder, name) for name, part in fields.items()}
    arrays = {name: size for name, size in folder.file_sizes().items() if name.endswith(".parquet")}
    return ModelIndex(
        folder=folder.name,
        settings=_without_outputs(fitted.config.shareable()),
        inputs=_with_only(attributes, inputs),
        has_users=fitted.has_users,
        files={name: WrittenFile(bytes=size) for name, size in sorted((arrays | sizes).items())},
        **references,
    )


def read_index(home: Location) -> ModelIndex:
    if not (home / INDEX).exists():
        raise InputError(f"{home} is not a whole saved model: it has no {INDEX}")
    return read_record(home / INDEX, ModelIndex, _from_format_1)


def load_model(
    spark: SparkSession, where: str | Path, overrides: Settings = None
) -> tuple[Fitted, dict[str, Json]]:
    """The model, and the validation report of the inputs that it was fitted on."""
    home = Location.of(where, spark)
    try:
        index = read_index(home)
        verify_files(home / index.folder, index.files)
        return _model_from(spark, home, index, overrides), index.inputs
    except DamagedError as error:
        raise InputError(f"{error}. Fit again into {home} to replace it") from None


def _model_from(
    spark: SparkSession, home: Location, index: ModelIndex, overrides: Settings
) -> Fitted:
    config = _config(index, overrides)
    name = config.model.name
    folder = home / index.folder
    try:
        model = read_arrays(index.model, folder)
        demographics = read_arrays(index.demographics, folder)
        data = read_arrays(index.data, folder)
        if index.format == 1:
            model = migrate_model(name, model)
            demographics = demographics and migrate_demographics(demographics)
            data = migrate_dataset(data)
        training = dataset_from(spark, data, folder, list(index.files))
        demographics = demographics and demographics_from(demographics)
        context = Context(config, training.catalogue, training.scale, demographics)
        calibration = index.calibration and calibration_from(read_arrays(index.calibration, folder))
        neighbours = {
            kind: Nearest(own["similarities"], own["caps"])
            for kind, own in read_arrays(index.neighbours, folder).items()
        }
        return Fitted(
            model_from(name, model),
            context,
            training,
            calibration or None,
            neighbours,
            index.has_users,
        )
    except (KeyError, TypeError, ValueError) as error:
        raise DamagedError(f"{home / INDEX} is damaged ({error!r})") from error


def _config(index: ModelIndex, overrides: Settings) -> Config:
    saved = load_config(index.settings)
    config = load_config(index.settings, overrides)
    changed = [f"model.{key}" for key, value in config.model if value != getattr(saved.model, key)]
    if config.seed != saved.seed:
        changed.append("seed")
    if changed:
        raise InputError(f"{changed[0]} differs from the saved model's. To change it, fit again")
    return config


def _used_attributes(fitted: Fitted) -> list[str]:
    """The columns of the users table that the model or `lists.match` reads. No other is saved."""
    demographics = fitted.context.demographics
    used = [name for name, _ in fitted.config.lists.matched_columns]
    if demographics is not None:
        used += [*demographics.profiles.ranges, *demographics.profiles.categories]
    return [
        name for name in fitted.training.schema.profile_names if plain(name) in map(plain, used)
    ]


def _with_only(attributes: list[str], inputs: dict[str, Json]) -> dict[str, Json]:
    if "users" not in inputs:
        return inputs
    users = inputs["users"]
    unused = [name for name in users["attributes"] if name not in attributes]
    return inputs | {
        "users": users | {"attributes": attributes, "ignored": users["ignored"] + unused}
    }


def _without_outputs(settings: Json) -> Json:
    """Where answers go, and whether the gates are off, is for each later run to say."""
    kept = {section: value for section, value in settings.items() if section != "output"}
    gates = {key: value for key, value in settings["gates"].items() if key != "enabled"}
    return kept | {"gates": gates}


def _from_format_1(saved: Json) -> Json:
    """The index alone. The fields are migrated once their arrays have been read."""
    sizes = saved["sizes"]
    figures = Figures(name="the saved model", ratings=sizes["ratings"], users=sizes["raters"])
    return saved | {
        "settings": _without_outputs(saved["settings"]),
        "inputs": saved["accounts"],
        "data": {key: part for key, part in saved.items() if key not in ("model", "demographics")},
        "files": {name: {} for name in saved["files"]},
        "baseline": Baseline(figures=[figures]),
    }
