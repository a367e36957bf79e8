"""Items that the same users liked and that share attributes, whatever the model."""

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import ITEM, RANK, SIMILAR_ITEM, SIMILARITY
from mcusia_spark.config import Config
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.item_activity import item_spans
from mcusia_spark.data.sampling import on_sample, sample_share
from mcusia_spark.data.users import Users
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
from mcusia_spark.recommend.outputs import OutputSchemas

# What one task can multiply in a few seconds.
_SAMPLE_RATINGS = 4_000_000
_SAMPLE_USERS = 400_000
_AMONG_MOST_RATED = 20_000
# Enough to place an item without ratings, and too little to outweigh ratings.
_ATTRIBUTE_WEIGHT = 0.05
# Keeps two items with one rater in common from looking identical.
_SHRINKAGE = 2.0
# Even an attribute that every item has is a little evidence.
_LEAST_IDF = 1e-3
# Chance alone often leaves a live item silent for as long as this many events would take.
_USUAL_SILENCE = 5


def items_like(data: Dataset, items: Array, allowed: Array | None, config: Config) -> pa.Table:
    """For each of `items`, the nearest allowed others.

    similarity(i, j) = (0.95 · cos(raters of i and j) + 0.05 · cos(their attributes)) · liveness(j)

    Raters are weighted by confidence, and their cosine is shrunk. Attributes are weighted by IDF.
    """
    scale, attributes, item_ids = data.scale, data.catalogue.attributes, data.catalogue.ids
    allowed = np.ones(len(item_ids), bool) if allowed is None else allowed
    liveness = _liveness(data)
    by_prospect = np.argsort(-data.catalogue.counts * liveness, kind="stable")
    others = np.sort(by_prospect[allowed[by_prospect]][:_AMONG_MOST_RATED])
    jobs = min(cores(data.blocks.spark), len(items))
    n = min(config.lists.top_n, len(item_ids))

    def nearest(job: int, sample: Users) -> pa.Table:
        own = items[job::jobs]
        raters = with_values(sample.ratings, scale.confidence(sample.ratings.data)).T.tocsr()
        idf = inverse_frequency(attributes)[attributes.indices] + _LEAST_IDF
        views = [
            (_unit_rows(raters, _SHRINKAGE), 1 - _ATTRIBUTE_WEIGHT),
            (_unit_rows(with_values(attributes, idf), 0), _ATTRIBUTE_WEIGHT),
        ]
        sides = [(view[own] * weight, view[others].T.tocsr()) for view, weight in views]

        def score(rows: slice) -> Array:
            total = np.add(*(dense_product(mine[rows], theirs) for mine, theirs in sides))
            return np.where(total > 0, total * liveness[others], -np.inf)

        itself = from_rows(np.ones(len(own)), own, np.ones(len(own), int), len(item_ids))
        ranked = Eligible(allowed, itself).best(others, score, n)
        rows, places = np.nonzero(ranked.items != EMPTY)
        return pa.table(
            {
                ITEM: item_ids.take(own[rows]),
                SIMILAR_ITEM: item_ids.take(ranked.items[rows, places]),
                RANK: places + 1,
                SIMILARITY: ranked.scores[rows, places],
            }
        )

    share = sample_share(data, _SAMPLE_RATINGS, _SAMPLE_USERS)
    table = pa.concat_tables(on_sample(data, share, config.seed, jobs, nearest))
    return table.cast(OutputSchemas(data.schema.user_type, data.schema.item_type).similar_items())


def _liveness(data: Dataset) -> Array:
    """1 for a live item. It falls with the events that a silent item should have had by now."""
    liveness = np.ones(len(data.catalogue), np.float32)
    if (timeline := data.usable_timeline) is None:
        return liveness
    first, last = item_spans(data)
    # Time is measured in the share of all events so far, so that a quiet season kills nothing.
    born = np.searchsorted(timeline.quantiles, first)
    silent_from = np.searchsorted(timeline.quantiles, last, side="right")
    silence = (len(timeline.quantiles) - silent_from) * np.isfinite(last)
    missed = (data.catalogue.counts - 1).clip(0) * silence / (silent_from - born).clip(1)
    return liveness * _USUAL_SILENCE / missed.clip(_USUAL_SILENCE).astype(np.float32)


def _unit_rows(matrix: Sparse, shrinkage: float) -> Sparse:
    norms = np.sqrt(row_sums(matrix, matrix.data**2) + shrinkage)
    return with_values(matrix, (matrix.data / np.repeat(norms, row_lengths(matrix))).astype("f4"))
