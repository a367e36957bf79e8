"""Interactions, items and users, read and packed: what models are fitted on and answer for."""

import operator
from dataclasses import dataclass, field, replace
from typing import Any

from mcusia_spark.columns import BASKET, QUANTITY
from mcusia_spark.config import InputSettings
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.catalogue_limit import check_catalogue_size
from mcusia_spark.data.item_columns import ItemColumns
from mcusia_spark.data.items import Items
from mcusia_spark.data.odd_items import odd_item_ids
from mcusia_spark.data.scale import Scale
from mcusia_spark.data.scale_detection import find_scale
from mcusia_spark.data.schema import Schema
from mcusia_spark.data.statistics import InputStatistics, Sizes
from mcusia_spark.data.timeline import Timeline, as_iso
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned


@dataclass(frozen=True)
class Dataset:
    blocks: Partitioned[Block]
    schema: Schema
    sizes: Sizes
    catalogue: Catalogue
    scale: Scale
    timeline: Timeline | None = None
    """None if no event has a time."""
    fingerprint: str | None = None
    items: Items = field(default_factory=Items.none)
    """The items table, which the parts of a split share."""
    item_columns: ItemColumns = field(default_factory=ItemColumns)

    @staticmethod
    def of(
        blocks: Partitioned[Block],
        schema: Schema,
        statistics: InputStatistics,
        items: Items,
        settings: InputSettings,
    ) -> "Dataset":
        catalogue = Catalogue.build(
            statistics.item_ids, statistics.item_counts, statistics.item_sums, items
        )
        check_catalogue_size(len(catalogue))
        return Dataset(
            blocks,
            schema,
            statistics.sizes,
            catalogue.in_type(schema.item_type),
            find_scale(statistics, settings, schema.implicit),
            statistics.times.timeline(),
            f"{statistics.fingerprint:016x}",
            items,
        )

    @property
    def usable_timeline(self) -> Timeline | None:
        """The timeline, if its times tell earlier events from later ones."""
        return self.timeline if self.timeline and self.timeline.usable else None

    def with_own_items(self) -> "Dataset":
        """For a saved model, which keeps its items table inside its catalogue."""
        if len(self.items.ids):
            return self
        catalogue = self.catalogue
        items = Items(
            catalogue.ids,
            catalogue.titles,
            catalogue.attributes,
            catalogue.attribute_names,
            self.items.content,
        )
        return replace(self, items=items)

    def users(self, catalogue: Catalogue | None = None) -> Partitioned[Users]:
        index = (self.catalogue if catalogue is None else catalogue).index
        return self.blocks.map(lambda block: block.users(index))

    def describe(self) -> dict[str, Any]:
        sizes, catalogue, scale, timeline = self.sizes, self.catalogue, self.scale, self.timeline
        summary: dict[str, Any] = {
            "ratings": sizes.ratings,
            "users": sizes.users,
            "items": len(catalogue),
            "cold_users": sizes.users - sizes.raters,
            "cold_items": len(catalogue) - catalogue.rated,
            "item_attributes": len(catalogue.attribute_names),
            "sparsity": round(1 - sizes.ratings / sizes.users / len(catalogue), 6),
            "feedback": "events" if self.schema.implicit else "ratings",
            "scale": [scale.low, scale.high],
            "liked_from": scale.liked,
            "mean_rating": round(scale.mean, 4),
            "first_time": timeline and as_iso(timeline.first),
            "last_time": timeline and as_iso(timeline.now),
            "fingerprint": self.fingerprint,
        }
        if self.schema.implicit:
            summary["events"] = sizes.events
            summary["guest_events"] = sizes.guest_events
            summary["repeat_share"] = round(1 - sizes.ratings / sizes.positive_events, 4)
        is_shop = {QUANTITY, BASKET} & set(self.schema.details)
        if is_shop and (odd := odd_item_ids(catalogue)):
            summary["odd_item_ids"] = odd
        return summary


def statistics_of(blocks: Partitioned[Block], schema: Schema) -> InputStatistics:
    implicit = schema.implicit
    return blocks.map(lambda block: InputStatistics.of(block, implicit)).reduce(operator.add)
