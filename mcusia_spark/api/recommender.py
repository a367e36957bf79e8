"""A fitted model: DataFrames in, DataFrames out, on the caller's session."""

from typing import Any

from pyspark.sql import DataFrame
from typing_extensions import Unpack

from mcusia_spark import columns as c
from mcusia_spark.api.arguments import Folder, Fresh, Requests, gated
from mcusia_spark.api.explanations import explanation_table
from mcusia_spark.api.item_lists import ItemListMethods
from mcusia_spark.api.vectors import VectorMethods
from mcusia_spark.artifacts.records import Json
from mcusia_spark.config import Settings, load_config
from mcusia_spark.data.requests import rows_of
from mcusia_spark.engine.progress import log
from mcusia_spark.errors import InputError
from mcusia_spark.io import ids
from mcusia_spark.io.sources import Source
from mcusia_spark.io.storage import Location
from mcusia_spark.publishing import saving
from mcusia_spark.recommend.asked_pairs import AskedPairs
from mcusia_spark.recommend.outputs import cluster_table, clusters_of, weight_table
from mcusia_spark.recommend.similar_users import users_like


class Recommender(ItemListMethods, VectorMethods):
    """A fitted model.

    Its methods answer from the ratings that it was fitted on. Give them `ratings` or `events` (the
    whole current history, and optionally `users`) to answer from those instead, without a refit.
    `items` is today's catalogue, new items included. `data` is the folder of a preset's files.
    """

    def recommend(
        self,
        top_n: int | None = None,
        *,
        ratings: Source | None = None,
        events: Source | None = None,
        items: Source | None = None,
        users: Source | None = None,
        data: Folder | None = None,
        for_users: Source | None = None,
        only_items: Source | None = None,
        exclude_items: Source | None = None,
        exclude_pairs: Source | None = None,
        candidates: Source | None = None,
        boost: Source | None = None,
        shown: Source | None = None,
        force: bool = False,
        **list_settings: Any,
    ) -> DataFrame:
        """`user_id, item_id, rank, score, source`.

        Any of the `lists` settings may be given by name, as in `reasons=True`.
        """
        stated = list_settings | ({} if top_n is None else {"top_n": top_n})
        config = load_config(self.config, {"lists": stated})
        settings = config.lists
        if settings.shown_runs:
            log.warning("lists.shown_runs applies only to a run that is published. Give shown=")
        requests = Requests(
            for_users=for_users,
            only_items=only_items,
            exclude_items=exclude_items,
            exclude_pairs=exclude_pairs,
            candidates=candidates,
            boost=boost,
            shown=shown,
        )
        sources = self._sources(requests, ratings, events, items, users, data)
        fitted, inputs = self._read(sources, config)
        filters = self._passed(inputs.filters, force)
        lists = fitted.lists(inputs.data, filters, settings)
        schema = fitted.schemas(inputs.data, filters.for_users).lists(
            settings.reasons, filters.rules
        )
        titled = fitted.context.catalogue if settings.reasons else None
        return lists.map(lambda some: some.table(titled)).to_frame(schema)

    def predict(self, pairs: Source, **fresh: Unpack[Fresh]) -> DataFrame:
        """`user_id, item_id, prediction, source`: a row for each distinct pair."""
        self._fitted = self._fitted.for_predictions()
        fitted, current = self._current(**fresh)
        asked = AskedPairs.read(current, fitted.context.catalogue, self.config.input, pairs)
        schema = fitted.schemas(current, None, asked.table).predictions()
        return fitted.predictions(asked.data, rows_of(asked.table)).to_frame(schema)

    def publish(
        self,
        output: Folder,
        config: Settings = None,
        *,
        ratings: Source | None = None,
        events: Source | None = None,
        items: Source | None = None,
        users: Source | None = None,
        data: Folder | None = None,
        lists: bool = True,
        run_id: str | None = None,
        force: bool = False,
        **requests: Unpack[Requests],
    ) -> Json:
        """Publish lists, and predictions for any `pairs`. Returns the run's manifest.

        `config` may change the `lists`, `output` and `gates` settings for this run.
        """
        if not lists and requests.get("pairs") is None:
            raise InputError("predict needs --pairs")
        sources = self._sources(requests, ratings, events, items, users, data)
        return self._publish(output, config, sources, run_id, force, lists)

    def explain(self, user_id: str | int, item_id: str | int, **fresh: Unpack[Fresh]) -> DataFrame:
        """`kind, id, name, contribution, ...`: the rated items and attributes behind a score."""
        fitted, current = self._current(**fresh)
        explanation = fitted.explain(current, str(user_id), str(item_id))
        return explanation_table(current.blocks.spark, explanation)

    def similar_users(
        self, top_n: int | None = 10, *, for_users: Source | None = None, **fresh: Unpack[Fresh]
    ) -> DataFrame:
        """`user_id, similar_user_id, rank, similarity, co_rated`, by Pearson (Eq. 3)."""
        _, current = self._current(**fresh)
        return users_like(current, for_users, self._with_top_n(top_n))

    def narrowest_id_types(self) -> dict[str, str]:
        """The narrowest of `int8` to `int64` and `string` for each of `user_id` and `item_id`."""
        training = self._fitted.training
        users = training.blocks.map(lambda block: ids.narrowest_type(block.table[c.USER]))
        widest = users.reduce(lambda one, other: ids.widest_type([one, other]))
        return {c.USER: widest, c.ITEM: ids.narrowest_type(training.catalogue.ids)}

    def user_clusters(self) -> DataFrame:
        """`user_id, cluster`; empty for a model without clusters."""
        fitted = self._fitted
        tables = fitted.scorers(fitted.training).map(
            lambda pair: cluster_table(pair[1], clusters_of(*pair))
        )
        return tables.to_frame(fitted.schemas(fitted.training, None).clusters())

    def attribute_weights(self) -> DataFrame:
        """`user_id, attribute, weight`: the TF-IDF weights of Eq. 9."""
        context = self._fitted.context.without_titles
        data = self._fitted.training
        tables = data.users().map(lambda users: weight_table(context, users))
        return tables.to_frame(self._fitted.schemas(data, None).attribute_weights())

    def save(self, path: Folder, *, with_users: bool = True, force: bool = False) -> Json:
        """Make this the current model of a folder, if it passes the gates. Returns a summary."""
        spark = self._fitted.training.blocks.spark
        home = Location.of(path, spark)
        saving.check_model_dir(spark, home)
        return saving.save(
            self._fitted, self._inputs, gated(self.config, force), home, (), with_users
        )
