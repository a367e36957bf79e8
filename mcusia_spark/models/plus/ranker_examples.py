"""The ranker's training data: candidates, labelled by ratings that the first stage did not see."""

from collections.abc import Iterator

import numpy as np

from mcusia_spark.data.scale import Scale
from mcusia_spark.linalg.ranking import EMPTY, Eligible
from mcusia_spark.linalg.sparse import Array, Sparse, entry_rows, keep_entries, with_values
from mcusia_spark.models.plus.candidates import CANDIDATES, candidate_batches
from mcusia_spark.models.plus.config import Hyperparameters
from mcusia_spark.models.plus.item_index import ItemIndex
from mcusia_spark.models.plus.parameters import ItemTotals, fit_parameters
from mcusia_spark.models.plus.ranker import Examples

# Holding out one fold in so many leaves a first stage much like the one that will serve.
_FOLDS = 5
# Enough for a network of some 700 weights.
_MOST_USERS = 4_000
# Each fold costs a fit of the first stage. Small data needs several, and can afford them.
_MOST_FOLDS_USED = 3
_RATINGS_IN_ALL_FITS = 300_000
# The label of a rating just short of a like. It falls to 0 at the bottom of the scale.
_BEST_LABEL_BELOW_A_LIKE = 0.3
# Keeps a divisor above zero where every rating is a like.
_EPSILON = 1e-9


def held_out_examples(
    ratings: Sparse, totals: ItemTotals, hyper: Hyperparameters
) -> Examples | None:
    """None if no rating can be held out."""
    labels = _relevance_labels(ratings, hyper.scale)
    batches: list[Examples] = []
    for users, held_out in _folds(ratings, hyper):
        training = keep_entries(ratings, ~held_out)
        training_totals = totals.without(keep_entries(ratings, held_out))
        parameters = fit_parameters(training, training_totals, hyper, cluster_table=False)
        held_out_labels = keep_entries(labels, held_out)
        batches += _labelled(ItemIndex(parameters, hyper), training[users], held_out_labels[users])
    if not batches:
        return None
    return Examples(
        features=_concatenate([batch.features for batch in batches]),
        present=_concatenate([batch.present for batch in batches]),
        labels=_concatenate([batch.labels for batch in batches]),
    )


def _relevance_labels(ratings: Sparse, scale: Scale) -> Sparse:
    towards_a_like = (ratings.data - scale.low) / max(scale.liked - scale.low, _EPSILON)
    labels = np.where(scale.likes(ratings.data), 1, _BEST_LABEL_BELOW_A_LIKE * towards_a_like)
    return with_values(ratings, labels.astype(np.float32))


def _folds(ratings: Sparse, hyper: Hyperparameters) -> Iterator[tuple[Array, Array]]:
    """Some users with a like in the fold, and for each rating whether it is held out."""
    rng = np.random.default_rng(hyper.seed)
    folds = rng.integers(_FOLDS, size=ratings.nnz)
    owners = entry_rows(ratings)
    liked = hyper.scale.likes(ratings.data)
    room = _MOST_USERS
    for fold in range(np.clip(_RATINGS_IN_ALL_FITS // max(ratings.nnz, 1), 1, _MOST_FOLDS_USED)):
        users = rng.permutation(np.unique(owners[(folds == fold) & liked]))[:room]
        held_out = (folds == fold) & np.isin(owners, users)
        if len(users) and not held_out.all():
            room -= len(users)
            yield users, held_out


def _labelled(index: ItemIndex, ratings: Sparse, labels: Sparse) -> Iterator[Examples]:
    eligible = Eligible(np.ones(ratings.shape[1], bool), blocked=ratings)
    for batch in candidate_batches(index, index.histories(ratings), eligible, CANDIDATES):
        present = batch.items != EMPTY
        users = np.arange(batch.rows.start, batch.rows.stop)[:, None]
        found = labels[users, batch.items.clip(0)].toarray() * present
        useful = found.any(axis=1)
        yield Examples(batch.features[useful], present[useful], found[useful])


def _concatenate(arrays: list[Array]) -> Array:
    """Folds may differ in their number of candidates, so the narrower are padded with zeros."""
    width = max(array.shape[1] for array in arrays)

    def padded(array: Array) -> Array:
        padding = [(0, 0)] * array.ndim
        padding[1] = (0, width - array.shape[1])
        return np.pad(array, padding)

    return np.concatenate([padded(array) for array in arrays])
