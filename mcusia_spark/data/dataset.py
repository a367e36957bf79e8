"""Ratings, items and users, read and packed: what models are fitted on and answer for."""

import operator
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from pyspark.sql import SparkSession

from mcusia_spark.config import InputSettings
from mcusia_spark.data.blocks import Block, Users
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.census import Census, Sizes, check_catalogue_size
from mcusia_spark.data.items import Items
from mcusia_spark.data.scales import find_scale
from mcusia_spark.data.tables import Table
from mcusia_spark.engine.parcels import Address, Parcels
from mcusia_spark.errors import InputError
from mcusia_spark.kernels.hashing import chance
from mcusia_spark.kernels.scale import Scale

T = TypeVar("T")
_FEWEST_RATERS = 30


@dataclass(frozen=True)
class Shape:
    """What a data set's blocks hold."""

    blocks: int
    user_type: str
    item_type: str
    profile_names: list[str]
    """The columns of the users table."""
    implicit: bool
    """Whether there were no ratings, so that every row is a like."""


@dataclass(frozen=True)
class Dataset:
    spark: SparkSession
    blocks: Parcels[Block]
    shape: Shape
    sizes: Sizes
    catalogue: Catalogue
    scale: Scale
    items: Items = field(default_factory=Items.none)
    tables: tuple[Table, ...] = ()
    accounts: dict[str, dict[str, Any]] = field(default_factory=dict)
    """For each input table, what was understood and what became of its rows."""

    def users(self, catalogue: Catalogue | None = None) -> Parcels[Users]:
        item_ids = (self.catalogue if catalogue is None else catalogue).ids
        return self.blocks.map(lambda block: block.users(item_ids))

    def share_within(self, ratings: float, raters: float) -> float:
        """The largest share of the users with ratings that has no more than these, but has some."""
        sizes = self.sizes
        share = min(ratings / sizes.ratings, raters / sizes.raters)
        return min(1.0, max(share, _FEWEST_RATERS / sizes.raters))

    def on_sample(
        self, share: float, seed: int, jobs: int, work: Callable[[int, Users], T], cold: int = 0
    ) -> list[T]:
        """Give each of several tasks the same seeded share of the users with ratings.

        About `cold` of the users without any join them.
        """
        item_ids, cold_share = (
            self.catalogue.ids,
            cold / max(self.sizes.users - self.sizes.raters, 1),
        )

        def sampled(block: Block) -> Iterable[tuple[Address, Users]]:
            users = block.users(item_ids)
            chosen = users.take(
                chance(users.keys, seed) < np.where(users.counts, share, cold_share)
            )
            return (((job, block.number), chosen) for job in range(jobs))

        def worked(job: int, parts: Iterable[Users]) -> list[T]:
            return [work(job, Users.concatenate(list(parts)))]

        sample = self.blocks.flat_map(sampled)
        # Job j goes to partition j, so the results arrive in order.
        return Parcels.grouped([sample], jobs, worked).collect()

    def part(self, kept: Parcels[Block], settings: InputSettings) -> "Dataset":
        """A part of the ratings, as a data set that knows nothing of the rest."""
        blocks = kept.persist()
        census = blocks.map(Census.of).reduce(operator.add)
        if not census.sizes.ratings:
            blocks.unpersist()
            raise InputError("the split leaves no ratings to train on")
        scale = find_scale(census, settings, self.shape.implicit)
        catalogue = catalogue_of(census, self.items)
        return Dataset(self.spark, blocks, self.shape, census.sizes, catalogue, scale, self.items)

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
            "feedback": "implicit: every row is a like" if self.shape.implicit else "ratings",
            "scale": [scale.low, scale.high],
            "liked_from": scale.liked,
            "mean_rating": round(scale.mean, 4),
        }

    def release(self) -> None:
        self.blocks.unpersist()


def catalogue_of(census: Census, items: Items) -> Catalogue:
    catalogue = Catalogue.build(census.item_ids, census.item_counts, census.item_sums, items)
    check_catalogue_size(len(catalogue))
    return catalogue
