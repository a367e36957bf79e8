"""The ranker's training data: candidates, labelled by ratings that the first stage did not see."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mcusia_spark.data.scale import Scale
from mcusia_spark.data.users import Users
from mcusia_spark.linalg.hashing import hash_pairs_to_unit, hash_to_unit
from mcusia_spark.linalg.ranking import EMPTY
from mcusia_spark.linalg.sparse import Array, Sparse, entry_rows, keep_entries, with_values
from mcusia_spark.models.plus.candidates import candidate_batches
from mcusia_spark.models.plus.config import Hyperparameters
from mcusia_spark.models.plus.item_index import ItemIndex
from mcusia_spark.models.plus.item_statistics import ItemTotals
from mcusia_spark.models.plus.parameters import fit_parameters
from mcusia_spark.models.plus.ranker import Examples

# Holding out one fold in so many leaves a first stage much like the one that will serve.
_FOLDS = 5
# Enough for a network of some 700 weights. With a long tail, a user gives fewer examples.
_MOST_USERS = 4_000
_MOST_USERS_WITH_A_LONG_TAIL = 12_000
# Of the users of large data, whose held-out ratings the first stage never sees.
_LARGEST_SHARE = 0.15
# Each fold costs a fit of the first stage. Small data needs several, and can afford them.
_MOST_FOLDS_USED = 3
_RATINGS_IN_ALL_FITS = 300_000
# The label of a rating just short of a like. It falls to 0 at the bottom of the scale.
_BEST_LABEL_BELOW_A_LIKE = 0.3
# Keeps a divisor above zero where every rating is a like.
_EPSILON = 1e-9


@dataclass(frozen=True)
class HeldOut:
    """One fold of the ratings of a share of the users, chosen by hash."""

    share: float
    seed: int

    @staticmethod
    def of(raters: int, totals: ItemTotals, hyper: Hyperparameters, most: float) -> "HeldOut":
        return HeldOut(min(_most_users(totals) / raters, _LARGEST_SHARE, most), hyper.seed)

    def among(self, users: Users) -> Array:
        """For each rating, whether it is held out."""
        keys = users.keys
        chosen = hash_to_unit(keys, self.seed) < self.share
        held = np.repeat(chosen, users.counts)
        owners = np.repeat(keys[chosen], users.counts[chosen])
        draws = hash_pairs_to_unit(owners, users.ratings.indices[held], self.seed)
        held[held] = draws < 1 / _FOLDS
        return held

    def examples(self, index: ItemIndex, users: Users) -> Examples | None:
        """For an `index` that was fitted without them."""
        held = self.among(users)
        labels = keep_entries(_relevance_labels(users.ratings, index.hyper.scale), held)
        return _joined(list(_labelled(index, keep_entries(users.ratings, ~held), labels)))


def cross_validated_examples(
    ratings: Sparse, totals: ItemTotals, hyper: Hyperparameters
) -> Examples | None:
    """Each fold gets a first stage of its own. None if no rating can be held out."""
    labels = _relevance_labels(ratings, hyper.scale)
    batches: list[Examples] = []
    for users, held_out in _folds(ratings, _most_users(totals), hyper):
        training = keep_entries(ratings, ~held_out)
        training_totals = totals.without(keep_entries(ratings, held_out))
        parameters = fit_parameters(training, training_totals, hyper, cluster_table=False)
        held_out_labels = keep_entries(labels, held_out)
        batches += _labelled(ItemIndex(parameters, hyper), training[users], held_out_labels[users])
    return _joined(batches)


def _most_users(totals: ItemTotals) -> int:
    return _MOST_USERS_WITH_A_LONG_TAIL if totals.long_tail else _MOST_USERS


def _joined(batches: list[Examples]) -> Examples | None:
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


def _folds(ratings: Sparse, room: int, hyper: Hyperparameters) -> Iterator[tuple[Array, Array]]:
    """Some users with a like in the fold, and for each rating whether it is held out."""
    rng = np.random.default_rng(hyper.seed)
    folds = rng.integers(_FOLDS, size=ratings.nnz)
    owners = entry_rows(ratings)
    liked = hyper.scale.likes(ratings.data)
    for fold in range(np.clip(_RATINGS_IN_ALL_FITS // max(ratings.nnz, 1), 1, _MOST_FOLDS_USED)):
        users = rng.permutation(np.unique(owners[(folds == fold) & liked]))[:room]
        held_out = (folds == fold) & np.isin(owners, users)
        if len(users) and not held_out.all():
            room -= len(users)
            yield users, held_out


def _labelled(index: ItemIndex, ratings: Sparse, labels: Sparse) -> Iterator[Examples]:
    everything = np.ones((1, ratings.shape[1]), bool)
    for batch in candidate_batches(index, index.histories(ratings), ratings, everything, n=1):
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
