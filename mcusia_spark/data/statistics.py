"""What one pass over the blocks learns. Its size is that of the catalogue."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mcusia_spark import limits
from mcusia_spark.data.blocks import Block
from mcusia_spark.errors import InputError
from mcusia_spark.io import ids
from mcusia_spark.linalg.sparse import Array, column_counts, column_sums, row_lengths

_DISTINCT_VALUES = 1_000


@dataclass(frozen=True)
class Sizes:
    users: int
    raters: int
    """Users with at least one rating."""
    ratings: int

    def __add__(self, other: "Sizes") -> "Sizes":
        return Sizes(
            self.users + other.users, self.raters + other.raters, self.ratings + other.ratings
        )


@dataclass(frozen=True)
class InputStatistics:
    sizes: Sizes
    item_ids: pa.Array
    item_counts: Array
    item_sums: Array
    values: Array
    """The ratings that occur, ascending. If they are many, all but the two ends are rounded."""
    value_counts: Array

    @staticmethod
    def of(block: Block) -> "InputStatistics":
        ratings = block.ratings
        raters = int(np.count_nonzero(row_lengths(ratings)))
        values, counts = np.unique(ratings.data, return_counts=True)
        return InputStatistics(
            Sizes(ratings.shape[0], raters, ratings.nnz),
            block.item_ids,
            column_counts(ratings),
            column_sums(ratings, ratings.data),
            *_histogram(values, counts),
        )

    def __add__(self, other: "InputStatistics") -> "InputStatistics":
        items = pa.concat_arrays([self.item_ids, other.item_ids]).dictionary_encode()
        check_catalogue_size(len(items.dictionary))

        def by_item(*parts: Array) -> Array:
            return np.bincount(np.asarray(items.indices), np.concatenate(parts))

        return InputStatistics(
            self.sizes + other.sizes,
            ids.combine_chunks(items.dictionary),
            by_item(self.item_counts, other.item_counts).astype(np.int64),
            by_item(self.item_sums, other.item_sums),
            *_histogram(
                np.concatenate([self.values, other.values]),
                np.concatenate([self.value_counts, other.value_counts]),
            ),
        )


def check_catalogue_size(items: int) -> None:
    if items > limits.CATALOGUE:
        raise InputError(
            f"the catalogue has over {limits.CATALOGUE:,} items, which is the limit. "
            "Are the user and item columns the right way round?"
        )


def _histogram(values: Array, counts: Array) -> tuple[Array, Array]:
    if len(values) > _DISTINCT_VALUES:
        low, high = values.min(), values.max()
        fraction, exponent = np.frexp(values)
        rounded = np.ldexp((fraction * 1024).round() / 1024, exponent).clip(low, high)
        values = np.where((values == low) | (values == high), values, rounded)
    distinct, places = np.unique(values, return_inverse=True)
    return distinct, np.bincount(places, counts).astype(np.int64)
