"""Audiences as the table of a run."""

from mcusia_spark.artifacts.manifest import AUDIENCES
from mcusia_spark.config import ListSettings
from mcusia_spark.publishing.inputs import Inputs
from mcusia_spark.publishing.item_lists import ItemLists, ItemRows
from mcusia_spark.recommend.fitted import Fitted


def audience_table(settings: ListSettings) -> ItemLists:
    def compute(fitted: Fitted, inputs: Inputs) -> ItemRows:
        schema = fitted.schemas(inputs.data, inputs.filters.for_users).audiences()
        return ItemRows(fitted.audiences(inputs.data, inputs.filters, settings), schema)

    return ItemLists(AUDIENCES, compute, needs_chances=True)
