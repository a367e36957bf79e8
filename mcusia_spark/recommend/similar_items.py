"""Items that the same users liked, and that share attributes."""

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import ITEM, RANK, SIMILAR_ITEM, SIMILARITY
from mcusia_spark.data.blocks import Users
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.sampling import on_sample, sample_share
from mcusia_spark.engine.session import cores
from mcusia_spark.kernels.attributes import inverse_frequency
from mcusia_spark.linalg.ranking import EMPTY, Eligible
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    dense_product,
    from_rows,
    row_lengths,
    row_sums,
    with_values,
)

_SAMPLE_RATINGS = 4_000_000
_SAMPLE_USERS = 400_000
_AMONG_MOST_RATED = 20_000
_ATTRIBUTE_WEIGHT = 0.05
_SHRINKAGE = 2.0


def similar_items(data: Dataset, items: Array, allowed: Array, n: int, seed: int) -> pa.Table:
    """For each of `items`, the n nearest allowed others.

    Similarity is 0.95 × the shrunk cosine of two items' appeal to users, plus 0.05 × the cosine
    of their IDF-weighted attributes, which places items that nobody has rated.
    """
    scale, attributes, item_ids = data.scale, data.catalogue.attributes, data.catalogue.ids
    others = np.flatnonzero(allowed)[:_AMONG_MOST_RATED]
    jobs, n = min(cores(data.blocks.spark), len(items)), min(n, len(item_ids))

    def nearest(job: int, sample: Users) -> pa.Table:
        own = items[job::jobs]
        appeal = with_values(sample.ratings, scale.confidence(sample.ratings.data))
        weighted = with_values(attributes, inverse_frequency(attributes)[attributes.indices] + 1e-3)
        views = [
            (_unit_rows(appeal.T.tocsr(), _SHRINKAGE), 1 - _ATTRIBUTE_WEIGHT),
            (_unit_rows(weighted, 0), _ATTRIBUTE_WEIGHT),
        ]
        sides = [(view[own] * weight, view[others].T.tocsr()) for view, weight in views]

        def score(rows: slice) -> Array:
            total = np.add(*(dense_product(mine[rows], theirs) for mine, theirs in sides))
            return np.where(total > 0, total, -np.inf)

        itself = from_rows(np.ones(len(own)), own, np.ones(len(own), int), len(item_ids))
        ranked = Eligible(allowed, itself).best(others, score, n)
        rows, places = np.nonzero(ranked.items != EMPTY)
        return pa.table(
            {
                ITEM: item_ids.take(own[rows]),
                SIMILAR_ITEM: item_ids.take(ranked.items[rows, places]),
                RANK: (places + 1).astype(np.int32),
                SIMILARITY: ranked.scores[rows, places].astype(float),
            }
        )

    share = sample_share(data, _SAMPLE_RATINGS, _SAMPLE_USERS)
    return pa.concat_tables(on_sample(data, share, seed, jobs, nearest))


def _unit_rows(matrix: Sparse, shrinkage: float) -> Sparse:
    norms = np.sqrt(row_sums(matrix, matrix.data**2) + shrinkage)
    return with_values(matrix, (matrix.data / np.repeat(norms, row_lengths(matrix))).astype("f4"))
