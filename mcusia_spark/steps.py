"""The first paper's steps, with Spark DataFrames in and out. `--model mcusia` runs the same code.

`ratings` has `user_id, item_id, rating`, and one row for each user and item. `config` is as for
`fit`. Results are lazy: cache one that several steps read.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame

from mcusia_spark import columns as c
from mcusia_spark.config import Config, Settings, load_config
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.loading import read_dataset
from mcusia_spark.data.requests import ASKED, listed_items, with_requests
from mcusia_spark.data.users import Users
from mcusia_spark.io import ids
from mcusia_spark.kernels.relevance import prediction
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.sparse import row_chunks
from mcusia_spark.models.mcusia.clusters import Clusters
from mcusia_spark.models.mcusia.given_clusters import GivenClusters, text_rows, with_item_clusters
from mcusia_spark.models.mcusia.model import ClusterScorer
from mcusia_spark.models.mcusia.pearson_join import pearson_by_join
from mcusia_spark.models.mcusia.tf_idf import attribute_clusters, attribute_weights
from mcusia_spark.models.weight_column import with_weights
from mcusia_spark.recommend.outputs import Lists, OutputSchemas, cluster_table

__all__ = [
    "attribute_clusters",
    "attribute_weights",
    "candidates",
    "pearson_by_join",
    "predictions",
    "top_n",
    "user_clusters",
]

_Scored = tuple[ClusterScorer, Users]


def user_clusters(ratings: DataFrame, k: int | None = None, config: Settings = None) -> DataFrame:
    """Alg. 1. `user_id, cluster`: k-means under Pearson, from the k most active users.

    The rounds run at once, and each logs how many users moved.
    """
    settings = _settings(config, {"model.clusters": k})
    data = _read(ratings, settings)
    try:
        clusters = Clusters.fit(data, settings)
    finally:
        data.blocks.unpersist()

    def assigned(users: Users) -> pa.Table:
        return cluster_table(users, np.where(users.counts, clusters.assign(users), -1))

    schema = OutputSchemas(data.schema.user_type, data.schema.item_type).clusters()
    return data.users().map(assigned).to_frame(schema)


def candidates(
    ratings: DataFrame, clusters: DataFrame, item_clusters: DataFrame, config: Settings = None
) -> DataFrame:
    """Alg. 3. `cluster, item_id`: the items that share an attribute with one rated there."""
    given = _given(ratings, clusters, item_clusters, _settings(config, {}))
    labels, item_ids = given.labels, given.data.catalogue.ids

    def mined(pair: _Scored) -> pa.Table:
        scorer, _ = pair
        items = item_ids.take(np.flatnonzero(scorer.candidates))
        return pa.table({c.CLUSTER: np.full(len(items), labels[scorer.cluster]), c.ITEM: items})

    schema = pa.schema({c.CLUSTER: pa.int64(), c.ITEM: ids.TYPES[given.data.schema.item_type]})
    return given.scorers(given.data.users()).map(mined).to_frame(schema).distinct()


def predictions(
    ratings: DataFrame,
    clusters: DataFrame,
    pairs: DataFrame,
    alpha: float | None = None,
    config: Settings = None,
) -> DataFrame:
    """Eq. 5 to 7. `user_id, item_id, relevance, support, prediction`, for each distinct pair.

    The prediction is in the ratings' units, and the other two are from 0 to 1. Relevance and
    prediction are null where no cluster member of positive similarity rated the item. Support is
    null too for an item that nobody rated, and for a user without ratings or without a cluster.
    """
    given = _given(ratings, clusters, None, _settings(config, {"model.alpha": alpha}))
    data, asked = given.data, text_rows(pairs, c.USER, c.ITEM)
    figures = dict.fromkeys((c.RELEVANCE, c.SUPPORT, c.PREDICTION), pa.float64())
    schema = _of_pairs(data, figures)

    def predicted(pair: _Scored) -> pa.Table:
        scorer, users = pair
        catalogue, scale = scorer.context.catalogue, scorer.context.scale
        rows, item_ids = listed_items(users, ASKED)
        items = catalogue.find(item_ids)
        rows, items = rows[items >= 0], items[items >= 0]
        relevance, support = scorer.relevance_and_support(users, rows, items)
        rating = scale.clip(scale.from_unit(prediction(relevance, support, scorer.alpha)))
        values = (pa.array(each, from_pandas=True) for each in (relevance, support, rating))
        return pa.table([users.ids.take(rows), catalogue.ids.take(items), *values], schema.names)

    users = with_requests(data, data.catalogue, asked, {ASKED: asked})
    answers = given.scorers(users).map(predicted).to_frame(schema)
    return pairs.select(c.USER, c.ITEM).distinct().join(answers, [c.USER, c.ITEM], "left")


def top_n(
    ratings: DataFrame,
    clusters: DataFrame,
    item_clusters: DataFrame,
    weights: DataFrame,
    n: int | None = None,
    alpha: float | None = None,
    config: Settings = None,
) -> DataFrame:
    """Eq. 10 and 11. `user_id, item_id, rank, score`: each user's n best unrated candidates.

    Candidates are mined and scored inside the tasks, so users × candidates is never a table.
    A list with too few candidates stays short.
    """
    settings = _settings(config, {"lists.top_n": n, "model.alpha": alpha})
    given = _given(ratings, clusters, item_clusters, settings)
    catalogue = given.data.catalogue
    names = pa.array(catalogue.attribute_names, pa.string())
    length = min(settings.lists.top_n, len(catalogue))
    schema = _of_pairs(given.data, {c.RANK: pa.int32(), c.SCORE: pa.float64()})

    def indexed(rows: pa.Table) -> pa.Table:
        places = ids.positions(rows[c.ATTRIBUTE], names)
        return rows.set_column(1, c.ATTRIBUTE, pa.array(places)).filter(pa.array(places >= 0))

    def listed(pair: _Scored) -> Iterator[pa.Table]:
        scorer, everyone = pair
        allowed = np.ones(everyone.ratings.shape[1], bool)
        for users in map(everyone.take, row_chunks(len(everyone), length)):
            ranked = scorer.rank(users, Eligible(allowed, users.ratings), length)
            yield Lists(scorer.context, scorer, users, ranked).table(None).select(schema.names)

    rows = text_rows(weights, c.USER, c.ATTRIBUTE, numbers=(c.WEIGHT,)).map(indexed)
    users = with_weights(given.data.users(), rows, len(names))
    return given.scorers(users).flat_map(listed).to_frame(schema)


def _settings(config: Settings, arguments: dict[str, Any]) -> Config:
    stated = {key: value for key, value in arguments.items() if value is not None}
    return load_config(config, {"model.name": "mcusia"} | stated)


def _read(ratings: DataFrame, config: Config) -> Dataset:
    return read_dataset(ratings.sparkSession, ratings, None, None, config.input)[0]


def _given(
    ratings: DataFrame, clusters: DataFrame, item_clusters: DataFrame | None, config: Config
) -> GivenClusters:
    data = _read(ratings, config)
    # Nothing would free the blocks once a lazy result has been used.
    data.blocks.unpersist()
    if item_clusters is not None:
        data = with_item_clusters(data, item_clusters)
    return GivenClusters.of(data, clusters, config)


def _of_pairs(data: Dataset, rest: dict[str, pa.DataType]) -> pa.Schema:
    types = {c.USER: data.schema.user_type, c.ITEM: data.schema.item_type}
    return pa.schema({name: ids.TYPES[kind] for name, kind in types.items()} | rest)
