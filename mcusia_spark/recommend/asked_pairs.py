"""The pairs of a user and an item to predict."""

from dataclasses import dataclass

from mcusia_spark.config import InputSettings
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.requests import around_users, with_few_users
from mcusia_spark.data.validation_report import ValidationReport
from mcusia_spark.io import specs
from mcusia_spark.io.sources import Source
from mcusia_spark.io.tables import Table
from mcusia_spark.recommend.filter_tables import match_pairs


@dataclass(frozen=True)
class AskedPairs:
    table: Table
    data: Dataset
    """The part of the data set that holds their users."""
    catalogue: Catalogue

    @staticmethod
    def read(
        data: Dataset, catalogue: Catalogue, settings: InputSettings, source: Source
    ) -> "AskedPairs":
        table = Table.open(data.blocks.spark, source, specs.PAIRS, settings)
        table, user_ids = with_few_users(table)
        return AskedPairs(table, around_users(data, user_ids), catalogue)

    def report(self) -> ValidationReport:
        """How many of them are known. It takes a join, and refuses nothing."""
        return match_pairs(self.data, self.catalogue, self.table, None).report
