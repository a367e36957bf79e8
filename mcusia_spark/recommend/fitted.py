"""A fitted model with all that it needs to answer, in Spark's tasks."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark import columns as c
from mcusia_spark.config import Config, ListSettings
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.loading import read_dataset
from mcusia_spark.data.new_items import with_todays_items
from mcusia_spark.data.requests import ASKED, Rows, around_users, listed_items, with_requests
from mcusia_spark.data.scale_detection import refuse_other_scale
from mcusia_spark.data.users import Users
from mcusia_spark.data.validation_report import ValidationReport
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.engine.session import together
from mcusia_spark.errors import InputError
from mcusia_spark.io import ids
from mcusia_spark.io.sources import Source
from mcusia_spark.io.tables import Table
from mcusia_spark.linalg.sparse import row_chunks
from mcusia_spark.models.base import Context, Model, Scorer
from mcusia_spark.models.demographics import Demographics
from mcusia_spark.models.registry import MODELS
from mcusia_spark.recommend.audiences import AudienceSearch
from mcusia_spark.recommend.chances.backtest import calibrate
from mcusia_spark.recommend.chances.calibration import Calibration
from mcusia_spark.recommend.explanation import explanations
from mcusia_spark.recommend.filters import Filters
from mcusia_spark.recommend.item_lists.lists import Neighbours
from mcusia_spark.recommend.lists import Lister
from mcusia_spark.recommend.outputs import Lists, OutputSchemas, source_names
from mcusia_spark.recommend.predictions import Predictor, predict, predict_chances

# However short its list, a user takes about this many numbers while they are scored.
_CELLS_OF_A_USER = 64


@dataclass(frozen=True)
class Fitted:
    model: Model
    context: Context
    training: Dataset
    calibration: Calibration | None = None
    """Fitted when chances are first wanted."""
    neighbours: Neighbours = field(default_factory=dict)
    """Each item's nearest, as they were saved."""
    has_users: bool = True
    """If not, the blocks of `training` are empty, and nothing more can be fitted."""

    @staticmethod
    def fit(data: Dataset, config: Config) -> "Fitted":
        return Fitted._fit(MODELS[config.model.name].fit, data, config)

    def fitted_to_past(self, past: Dataset) -> "Fitted":
        return Fitted._fit(self.model.fitted_to_past, past, self.config)

    @staticmethod
    def _fit(fit: Callable[[Dataset, Config], Model], data: Dataset, config: Config) -> "Fitted":
        kind = MODELS[config.model.name]
        model, demographics = together(
            lambda: fit(data, config),
            lambda: Demographics.fit(data, config) if kind.groups_users(config) else None,
        )
        kind.check(data, config, described=demographics is not None)
        return Fitted(model, Context(config, data.catalogue, data.scale, demographics), data)

    @property
    def config(self) -> Config:
        return self.context.config

    def for_predictions(self) -> "Fitted":
        """Of ratings they are ratings, and of events chances."""
        if self.context.scale.implicit or not self.has_users:
            return self.calibrated()
        return replace(self, model=self.model.for_predictions(self.context, self.training))

    def calibrated(self) -> "Fitted":
        if self.calibration:
            return self
        if not self.has_users:
            raise InputError(
                "this model was saved without users, and can only make lists. "
                "Fit it again with --predictions"
            )
        return replace(self, calibration=calibrate(self))

    def with_items(self, items: Source) -> tuple["Fitted", ValidationReport]:
        """The model for today's catalogue. Call it before `current` and `refreshed`."""
        training, report = with_todays_items(self.training, items, self.config.input)
        context = replace(self.context, catalogue=training.catalogue)
        model = self.model.extended(context, training)
        return replace(self, model=model, context=context, training=training, neighbours={}), report

    def without_users(self) -> "Fitted":
        require_no_training_users(self.config)
        blocks = self.training.blocks.map(lambda block: replace(block.take([]), guests=None))
        training = replace(self.training, blocks=blocks)
        return replace(self, training=training, neighbours={}, has_users=False)

    def refreshed(self, data: Dataset) -> "Fitted":
        """The model as it answers for `data`, which `current` gave.

        A model that follows time takes its trends from there, and the new items into its index.
        """
        if data is self.training or not self.model.follows_time:
            return self
        grown = self.with_catalogue_of(data)
        model = self.model
        if len(grown.context.catalogue) > len(self.context.catalogue):
            model = model.extended(grown.context, grown.training)
        return replace(grown, model=model.refreshed(grown.context, data))

    def with_catalogue_of(self, data: Dataset) -> "Fitted":
        """With the items appended that are new in `data`. The model does not know them yet."""
        if data is self.training:
            return self
        catalogue = self.context.catalogue.extended(data.catalogue)
        schema = self.training.schema
        item_type = ids.widest_type([schema.item_type, ids.narrowest_type(catalogue.ids)])
        catalogue = catalogue.in_type(item_type)
        training = replace(
            self.training, schema=replace(schema, item_type=item_type), catalogue=catalogue
        )
        return replace(self, context=replace(self.context, catalogue=catalogue), training=training)

    def current(
        self, ratings: Source | None, users: Source | None
    ) -> tuple[Dataset, ValidationReport]:
        """The ratings to answer from: fresh ones, or else those it was fitted on."""
        if ratings is None and not self.has_users:
            raise InputError(
                "this model was saved without users. Give their ratings with --ratings"
            )
        if ratings is None and users is not None:
            raise InputError("a fresh users table needs fresh ratings beside it")
        if ratings is None:
            return self.training, ValidationReport()
        training = self.training
        settings = self.config.input
        if training.schema.implicit:
            settings = settings.model_copy(update={"implicit": True})
        data, report = read_dataset(
            training.blocks.spark, ratings, None, users, settings, remembered=training
        )
        label, known = report.tables[0].label, self.context.catalogue.find(data.catalogue.ids) >= 0
        if data.schema.implicit and not training.schema.implicit:
            raise InputError(f"{label} has no rating column, but the model was fitted on ratings")
        if not data.schema.implicit:
            refuse_other_scale(training.scale, data.scale, data.sizes.ratings, label)
        if not known.any():
            raise InputError(f"{label}: none of its item ids is in the model's catalogue")
        report.inputs["ratings"]["of_items_new_since_fit"] = int(
            data.catalogue.counts[~known].sum()
        )
        return data, report

    def schemas(
        self, data: Dataset, for_users: Table | None, pairs: Table | None = None
    ) -> OutputSchemas:
        naming = [table for table in (for_users, pairs) if table]
        user_types = [data.schema.user_type, *(table.needed_type(c.USER) for table in naming)]
        item_types = [
            self.training.schema.item_type,
            *([pairs.needed_type(c.ITEM)] if pairs else []),
        ]
        return OutputSchemas(ids.widest_type(user_types), ids.widest_type(item_types))

    def scorers(
        self, data: Dataset, whom: Rows | None = None, **pairs: Rows
    ) -> Partitioned[tuple[Scorer, Users]]:
        users = with_requests(data, self.context.catalogue, whom, pairs)
        return self.model.scorers(self.context.without_titles, self.training, users)

    def lists(self, data: Dataset, filters: Filters, settings: ListSettings) -> Partitioned[Lists]:
        context = self.context.without_titles
        lister = self._lister(filters, settings)
        cells = max(lister.length * lister.rules.lists_each, _CELLS_OF_A_USER)

        def listed(pair: tuple[Scorer, Users]) -> Iterator[Lists]:
            scorer, users = pair
            for rows in row_chunks(len(users), cells):
                some = users if rows == slice(0, len(users)) else users.take(rows)
                yield Lists(context, scorer, some, lister.lists(scorer, some), lister.rules)

        return self.scorers(filters.needed(data), filters.whom, **filters.pairs).flat_map(listed)

    def audiences(self, data: Dataset, filters: Filters, settings: ListSettings) -> Rows:
        """Call `calibrated` first."""
        assert self.calibration
        user_count = max(filters.for_users.size if filters.for_users else data.sizes.users, 1)
        lister = self._lister(filters, settings)
        if filters.for_items is not None:
            lister = replace(lister, allowed=lister.allowed & filters.for_items)
        search = AudienceSearch(lister, self.calibration.as_of(data), user_count)
        return search.audiences(self.scorers(filters.needed(data), filters.whom, **filters.pairs))

    def predictions(self, data: Dataset, pairs: Rows) -> Rows:
        """Call `for_predictions` first."""
        context, item_type = self.context.without_titles, self.training.schema.item_type
        index = context.catalogue.index
        answer: Predictor = predict
        if context.scale.implicit:
            assert self.calibration
            answer = partial(predict_chances, self.calibration.as_of(data))

        def predicted(pair: tuple[Scorer, Users]) -> pa.Table:
            scorer, users = pair
            rows, item_ids = listed_items(users, ASKED)
            distinct, of_pair = ids.indexed(item_ids)
            items = index.positions(distinct)[of_pair]
            values, origins = answer(context, scorer, users, rows, items)
            known = context.catalogue.ids.take(pa.array(items, mask=items < 0))
            item_ids = pc.coalesce(known, ids.in_type(item_ids, item_type))
            columns = [users.ids.take(rows), item_ids, values, source_names(context, origins)]
            return pa.table(columns, [c.USER, c.ITEM, c.PREDICTION, c.SOURCE])

        return self.scorers(data, pairs, **{ASKED: pairs}).map(predicted)

    def explain(self, data: Dataset, user_id: str, item_id: str) -> dict[str, Any]:
        """The score that a list would give this item, and what contributes most to it."""
        context = self.context
        (item,) = context.catalogue.find(pa.array([item_id]))
        if item < 0:
            raise InputError(f"item {item_id!r} is not in the catalogue")
        whom = Partitioned.of(data.blocks.spark, [pa.table({c.USER: [user_id]})], 1)
        data = around_users(data, pa.array([user_id]))
        found = self.scorers(data, whom).flat_map(lambda pair: explanations(context, item, *pair))
        return found.collect()[0]

    def _lister(self, filters: Filters, settings: ListSettings) -> Lister:
        everything = np.ones(len(self.context.catalogue), bool)
        allowed = everything if filters.allowed is None else filters.allowed
        return Lister(self.context.without_titles, settings, allowed, filters.rules)


def require_no_training_users(config: Config) -> None:
    if MODELS[config.model.name].needs_training_users:
        raise InputError(
            f"{config.model.name} compares each user with the users that it was fitted on, "
            "so it cannot be saved without them"
        )
