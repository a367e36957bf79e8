"""Why an item is in a list, taken from the scoring itself."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from mcusia_spark.data.users import Users
from mcusia_spark.kernels.attributes import weight_shares
from mcusia_spark.linalg.ranking import EMPTY, Origin, Ranked
from mcusia_spark.linalg.sparse import Array, Sparse
from mcusia_spark.models.base import Context, Scorer
from mcusia_spark.recommend.eligibility import returned_items

Contributions = list[tuple[int, float]]
"""Items or attributes, each with its term in a score, largest first."""

_WITHOUT_EVIDENCE = {
    Origin.MODEL: "well received by users in general",
    Origin.GROUP: "popular with similar people",
    Origin.TRENDING: "popular lately",
    Origin.POPULAR: "popular",
    Origin.ATTRIBUTES: "not yet rated by anyone",
}


@dataclass(frozen=True)
class Reason:
    origin: Origin
    rated: Contributions
    """The user's items that add most to the score."""
    attributes: Contributions
    """The item's attributes that weigh most with the user, and their terms of Eq. 10."""
    timely: str | None
    """What time says for the item, such as a habit or a trend."""

    def text(self, context: Context) -> str:
        catalogue = context.catalogue
        parts = [self.timely] if self.timely else []
        if self.rated:
            parts.append("because of " + "; ".join(catalogue.label(item) for item, _ in self.rated))
        if self.attributes:
            names = (catalogue.attribute_names[attribute] for attribute, _ in self.attributes)
            parts.append("interest in " + ", ".join(names))
        return " · ".join(parts) or _WITHOUT_EVIDENCE[self.origin]


def reasons(
    context: Context, scorer: Scorer, users: Users, ranked: Ranked, most: int
) -> Iterator[Reason]:
    """A reason for each filled place, user by user, each naming at most `most` of a kind."""
    shares = weight_shares(context.attribute_weights(users))
    returned = returned_items(users)
    weighed = {Origin.ATTRIBUTES, Origin.MODEL} if scorer.weighs_attributes else {Origin.ATTRIBUTES}
    for row, filled in enumerate(ranked.items != EMPTY):
        items, origins = ranked.items[row, filled], ranked.origins[row, filled]
        unnamed = [] if returned is None else _entries(returned, row)[0]
        user, scored = users.one(row), origins == Origin.MODEL
        rated = _rated_items(scorer, user, items, scored, unnamed, most)
        timely = iter(scorer.timely_reasons(user, items[scored]) if scored.any() else [])
        weights = dict(zip(*_entries(shares, row), strict=True))
        for item, origin, own in zip(items.tolist(), origins.tolist(), rated, strict=True):
            held = _entries(context.catalogue.attributes, item)[0] if origin in weighed else []
            terms = sorted(((name, weights.get(name, 0)) for name in held), key=lambda t: -t[1])
            when = next(timely) if origin == Origin.MODEL else None
            yield Reason(Origin(origin), own, _positive(terms[:most]), when)


def _rated_items(
    scorer: Scorer, user: Users, items: Array, scored: Array, unnamed: list[int], most: int
) -> list[Contributions]:
    """For each of one user's listed items. An item that they returned is never named."""
    own = user.ratings.indices
    attribution = np.zeros((len(items), len(own)))
    if scored.any() and len(own):
        attribution[scored] = scorer.attribution(user, items[scored])
    attribution[items[:, None] == own] = 0
    if unnamed:
        attribution[:, np.isin(own, unnamed)] = 0
    best = np.argsort(-attribution, axis=1, kind="stable")[:, :most]
    names, terms = own[best].tolist(), np.take_along_axis(attribution, best, 1).tolist()
    return [_positive(zip(*row, strict=True)) for row in zip(names, terms, strict=True)]


def _entries(matrix: Sparse, row: int) -> tuple[list[int], list[float]]:
    at = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return matrix.indices[at].tolist(), matrix.data[at].tolist()


def _positive(parts: Iterable[tuple[int, float]]) -> Contributions:
    return [part for part in parts if part[1] > 0]
