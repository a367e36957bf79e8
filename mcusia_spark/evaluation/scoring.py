"""Score the lists and predictions of one block of users against its test side."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import ITEM, PREDICTION, RANK, RATING, USER
from mcusia_spark.config import Config
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.scale import Scale
from mcusia_spark.data.users import Users
from mcusia_spark.evaluation import metrics
from mcusia_spark.evaluation.estimates import UserTerms
from mcusia_spark.evaluation.metrics import SERVED, Terms
from mcusia_spark.io import ids
from mcusia_spark.linalg.sparse import Array, entry_cells, from_rows
from mcusia_spark.recommend.eligibility import blocked_by_history

TEST = "test"
LISTS = "lists"
PREDICTIONS = "predictions"
HEADLINE = "all"
"""The segment whose figures stand first."""


@dataclass(frozen=True)
class Scored:
    terms: UserTerms
    listed: Array
    """For each item of the catalogue, how many lists hold it."""
    consumed: Array
    """For each item of the catalogue and then for all others, how many users liked it later."""


@dataclass(frozen=True)
class BlockScorer:
    config: Config
    catalogue: Catalogue
    scale: Scale
    raters: int
    in_time: bool
    """In a split by time, the headline is over the users who have a history."""

    def score(self, block: Block, rows: dict[str, pa.Table]) -> Scored:
        """`block` is of the training side. `rows` has its `TEST` pairs, and any answers."""
        test = rows[TEST]
        item_ids = ids.sorted_distinct(block.item_ids, *(t[ITEM].unique() for t in rows.values()))
        users = block.users(ids.Index(item_ids)).named(ids.sorted_distinct(test[USER].unique()))
        in_catalogue = self.catalogue.find(item_ids)

        tested = pair_cells(test, users.ids, item_ids)
        liked = tested[self.scale.likes(np.asarray(test[RATING], np.float32))]
        truth = liked[~np.isin(liked, entry_cells(blocked_by_history(users, self.config.lists)))]
        listed, ranks = self._ranked(rows.get(LISTS), users.ids, item_ids)

        terms = self._ranking_terms(listed, ranks, truth, len(users))
        terms |= self._variety_terms(listed, in_catalogue, len(users))
        if PREDICTIONS in rows:
            terms |= prediction_errors(rows[PREDICTIONS], PREDICTION, test, users.ids, item_ids)

        segments = self._user_segments(users)
        headline = segments[HEADLINE]
        found: dict[tuple[str, str], Terms] = {}
        for segment, members in segments.items():
            found |= _within(segment, members, terms)
        if self.in_time or self.config.lists.repeats_allowed:
            repeated = np.isin(liked, entry_cells(users.ratings))
            for segment, some in {"new": liked[~repeated], "repeated": liked[repeated]}.items():
                found |= _within(
                    segment, headline, self._ranking_terms(listed, ranks, some, len(users))
                )

        def item_counts(cells: Array) -> Array:
            items = in_catalogue[_items(cells[headline[_owners(cells)]])]
            return np.bincount(items % (len(self.catalogue) + 1), None, len(self.catalogue) + 1)

        return Scored(UserTerms(users.keys, found), item_counts(listed)[:-1], item_counts(truth))

    def _user_segments(self, users: Users) -> dict[str, Array]:
        counts, heavy_from = users.counts, self.config.evaluation.heavy_from
        return {
            HEADLINE: counts > 0 if self.in_time else np.ones(len(users), bool),
            "with_history": counts > 0,
            "cold": counts == 0,
            "light": (counts > 0) & (counts < heavy_from),
            "heavy": counts >= heavy_from,
        }

    def _ranked(
        self, lists: pa.Table | None, user_ids: pa.Array, item_ids: pa.Array
    ) -> tuple[Array, Array]:
        """The first k distinct items of each user's list, in order, and their ranks from 1."""
        if lists is None:
            return np.zeros(0, np.int64), np.zeros(0, np.int64)
        cells = pair_cells(lists, user_ids, item_ids)
        order = np.lexsort((cells, np.asarray(lists[RANK]), _owners(cells)))
        cells = cells[order][cells[order] >= 0]
        cells = cells[np.sort(np.unique(cells, return_index=True)[1])]
        owners = _owners(cells)
        ranks = np.arange(len(cells)) - np.searchsorted(owners, owners) + 1
        within = ranks <= self.config.evaluation.k
        return cells[within], ranks[within]

    def _ranking_terms(
        self, listed: Array, ranks: Array, truth: Array, users: int
    ) -> dict[str, Terms]:
        hits = np.isin(listed, truth)
        wanted = np.bincount(_owners(truth), minlength=users)
        k = self.config.evaluation.k
        terms = metrics.ranking_terms(_owners(listed[hits]), ranks[hits], wanted, k)
        has_list = np.bincount(_owners(listed), minlength=users) > 0
        return terms | {SERVED: Terms(has_list * np.sign(wanted), np.sign(wanted))}

    def _variety_terms(self, listed: Array, in_catalogue: Array, users: int) -> dict[str, Terms]:
        catalogue = self.catalogue
        items = in_catalogue[_items(listed)]
        known = items >= 0
        lengths = np.bincount(_owners(listed[known]), minlength=users)
        lists = from_rows(np.ones(known.sum()), items[known], lengths, len(catalogue))
        novelties = -np.log2((catalogue.counts + 1) / (self.raters + 1))
        return metrics.variety_terms(lists, novelties, catalogue.attributes)


def prediction_errors(
    predictions: pa.Table, column: str, test: pa.Table, user_ids: pa.Array, item_ids: pa.Array
) -> dict[str, Terms]:
    """Of one column of the predictions, which has a row for each test pair."""
    predicted = pair_cells(predictions, user_ids, item_ids)
    tested = pair_cells(test, user_ids, item_ids)
    _, ours, theirs = np.intersect1d(predicted, tested, return_indices=True)
    errors = np.asarray(predictions[column])[ours] - np.asarray(test[RATING])[theirs]
    return metrics.error_terms(_owners(tested[theirs]), errors, len(user_ids))


def pair_cells(pairs: pa.Table, user_ids: pa.Array, item_ids: pa.Array) -> Array:
    """Each pair as one integer, of its user's row and its item. Negative for another user's."""
    owners = ids.positions(pairs[USER], user_ids).astype(np.int64)
    return owners << 32 | ids.positions(pairs[ITEM], item_ids)


def _owners(cells: Array) -> Array:
    return cells >> 32


def _items(cells: Array) -> Array:
    return cells & 0xFFFFFFFF


def _within(segment: str, members: Array, terms: dict[str, Terms]) -> dict[tuple[str, str], Terms]:
    return {
        (segment, metric): Terms(some.totals * members, some.weights * members)
        for metric, some in terms.items()
    }
