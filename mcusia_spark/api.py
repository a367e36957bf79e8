"""The Python API: DataFrames in, DataFrames out, on the caller's session."""

from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession

from mcusia_spark.artifacts.saved_model import load_model, save_model
from mcusia_spark.config import Config, Settings, load_config
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.loading import read_dataset
from mcusia_spark.data.requests import rows_of
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.io.sources import Source, session_of
from mcusia_spark.recommend.filters import read_filters, read_pairs
from mcusia_spark.recommend.fitted import Fitted
from mcusia_spark.recommend.outputs import cluster_table, clusters_of, weight_table
from mcusia_spark.recommend.similar import items_like, users_like


def fit(
    ratings: Source,
    items: Source | None = None,
    users: Source | None = None,
    config: Settings = None,
    *,
    spark: SparkSession | None = None,
) -> "Recommender":
    """Fit a model. Each table is a Spark or pandas DataFrame, or a path.

    `config` is a `Config`, a TOML file's path, or a mapping such as `{"model.name": "mcusia"}`.
    """
    settings = load_config(config)
    data, report = read_dataset(spark or session_of(ratings), ratings, items, users, settings.input)
    return Recommender(Fitted.fit(data, settings), report.inputs)


def load(
    path: str | Path, config: Settings = None, *, spark: SparkSession | None = None
) -> "Recommender":
    """Open a saved model. `config` may change any of its settings but the model's own."""
    return Recommender(*load_model(spark or session_of(path), path, config))


class Recommender:
    """A fitted model.

    Its methods answer from the ratings that it was fitted on. Give them `ratings` (the whole
    current history, and optionally `users`) to answer from those instead, without a refit.
    """

    def __init__(self, fitted: Fitted, inputs: dict[str, Any]) -> None:
        self._inputs = inputs
        self._fitted = fitted
        self._held = [fitted.training]

    @property
    def config(self) -> Config:
        return self._fitted.config

    @property
    def inputs(self) -> dict[str, dict[str, Any]]:
        """For each table that it was fitted on, what was understood and what became of each row."""
        return self._inputs

    def recommend(
        self,
        top_n: int | None = None,
        *,
        ratings: Source | None = None,
        users: Source | None = None,
        for_users: Source | None = None,
        only_items: Source | None = None,
        exclude_items: Source | None = None,
        exclude_pairs: Source | None = None,
        **list_settings: Any,
    ) -> DataFrame:
        """`user_id, item_id, rank, score, source`.

        Any of the `lists` settings may be given by name, as in `reasons=True`.
        """
        fitted, data = self._fitted, self._current(ratings, users)
        stated = list_settings | ({} if top_n is None else {"top_n": top_n})
        settings = load_config(self.config, {"lists": stated}).lists
        sources = (for_users, only_items, exclude_items, exclude_pairs)
        filters = read_filters(data, fitted.context.catalogue, self.config.input, *sources)
        tables = fitted.lists(data, filters, settings).map(
            lambda some: some.table(settings.reasons)
        )
        return tables.to_frame(fitted.schemas(data, filters.for_users).lists(settings.reasons))

    def predict(
        self, pairs: Source, *, ratings: Source | None = None, users: Source | None = None
    ) -> DataFrame:
        """`user_id, item_id, prediction, source`: a row for each distinct pair."""
        data = self._current(ratings, users)
        asked, _ = read_pairs(data, self._fitted.context.catalogue, self.config.input, pairs)
        fitted = self._fitted = self._fitted.for_predictions()
        schema = fitted.schemas(data, None, asked).predictions()
        return fitted.predictions(data, rows_of(asked)).to_frame(schema)

    def explain(
        self,
        user_id: str | int,
        item_id: str | int,
        *,
        ratings: Source | None = None,
        users: Source | None = None,
    ) -> DataFrame:
        """`kind, id, name, contribution`: the rated items and the attributes behind a score."""
        data = self._current(ratings, users)
        found = self._fitted.explain(data, str(user_id), str(item_id))
        rows = [("item", p["item_id"], p["title"], p["contribution"]) for p in found["rated_items"]]
        rows += [
            ("attribute", None, p["attribute"], p["contribution"]) for p in found["attributes"]
        ]
        rows = rows or [("source", found["source"], found["reason"], found["score"])]
        schema = "kind string, id string, name string, contribution double"
        return data.blocks.spark.createDataFrame(rows, schema)

    def similar_items(self, top_n: int = 10, *, for_items: Source | None = None) -> DataFrame:
        """`item_id, similar_item_id, rank, similarity`."""
        data, config = self._fitted.training, load_config(self.config, {"lists.top_n": top_n})
        chosen = read_filters(data, data.catalogue, config.input, only_items=for_items).allowed
        table = items_like(data, np.flatnonzero(chosen), None, config)  # type: ignore[arg-type]
        return Partitioned[pa.Table].of(data.blocks.spark, [table], 1).to_frame(table.schema)

    def similar_users(self, top_n: int = 10, *, for_users: Source | None = None) -> DataFrame:
        """`user_id, similar_user_id, rank, similarity, co_rated`, by Pearson (Eq. 3)."""
        config = load_config(self.config, {"lists.top_n": top_n})
        return users_like(self._fitted.training, for_users, config)

    def user_clusters(self) -> DataFrame:
        """`user_id, cluster`; empty for a model without clusters."""
        fitted = self._fitted
        tables = fitted.scorers(fitted.training).map(
            lambda pair: cluster_table(pair[1], clusters_of(*pair))
        )
        return tables.to_frame(fitted.schemas(fitted.training, None).clusters())

    def attribute_weights(self) -> DataFrame:
        """`user_id, attribute, weight`: the TF-IDF weights of Eq. 9."""
        context, data = self._fitted.context, self._fitted.training
        tables = data.users().map(lambda users: weight_table(context, users))
        return tables.to_frame(self._fitted.schemas(data, None).attribute_weights())

    def save(self, path: str | Path) -> None:
        save_model(self._fitted, self._inputs, path)

    def release(self) -> None:
        """Free the ratings that Spark holds for this model. Using it again reads them again."""
        for data in self._held:
            data.blocks.unpersist()

    def _current(self, ratings: Source | None, users: Source | None) -> Dataset:
        data, _ = self._fitted.current(ratings, users)
        if data is not self._fitted.training:
            self._held.append(data)
        return data
