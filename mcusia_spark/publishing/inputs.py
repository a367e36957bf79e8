"""All the inputs of a job, read and checked before anything is fitted."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from pyspark.sql import SparkSession

from mcusia_spark.artifacts.records import Json
from mcusia_spark.config import Config
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.item_columns import ItemColumns
from mcusia_spark.data.loading import read_dataset
from mcusia_spark.data.validation_report import ValidationReport, leaves_items_undescribed
from mcusia_spark.errors import InputError
from mcusia_spark.io import specs
from mcusia_spark.io.sources import Source
from mcusia_spark.recommend.asked_pairs import AskedPairs
from mcusia_spark.recommend.filters import (
    FILTER_TABLES,
    Filters,
    item_filters,
    read_filters,
)
from mcusia_spark.recommend.fitted import Fitted

DATA_TABLES = (specs.RATINGS, specs.ITEMS, specs.USERS)
REQUEST_TABLES = (specs.PAIRS, *FILTER_TABLES)
# From this share of repeated events, lists without repeats miss much of what people do.
_COMMON_REPEATS = 0.1


@dataclass(frozen=True)
class Sources:
    ratings: Source | None = None
    items: Source | None = None
    users: Source | None = None
    pairs: Source | None = None
    for_users: Source | None = None
    for_items: Source | None = None
    only_items: Source | None = None
    exclude_items: Source | None = None
    exclude_pairs: Source | None = None
    candidates: Source | None = None
    boost: Source | None = None
    shown: Source | None = None

    def given(self, among: Sequence[specs.TableSpec]) -> list[tuple[specs.TableSpec, Source]]:
        named = ((spec, getattr(self, spec.name)) for spec in among)
        return [(spec, source) for spec, source in named if source is not None]

    def require_ratings(self) -> Source:
        if self.ratings is None:
            raise InputError("give --ratings or --events, or --data with a preset")
        return self.ratings

    def dataset(self, spark: SparkSession, config: Config) -> tuple[Dataset, ValidationReport]:
        return read_dataset(spark, self.require_ratings(), self.items, self.users, config.input)

    def current(
        self, saved: Fitted, of_users: bool = True
    ) -> tuple[Fitted, Dataset, ValidationReport]:
        """A model brought up to date with any fresh tables, and the data to answer from.

        Lists that are not `of_users` are the same for every model, and need only the catalogue.
        """
        of_items = ValidationReport()
        if self.items is not None:
            saved, of_items = saved.with_items(self.items)
        data, report = saved.current(self.ratings, self.users)
        fitted = saved.refreshed(data) if of_users else saved.with_catalogue_of(data)
        return fitted, data, report + of_items

    def training_set(self, spark: SparkSession, config: Config) -> tuple[Dataset, ValidationReport]:
        """For a model that is kept, with the items' columns that its later lists may want."""
        data, report = self.dataset(spark, config)
        attributes = report.inputs.get(specs.ITEMS.name, {}).get("attributes", [])
        columns = _item_columns(report, [*attributes, *config.lists.named_item_columns])
        return replace(data, item_columns=columns), report

    @property
    def filters(self) -> dict[str, Source]:
        return {spec.name: source for spec, source in self.given(FILTER_TABLES)}


@dataclass(frozen=True)
class Inputs:
    data: Dataset
    filters: Filters
    pairs: AskedPairs | None
    report: ValidationReport
    """Without the account of the pairs, which `accounts` adds."""
    model: Fitted | None
    """The saved model, if there is one, brought up to date with `data`."""

    @staticmethod
    def read(
        spark: SparkSession,
        sources: Sources,
        config: Config,
        saved: Fitted | None = None,
        of_users: bool = True,
    ) -> "Inputs":
        model = None
        if saved:
            model, data, report = sources.current(saved, of_users)
        else:
            data, report = sources.dataset(spark, config)
        if names := config.lists.named_item_columns:
            kept = (saved.training if saved else data).item_columns
            data = replace(data, item_columns=kept.updated(_item_columns(report, names)))
        catalogue = model.context.catalogue if model else data.catalogue
        read = read_filters if of_users else item_filters
        filters = read(data, catalogue, config, sources.filters)
        report += filters.report
        if sources.pairs is None:
            return Inputs(data, filters, None, report, model)
        pairs = AskedPairs.read(data, catalogue, config.input, sources.pairs)
        return Inputs(data, filters, pairs, report + ValidationReport((pairs.table,)), model)

    def accounts(self) -> dict[str, Json]:
        """For each table by name, what was understood and what became of its rows."""
        return self.report.inputs | (self.pairs.report().inputs if self.pairs else {})


def _item_columns(report: ValidationReport, names: list[str]) -> ItemColumns:
    tables = (table for table in report.tables if table.spec is specs.ITEMS)
    return next((ItemColumns.read(table, names) for table in tables), ItemColumns())


def input_notes(data: Json, inputs: dict[str, Json], config: Config) -> list[str]:
    """What whoever gave these inputs would want to know, though nothing is wrong with them."""
    notes = []
    repeat_share = data.get("repeat_share") or 0
    if repeat_share >= _COMMON_REPEATS and not config.lists.repeats_allowed:
        notes.append(
            f"{repeat_share:.0%} of the events repeat an item that the user already had. "
            "Lists leave such items out; --allow-rated lists them."
        )
    items = inputs.get("items")
    if items and not items.get("sample_attributes") and leaves_items_undescribed(items):
        notes.append(
            "The items table gave no attributes. To use its columns, name them in "
            "input.items.attributes."
        )
    if odd := data.get("odd_item_ids"):
        notes.append(
            f"Unlike the other item ids, these have no digit: {', '.join(odd)}. If they are "
            "postage, fees or corrections, leave them out with input.ratings.where."
        )
    return notes
