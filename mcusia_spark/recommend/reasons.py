"""Why an item is in a list, taken from the scoring itself."""

from dataclasses import dataclass
from functools import reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.users import Users
from mcusia_spark.kernels.attributes import weight_shares
from mcusia_spark.linalg.attribution import for_each_entry, largest_terms
from mcusia_spark.linalg.ranking import EMPTY, Origin, Ranked
from mcusia_spark.linalg.sparse import Array, cells_of, entries_among, entry_rows, spans, values_at
from mcusia_spark.linalg.topk import ranks_in_rows
from mcusia_spark.models.base import Context, Scorer
from mcusia_spark.recommend.eligibility import returned_items

# Ratings × places. A rating's neighbours take as much room as so many places.
_TERMS_AT_ONCE = 1 << 21
_PLACES_OF_A_RATING = 32
_WITHOUT_EVIDENCE = {
    Origin.MODEL: "well received by users in general",
    Origin.GROUP: "popular with similar people",
    Origin.TRENDING: "popular lately",
    Origin.POPULAR: "popular",
    Origin.ATTRIBUTES: "not yet rated by anyone",
}


@dataclass(frozen=True)
class Contributions:
    """Items or attributes with their terms in a score: a row for each place, largest first."""

    indices: Array
    """`EMPTY` where there are no more."""
    terms: Array

    def of(self, place: int) -> list[tuple[int, float]]:
        named = self.indices[place] != EMPTY
        return list(
            zip(self.indices[place, named].tolist(), self.terms[place, named].tolist(), strict=True)
        )


@dataclass(frozen=True)
class Reasons:
    """For each filled place of some lists, user by user."""

    origins: Array
    rated: Contributions
    """The user's items that add most to the score."""
    attributes: Contributions
    """The item's attributes that weigh most with the user, and their terms of Eq. 10."""
    timely: Array
    """What time says for the item, such as a habit or a trend; else None."""

    @staticmethod
    def of(context: Context, scorer: Scorer, users: Users, ranked: Ranked, most: int) -> "Reasons":
        """Each names at most `most` of a kind."""
        filled = ranked.items != EMPTY
        scored = np.where(ranked.origins == Origin.MODEL, ranked.items, EMPTY)
        items, terms = _rated_items(scorer, users, scored, most)
        weighed = np.where(ranked.origins == Origin.ATTRIBUTES, ranked.items, EMPTY)
        if scorer.weighs_attributes:
            weighed = np.maximum(weighed, scored)
        return Reasons(
            origins=ranked.origins[filled],
            rated=Contributions(items[filled], terms[filled]),
            attributes=_attributes(context, users, np.nonzero(filled)[0], weighed[filled], most),
            timely=scorer.timely_reasons(users, scored)[filled],
        )

    def texts(self, catalogue: Catalogue) -> pa.Array:
        names = pa.array(catalogue.attribute_names, pa.string())
        attributes = [names.take(pa.array(at, mask=at < 0)) for at in self.attributes.indices.T]
        rated = _joined([catalogue.labels(items) for items in self.rated.indices.T], "; ")
        parts = [
            pa.array(self.timely, pa.string()),
            pc.binary_join_element_wise("because of", rated, " "),
            pc.binary_join_element_wise("interest in", _joined(attributes, ", "), " "),
        ]
        otherwise = pa.array(map(_WITHOUT_EVIDENCE.get, Origin)).take(self.origins)
        return pc.coalesce(_joined(parts, " · "), otherwise)


def _rated_items(scorer: Scorer, users: Users, listed: Array, most: int) -> tuple[Array, Array]:
    """Users × places × `most`. Neither the item itself is named, nor one that was returned."""
    shape = (*listed.shape, most)
    items, values = np.full(shape, EMPTY, np.int32), np.zeros(shape, np.float32)
    for rows in spans((users.counts + 1) * (shape[1] + _PLACES_OF_A_RATING), _TERMS_AT_ONCE):
        some = users.take(rows)
        own = some.ratings
        terms = scorer.attributions(some, listed[rows])
        terms[for_each_entry(own, listed[rows]) == own.indices[:, None]] = 0
        if (returned := returned_items(some)) is not None:
            terms[entries_among(own, returned)] = 0
        items[rows], values[rows] = largest_terms(own, terms, most)
    items[listed == EMPTY] = EMPTY
    return items, values


def _attributes(
    context: Context, users: Users, rows: Array, items: Array, most: int
) -> Contributions:
    """For pairs of a user's row and an item, which may be `EMPTY`."""
    found = Contributions(np.full((len(rows), most), EMPTY), np.zeros((len(rows), most)))
    wanted = np.flatnonzero(items != EMPTY)
    held = context.catalogue.attributes[items[wanted]]
    places = wanted[entry_rows(held)]
    shares = weight_shares(context.attribute_weights(users))
    terms = values_at(shares, cells_of(rows[places], held.indices), 0)
    ranks = ranks_in_rows(held, terms)
    named = (ranks < most) & (terms > 0)
    found.indices[places[named], ranks[named]] = held.indices[named]
    found.terms[places[named], ranks[named]] = terms[named]
    return found


def _joined(parts: list[pa.Array], separator: str) -> pa.Array:
    """Of the parts that are not null; null where all are."""

    def join(first: pa.Array, second: pa.Array) -> pa.Array:
        return pc.coalesce(pc.binary_join_element_wise(first, second, separator), first, second)

    return reduce(join, parts)
