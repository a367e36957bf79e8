"""Ratings, items and users, read and packed: what models are fitted on and answer for."""

import operator
from dataclasses import dataclass, field
from typing import Any

from mcusia_spark.config import InputSettings
from mcusia_spark.data.blocks import Block, Users
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.items import Items
from mcusia_spark.data.scale import Scale
from mcusia_spark.data.scale_detection import find_scale
from mcusia_spark.data.statistics import InputStatistics, Sizes, check_catalogue_size
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.errors import InputError


@dataclass(frozen=True)
class Schema:
    """What a data set's blocks hold."""

    blocks: int
    user_type: str
    item_type: str
    profile_names: list[str]
    """The columns of the users table."""
    implicit: bool
    """Whether there were no ratings, so that every row is a like."""
    timed: bool = False


@dataclass(frozen=True)
class Dataset:
    blocks: Partitioned[Block]
    schema: Schema
    sizes: Sizes
    catalogue: Catalogue
    scale: Scale
    items: Items = field(default_factory=Items.none)

    def users(self, catalogue: Catalogue | None = None) -> Partitioned[Users]:
        item_ids = (self.catalogue if catalogue is None else catalogue).ids
        return self.blocks.map(lambda block: block.users(item_ids))

    def part(self, kept: Partitioned[Block], settings: InputSettings) -> "Dataset":
        """A part of the ratings, as a data set that knows nothing of the rest."""
        blocks = kept.persist()
        statistics = blocks.map(InputStatistics.of).reduce(operator.add)
        if not statistics.sizes.ratings:
            blocks.unpersist()
            raise InputError("the split leaves no ratings to train on")
        scale = find_scale(statistics, settings, self.schema.implicit)
        catalogue = catalogue_of(statistics, self.items)
        return Dataset(blocks, self.schema, statistics.sizes, catalogue, scale, self.items)

    def describe(self) -> dict[str, Any]:
        sizes, catalogue, scale = self.sizes, self.catalogue, self.scale
        return {
            "ratings": sizes.ratings,
            "users": sizes.users,
            "items": len(catalogue),
            "cold_users": sizes.users - sizes.raters,
            "cold_items": len(catalogue) - catalogue.rated,
            "item_attributes": len(catalogue.attribute_names),
            "sparsity": round(1 - sizes.ratings / sizes.users / len(catalogue), 6),
            "feedback": "implicit: every row is a like" if self.schema.implicit else "ratings",
            "scale": [scale.low, scale.high],
            "liked_from": scale.liked,
            "mean_rating": round(scale.mean, 4),
        }


def catalogue_of(statistics: InputStatistics, items: Items) -> Catalogue:
    catalogue = Catalogue.build(
        statistics.item_ids, statistics.item_counts, statistics.item_sums, items
    )
    check_catalogue_size(len(catalogue))
    return catalogue
