"""The two ways to get a `Recommender`."""

import atexit
from dataclasses import replace

import pandas as pd
import pyspark
from pyspark import StorageLevel

from mcusia_spark.api.arguments import Folder, Spark, session, sources_of
from mcusia_spark.api.recommender import Recommender
from mcusia_spark.artifacts.saved_model import load_model
from mcusia_spark.config import Settings, load_config
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.engine.partitioned import KEPT
from mcusia_spark.engine.progress import log
from mcusia_spark.engine.session import is_connect
from mcusia_spark.io.sources import Source
from mcusia_spark.recommend.fitted import Fitted


def fit(
    ratings: Source | None = None,
    items: Source | None = None,
    users: Source | None = None,
    config: Settings = None,
    *,
    events: Source | None = None,
    data: Folder | None = None,
    predictions: bool = False,
    snapshot: bool = True,
    spark: Spark = None,
) -> Recommender:
    """Fit a model. Each table is a Spark or pandas DataFrame, or a path.

    `config` is a `Config`, a TOML file's path, or a mapping such as `{"model.name": "mcusia"}`.
    `predictions` also fits now what `predict` would fit on its first call.
    `snapshot` keeps a copy of the ratings on the executors, so that the model stays the same if
    its source changes. Without it, the model outlives a lost executor by reading the source again.
    """
    settings = load_config(config)
    sources = sources_of(settings, ratings, items, users, events, data)
    dataset, report = sources.training_set(session(spark, sources.require_ratings()), settings)
    # Spark's plan holds its own copy of a pandas DataFrame.
    may_change = not all(
        isinstance(table, pd.DataFrame | None) for table in (sources.ratings, sources.users)
    )
    if snapshot and may_change:
        dataset = _snapshot(dataset)
    fitted = Fitted.fit(dataset, settings)
    return Recommender(fitted.for_predictions() if predictions else fitted, report.inputs)


def load(path: Folder, config: Settings = None, *, spark: Spark = None) -> Recommender:
    """Open a saved model. `config` may change any of its settings but the model's own."""
    return Recommender(*load_model(session(spark), path, config))


def _snapshot(data: Dataset) -> Dataset:
    """Cut the blocks from their source, since a write to it makes Spark refresh their cache."""
    cached = data.blocks.frame
    spark = cached.sparkSession
    is_spark_3 = pyspark.__version__.startswith("3.")
    if is_connect(spark) and is_spark_3:
        log.warning("Spark Connect 3.5 cannot copy the ratings: leave their source as it is")
        return data
    if is_connect(spark):
        # On an open session, Connect's client frees a checkpoint during Python's exit, and hangs.
        atexit.unregister(spark.stop)
        atexit.register(spark.stop)
    on_disk = {} if is_spark_3 else {"storageLevel": StorageLevel.DISK_ONLY}
    copy = cached.localCheckpoint(eager=True, **on_disk)
    cached.unpersist()
    blocks = replace(data.blocks, frame=copy.persist(KEPT))
    return replace(data, blocks=blocks)
