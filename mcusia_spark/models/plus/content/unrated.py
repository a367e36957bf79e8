"""What share of a user's interest an item without ratings would get, to judge by its content."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.hashing import mix
from mcusia_spark.linalg.ranking import Ranked
from mcusia_spark.linalg.ridge import ridge
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    binarise,
    column_counts,
    column_sums,
    dense_product,
    divide,
    entry_cells,
    entry_rows,
    from_rows,
    keep_entries,
    move_columns,
    row_chunks,
    row_sums,
    select_columns,
    side_by_side,
    stack,
    values_at,
    with_values,
)
from mcusia_spark.linalg.topk import keep_clear_top, top_columns
from mcusia_spark.models.plus.cold_start import rare_item_chance
from mcusia_spark.models.plus.content.demand import Demand, Interests

_RIDGE_PENALTY = 2
# The regression learns what each term is worth, so it reads only which terms an item has.
_TERM_VALUE = 0.35
_RIDGE_ITERATIONS = 10
# The regression is fitted on an even sample of the items that have factors.
_REGRESSION_ITEMS = 8_192
# What is in season says something of a new item, but less than of the rated one that is like it.
_LIFT_POWER = 0.25

_NEIGHBOUR_WEIGHT = 0.5
_NEIGHBOURS = 24
# Only near twins count for much, and a few distant neighbours together count for little.
_COSINE_POWER = 4
_NEIGHBOUR_SHRINKAGE = 0.5
# The most cosines that are computed. Beyond, neighbours are sought among the liveliest items.
_MOST_COSINES = 1 << 26
_FEWEST_SEARCHED = 128
# It bounds the time for each item in a user's history.
_LINKS_OF_A_RATED_ITEM = 64

# So many allowed items are scored for every user. Others are reached as neighbours.
_POOL = 2_048
_FROM_NEIGHBOURS = 32
# The pool takes the best items for each of this many tastes in turn.
_TASTES = 64


@dataclass(frozen=True)
class UnratedItems:
    """share(u, i) = prior_i · (v_u · Bᵀt_i + 0.5 · Σ_j x_uj · K_ji)

    B is a ridge regression from a rated item's terms t to its vector in `Demand`, where v_u is the
    user's. K holds the item's nearest rated items, by the cosine of their terms.
    """

    items: Array
    """Ascending. The other fields are for these alone."""
    terms: Sparse
    """As the regression reads them, times the prior."""
    coefficients: Array
    neighbours: Sparse
    """The catalogue × these: K, times its weight and the prior."""
    priority: Array
    """Their places, in the order in which they enter the pool."""

    @staticmethod
    def of(demand: Demand, terms: Sparse, appended: int) -> "UnratedItems":
        """`terms` are the whole catalogue's, whose last `appended` items are new since the fit."""
        items = np.flatnonzero(demand.counts == 0)
        fitted_on = len(demand.counts) - appended
        # Those that were there at the fit may be many, and must not crowd out the new ones.
        groups = np.split(items, [np.searchsorted(items, fitted_on)])
        found = [_neighbours(demand, terms, group) for group in groups if len(group)]
        wanted = np.where(items < fitted_on, 1 - rare_item_chance(demand.counts[:fitted_on]), 1)
        crowding = np.concatenate([crowding for _, crowding in found])
        priors = (wanted / (1 + crowding)).astype(np.float32)

        links = side_by_side(*(links for links, _ in found))
        lift = demand.lift[entry_rows(links)] ** _LIFT_POWER
        links = with_values(links, _NEIGHBOUR_WEIGHT * links.data * lift * priors[links.indices])
        own, coefficients = _regression(demand, terms, items)
        own = with_values(own, own.data * priors[entry_rows(own)])
        return UnratedItems(items, own, coefficients, links, _priority(demand, own, coefficients))

    def best(self, users: Interests, eligible: Eligible, n: int) -> Ranked:
        """Each user's n best, with their shares as scores."""
        allowed = self.priority[eligible.allowed[self.items[self.priority]]]
        pool = np.sort(allowed[: _POOL + n])
        vectors = np.ascontiguousarray((self.terms[pool] @ self.coefficients).T)
        links = select_columns(self.neighbours, pool)

        def shares(rows: slice) -> Array:
            some = users.take(rows)
            return some.vectors @ vectors + dense_product(some.weights, links)

        ranked = eligible.best(self.items[pool], shares, n)
        if len(pool) == len(allowed):
            return ranked
        places = np.full(len(self.items), -1)
        places[allowed[len(pool) :]] = self.items[allowed[len(pool) :]]
        others = move_columns(self.neighbours, places, len(eligible.allowed))
        for rows in row_chunks(len(users), _POOL):
            some, open_to = users.take(rows), eligible.take(rows)
            linked = open_to.open_entries(some.weights @ others)
            linked = keep_clear_top(linked, max(n, _FROM_NEIGHBOURS))
            more = open_to.best_entries(with_values(linked, self.shares(some, linked)), n)
            ranked.put(rows, ranked.take(rows).merged(more, n))
        return ranked

    def shares(self, users: Interests, pairs: Sparse) -> Array:
        """For each entry of users × the catalogue. All are at these items."""
        places = np.searchsorted(self.items, pairs.indices)
        owners = entry_rows(pairs)
        vectors = users.vectors
        shares = np.empty(pairs.nnz, np.float32)
        for part in row_chunks(pairs.nnz, vectors.shape[1]):
            of_items = self.terms[places[part]] @ self.coefficients
            shares[part] = np.einsum("ij,ij->i", vectors[owners[part]], of_items)
        asked, columns = np.unique(places, return_inverse=True)
        linked = users.weights @ select_columns(self.neighbours, asked)
        cells = entry_cells(Sparse((shares, columns, pairs.indptr), linked.shape))
        return shares + values_at(linked, cells, 0).astype(np.float32)

    def attribution(self, demand: Demand, own: Array, weights: Array, items: Array) -> Array:
        """`items` × one user's `own`, which have these weights."""
        places = np.searchsorted(self.items, items)
        apart = from_rows(weights, own, np.ones(len(own), int), len(demand.counts))
        by_taste = demand.fold_in(apart) @ (self.terms[places] @ self.coefficients[:, :-1]).T
        return (by_taste + (apart @ select_columns(self.neighbours, places)).toarray()).T


