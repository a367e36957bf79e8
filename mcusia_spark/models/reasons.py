"""Why an item is in a list, taken from the scoring itself."""

from dataclasses import dataclass

import numpy as np

from mcusia_spark.data.blocks import Users
from mcusia_spark.kernels.attributes import weight_shares
from mcusia_spark.kernels.ranking import Origin
from mcusia_spark.kernels.sparse import Array
from mcusia_spark.models.base import Context, Scorer

_WITHOUT_EVIDENCE = {
    Origin.MODEL: "well received by users in general",
    Origin.GROUP: "popular with similar people",
    Origin.POPULAR: "popular",
    Origin.ATTRIBUTES: "not yet rated by anyone",
}


@dataclass(frozen=True)
class Reason:
    origin: Origin
    rated: list[tuple[int, float]]
    """The user's items that add most to the score, and how much."""
    attributes: list[tuple[int, float]]
    """The item's attributes that weigh most with the user, and their terms of Eq. 10."""

    def text(self, context: Context) -> str:
        catalogue, parts = context.catalogue, []
        if self.rated:
            parts.append("because of " + "; ".join(catalogue.label(item) for item, _ in self.rated))
        if self.attributes:
            names = (catalogue.attribute_names[attribute] for attribute, _ in self.attributes)
            parts.append("interest in " + ", ".join(names))
        return " · ".join(parts) or _WITHOUT_EVIDENCE[self.origin]


def reasons(
    context: Context, scorer: Scorer, user: Users, items: Array, origins: Array, most: int
) -> list[Reason]:
    """A reason for each of one user's items."""
    credit = np.zeros((len(items), user.ratings.nnz))
    if (scored := origins == Origin.MODEL).any() and user.ratings.nnz:
        credit[scored] = scorer.credit(user, items[scored])
    shares = weight_shares(context.attribute_weights(user)).toarray()[0]
    attributes, found = context.catalogue.attributes, []
    for item, origin, earned in zip(items, origins, credit, strict=True):
        own = attributes.indices[attributes.indptr[item] : attributes.indptr[item + 1]]
        weighed = origin == Origin.ATTRIBUTES or (
            origin == Origin.MODEL and scorer.weighs_attributes
        )
        rated = _largest(user.ratings.indices, earned * (user.ratings.indices != item), most)
        found.append(Reason(Origin(origin), rated, _largest(own, shares[own] * weighed, most)))
    return found


def _largest(names: Array, values: Array, most: int) -> list[tuple[int, float]]:
    order = np.argsort(-values, kind="stable")[:most]
    return [(int(names[at]), float(values[at])) for at in order if values[at] > 0]
