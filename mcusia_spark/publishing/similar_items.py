"""Similar items, and those bought together, as a table that a run can publish."""

from dataclasses import replace

import numpy as np

from mcusia_spark.columns import TITLE
from mcusia_spark.config import Config
from mcusia_spark.publishing.inputs import Inputs
from mcusia_spark.publishing.item_lists import ItemLists, ItemRows
from mcusia_spark.recommend.fitted import Fitted
from mcusia_spark.recommend.item_lists.lists import ItemLister, item_lists
from mcusia_spark.recommend.rules import matched_values


def similar_item_lists(config: Config, together: bool, titles: bool) -> ItemLists:
    def compute(fitted: Fitted, inputs: Inputs) -> ItemRows:
        catalogue, filters = fitted.context.catalogue, inputs.filters
        data = replace(inputs.data, catalogue=catalogue, items=fitted.training.items)
        rules = filters.rules
        if titles and TITLE not in map(str.lower, rules.columns):
            rules = replace(rules, columns={TITLE: catalogue.titles} | rules.columns)
        shared = tuple(
            matched_values(data, catalogue, config, name).holders.T.tocsr()
            for _, name in config.lists.matched_columns
        )
        assert filters.allowed is not None
        lister = ItemLister(catalogue, config.lists, filters.allowed, rules, shared)
        wanted = np.ones(len(catalogue), bool) if filters.for_items is None else filters.for_items
        saved = fitted.neighbours if data.blocks is fitted.training.blocks else {}
        tables, caps = item_lists(data, lister, wanted, saved, config, together)
        return ItemRows(tables, fitted.schemas(data, None).similar_items(rules), caps)

    arguments = {"together": together, "titles": titles}
    return ItemLists("similar_items", compute, arguments, of_users=False)