def _regression(demand: Demand, terms: Sparse, items: Array) -> tuple[Sparse, Array]:
    """The items' terms that the regression knows, and its coefficients for those."""
    known = demand.items[demand.counts[demand.items] > 0]
    known = known if len(known) else demand.liveliest
    sample = known[:: 1 + len(known) // _REGRESSION_ITEMS]
    targets = demand.vectors(sample) * demand.lift[sample, None] ** _LIFT_POWER
    # The items with factors are the popular ones, and a new item is taken for an average one.
    targets *= demand.counts[demand.liveliest].mean() / demand.counts[known].mean()
    inputs = _regressors(terms[sample])
    used = np.flatnonzero(column_counts(inputs))
    coefficients = ridge(select_columns(inputs, used), targets, _RIDGE_PENALTY, _RIDGE_ITERATIONS)
    return select_columns(_regressors(terms[items]), used), coefficients


def _regressors(terms: Sparse) -> Sparse:
    return side_by_side(
        Sparse(np.ones((terms.shape[0], 1), np.float32)), binarise(terms) * _TERM_VALUE
    )


def _neighbours(demand: Demand, terms: Sparse, items: Array) -> tuple[Sparse, Array]:
    """The catalogue × `items`: K. And for each, the unrated items like it for each rated one."""
    rated = len(demand.liveliest)
    searched = demand.liveliest[: max(_MOST_COSINES // len(items), _FEWEST_SEARCHED)]
    # Ties are common, and must not go to the popular items.
    searched = searched[np.argsort(mix(searched))]
    by_term = terms[searched].T.tocsr()

    def nearest(rows: slice) -> Sparse:
        cosines = dense_product(terms[items[rows]], by_term)
        best = top_columns(cosines, _NEIGHBOURS)
        weights = np.take_along_axis(cosines, best, 1).ravel() ** _COSINE_POWER
        lengths = np.full(len(best), best.shape[1])
        found = from_rows(weights, searched[best].ravel(), lengths, terms.shape[0])
        return keep_entries(found, weights > 0)

    links = Sparse((len(items), terms.shape[0]), dtype=np.float32)
    if terms.nnz:
        links = stack(list(map(nearest, row_chunks(len(items), len(searched)))))
    totals = row_sums(links, links.data)
    parts = divide(links.data, totals[entry_rows(links)])
    loads = column_sums(links, parts) * len(searched) / rated
    crowding = row_sums(links, parts * loads[links.indices])
    shrunk = links.data / (totals + _NEIGHBOUR_SHRINKAGE).astype(np.float32)[entry_rows(links)]
    links = keep_clear_top(with_values(links, shrunk).T.tocsr(), _LINKS_OF_A_RATED_ITEM)
    return links, np.where(totals > 0, crowding, len(items) / rated)


def _priority(demand: Demand, terms: Sparse, coefficients: Array) -> Array:
    """Each item goes to the taste that it suits best. The tastes then take turns."""
    count = terms.shape[0]
    if count <= _POOL:
        return np.arange(count)
    examples = demand.liveliest[:: 1 + len(demand.items) // _TASTES][:_TASTES]
    vectors = demand.vectors(examples)
    of_terms = coefficients @ divide(vectors, np.linalg.norm(vectors, axis=1, keepdims=True)).T
    tastes, strengths = np.empty(count, int), np.empty(count, np.float32)
    for rows in row_chunks(count, _TASTES):
        products = terms[rows] @ of_terms
        tastes[rows], strengths[rows] = products.argmax(axis=1), products.max(axis=1)
    order = np.lexsort((-strengths, tastes))
    turns = np.arange(count) - np.searchsorted(tastes[order], tastes[order])
    return order[np.argsort(turns, kind="stable")]
