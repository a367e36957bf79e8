"""Today's items table, for a model that was fitted on an earlier one."""

from dataclasses import replace

from mcusia_spark.columns import ITEM
from mcusia_spark.config import InputSettings
from mcusia_spark.data.catalogue_limit import check_catalogue_size
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.items import Items
from mcusia_spark.data.loading import read_items
from mcusia_spark.data.validation_report import ValidationReport
from mcusia_spark.engine.progress import log
from mcusia_spark.io import ids, specs
from mcusia_spark.io.counts import RowStatus
from mcusia_spark.io.sources import Source
from mcusia_spark.io.tables import Table


def with_todays_items(
    training: Dataset, source: Source, settings: InputSettings
) -> tuple[Dataset, ValidationReport]:
    """The table may be the whole catalogue or only its new part. No index changes."""
    opened = Table.open(training.blocks.spark, source, specs.ITEMS, settings)
    today, table = read_items(opened, settings)
    assert table
    catalogue = training.catalogue.updated(today)
    check_catalogue_size(len(catalogue))
    new = len(catalogue) - len(training.catalogue)
    _warn_if_unlike(training, today, new, table.label)

    item_type = ids.widest_type([training.schema.item_type, table.needed_type(ITEM)])
    content = training.items.content.updated(today.content, catalogue.ids, table.label)
    data = replace(
        training,
        schema=replace(training.schema, item_type=item_type),
        catalogue=catalogue.in_type(item_type),
        items=replace(Items.none(), content=content),
    )
    merged = table.count(RowStatus.USED) - len(today.ids)
    account = table.account(merged) | {"ids": len(today.ids), "new_since_fit": new}
    account["sample_attributes"] = today.sample_attributes
    return data, ValidationReport((table,), {specs.ITEMS.name: account})


def _warn_if_unlike(training: Dataset, today: Items, new: int, label: str) -> None:
    if new == len(today.ids):
        log.warning("%s: none of its ids is in the model's catalogue, so all count as new", label)
    known = set(training.catalogue.attribute_names)
    if known and today.attribute_names and known.isdisjoint(today.attribute_names):
        log.warning(
            "%s: none of its attributes, such as %r, is one of the model's, such as %r",
            label,
            today.attribute_names[0],
            min(known),
        )
    if training.items.content.embedding_length and not today.content.embedding_length:
        log.warning("%s has no embeddings, though the model's items have", label)
