"""What all of a `Recommender`'s methods share: its model, and how a call's tables are read."""

from typing import Any

from typing_extensions import Unpack

from mcusia_spark.api.arguments import Folder, Fresh, Requests, gated, sources_of
from mcusia_spark.artifacts.records import Json
from mcusia_spark.config import Config, Settings, load_config
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.errors import GateError, InputError
from mcusia_spark.io.sources import Source
from mcusia_spark.publishing.inputs import Inputs, Sources
from mcusia_spark.publishing.item_lists import ItemLists
from mcusia_spark.publishing.run import Job, run
from mcusia_spark.publishing.store import Store
from mcusia_spark.recommend.filters import Filters
from mcusia_spark.recommend.fitted import Fitted


class BaseRecommender:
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

    def release(self) -> None:
        """Free the memory in which Spark caches this model's ratings. The model stays usable."""
        for data in self._held:
            data.blocks.unpersist()

    def _sources(
        self,
        requests: Requests,
        ratings: Source | None = None,
        events: Source | None = None,
        items: Source | None = None,
        users: Source | None = None,
        data: Folder | None = None,
    ) -> Sources:
        """A preset's items are the model's own, and are not read again."""
        return sources_of(
            self.config, ratings, items, users, events, data, requests, with_items=False
        )

    def _current(self, **fresh: Unpack[Fresh]) -> tuple[Fitted, Dataset]:
        sources = self._sources(Requests(), **fresh)
        fitted, current, _ = sources.current(self._fitted)
        if sources.ratings is not None:
            self._held.append(current)
        return fitted, current

    def _read(
        self, sources: Sources, config: Config, of_users: bool = True
    ) -> tuple[Fitted, Inputs]:
        spark = self._fitted.training.blocks.spark
        inputs = Inputs.read(spark, sources, config, self._fitted, of_users)
        if sources.ratings is not None:
            self._held.append(inputs.data)
        assert inputs.model
        return inputs.model, inputs

    def _publish(
        self,
        output: Folder,
        config: Settings,
        sources: Sources,
        run_id: str | None,
        force: bool,
        lists: bool = False,
        item_lists: ItemLists | None = None,
    ) -> Json:
        settings = gated(load_config(self.config, config), force)
        for section in ("seed", "input", "model"):
            if getattr(settings, section) != getattr(self.config, section):
                raise InputError(f"publish cannot change {section}: give it to fit or load")
        spark = self._fitted.training.blocks.spark
        store = Store.at(output, spark)
        job = Job(sources, settings, store, run_id, force, self._fitted, lists, item_lists)
        return run(spark, job).as_json()

    def _with_top_n(self, top_n: int | None) -> Config:
        return load_config(self.config, None if top_n is None else {"lists.top_n": top_n})

    def _passed(self, filters: Filters, force: bool) -> Filters:
        if filters.objections and self.config.gates.enabled and not force:
            causes = "\n".join(filters.objections)
            raise GateError(f"{causes}\nIf this is as it should be, add --force or force=True.")
        return filters
