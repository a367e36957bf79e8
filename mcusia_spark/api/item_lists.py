"""A `Recommender`'s lists for items: audiences, similar items, and those bought together."""

from typing import Any

from pyspark.sql import DataFrame
from typing_extensions import Unpack

from mcusia_spark.api.arguments import Folder, Fresh, Requests
from mcusia_spark.api.base import BaseRecommender
from mcusia_spark.artifacts.records import Json
from mcusia_spark.config import Settings, load_config
from mcusia_spark.io.sources import Source
from mcusia_spark.publishing.audiences import audience_table
from mcusia_spark.publishing.similar_items import similar_item_lists


class ItemListMethods(BaseRecommender):
    def audiences(
        self,
        top_n: int | None = None,
        *,
        for_items: Source | None = None,
        for_users: Source | None = None,
        exclude_pairs: Source | None = None,
        force: bool = False,
        ratings: Source | None = None,
        events: Source | None = None,
        items: Source | None = None,
        users: Source | None = None,
        data: Folder | None = None,
        **list_settings: Any,
    ) -> DataFrame:
        """`item_id, user_id, rank, score`: each item's likeliest users, with their chances.

        The `lists` settings that choose pairs may be given by name, as in `allow_rated=True`.
        """
        stated = list_settings | ({} if top_n is None else {"audience_size": top_n})
        config = load_config(self.config, {"lists": stated})
        requests = Requests(for_items=for_items, for_users=for_users, exclude_pairs=exclude_pairs)
        sources = self._sources(requests, ratings, events, items, users, data)
        self._fitted = self._fitted.calibrated()
        fitted, inputs = self._read(sources, config)
        self._passed(inputs.filters, force)
        found = audience_table(config.lists).compute(fitted, inputs)
        return found.to_frame()

    def publish_audiences(
        self,
        output: Folder,
        config: Settings = None,
        *,
        for_items: Source | None = None,
        for_users: Source | None = None,
        exclude_pairs: Source | None = None,
        run_id: str | None = None,
        force: bool = False,
        **fresh: Unpack[Fresh],
    ) -> Json:
        """Publish `audiences` as `publish` does lists. Their size is `lists.audience_size`."""
        requests = Requests(for_items=for_items, for_users=for_users, exclude_pairs=exclude_pairs)
        sources = self._sources(requests, **fresh)
        table = audience_table(load_config(self.config, config).lists)
        return self._publish(output, config, sources, run_id, force, item_lists=table)

    def similar_items(
        self,
        top_n: int | None = 10,
        *,
        together: bool = False,
        for_items: Source | None = None,
        only_items: Source | None = None,
        exclude_items: Source | None = None,
        boost: Source | None = None,
        titles: bool = False,
        ratings: Source | None = None,
        events: Source | None = None,
        items: Source | None = None,
        users: Source | None = None,
        data: Folder | None = None,
        force: bool = False,
        **list_settings: Any,
    ) -> DataFrame:
        """`item_id, similar_item_id, rank, similarity`, and with `titles` the latter's `title`.

        With `together`, the items that share baskets. `lists` settings may be given by name.
        """
        config = load_config(self._with_top_n(top_n), {"lists": list_settings})
        requests = Requests(
            for_items=for_items, only_items=only_items, exclude_items=exclude_items, boost=boost
        )
        sources = self._sources(requests, ratings, events, items, users, data)
        fitted, inputs = self._read(sources, config, of_users=False)
        self._passed(inputs.filters, force)
        found = similar_item_lists(config, together, titles).compute(fitted, inputs)
        return found.to_frame()

    def publish_similar_items(
        self,
        output: Folder,
        config: Settings = None,
        *,
        together: bool = False,
        for_items: Source | None = None,
        only_items: Source | None = None,
        exclude_items: Source | None = None,
        boost: Source | None = None,
        titles: bool = False,
        run_id: str | None = None,
        force: bool = False,
        **fresh: Unpack[Fresh],
    ) -> Json:
        """Publish the table `similar_items` as a run. Returns its manifest."""
        requests = Requests(
            for_items=for_items, only_items=only_items, exclude_items=exclude_items, boost=boost
        )
        sources = self._sources(requests, **fresh)
        lists = similar_item_lists(load_config(self.config, config), together, titles)
        return self._publish(output, config, sources, run_id, force, item_lists=lists)
