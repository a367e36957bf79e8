"""All the inputs of a job, read and checked before anything is fitted."""

from dataclasses import dataclass
from typing import Any

from pyspark.sql import SparkSession

from mcusia_spark.config import Config
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.loading import read_dataset
from mcusia_spark.data.validation_report import ValidationReport
from mcusia_spark.errors import InputError
from mcusia_spark.io.tables import Table
from mcusia_spark.recommend.filters import Filters, read_filters, read_pairs
from mcusia_spark.recommend.fitted import Fitted


@dataclass(frozen=True)
class Sources:
    ratings: str | None = None
    items: str | None = None
    users: str | None = None
    pairs: str | None = None
    for_users: str | None = None
    only_items: str | None = None
    exclude_items: str | None = None
    exclude_pairs: str | None = None

    def dataset(
        self, spark: SparkSession, config: Config, saved: Fitted | None = None
    ) -> tuple[Dataset, ValidationReport]:
        if saved and self.items:
            raise InputError("a saved model has its own items. To change them, fit again")
        if saved:
            return saved.current(self.ratings, self.users)
        ratings = self.require_ratings()
        return read_dataset(spark, ratings, self.items, self.users, config.input)

    def require_ratings(self) -> str:
        if not self.ratings:
            raise InputError("give --ratings, or --data with a preset")
        return self.ratings


@dataclass(frozen=True)
class Inputs:
    data: Dataset
    filters: Filters
    pairs: Table | None
    report: ValidationReport

    @staticmethod
    def read(
        spark: SparkSession, sources: Sources, config: Config, saved: Fitted | None
    ) -> "Inputs":
        data, report = sources.dataset(spark, config, saved)
        catalogue: Catalogue = saved.context.catalogue if saved else data.catalogue
        named = (
            sources.for_users,
            sources.only_items,
            sources.exclude_items,
            sources.exclude_pairs,
        )
        filters = read_filters(data, catalogue, config.input, *named)
        report += filters.report
        pairs = None
        if sources.pairs:
            pairs, more = read_pairs(data, catalogue, config.input, sources.pairs)
            report += more
        return Inputs(data, filters, pairs, report)

    def summary(self) -> dict[str, Any]:
        return {"data": self.data.describe(), "inputs": self.report.inputs}
