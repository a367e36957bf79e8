"""Why an item is in a list, taken from the scoring itself."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import numpy as np

from mcusia_spark.data.blocks import Users
from mcusia_spark.kernels.attributes import weight_shares
from mcusia_spark.linalg.ranking import EMPTY, Origin, Ranked
from mcusia_spark.linalg.sparse import Sparse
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
    context: Context, scorer: Scorer, users: Users, ranked: Ranked, most: int
) -> Iterator[Reason]:
    """A reason for each filled place, user by user."""
    shares, attributes = (
        weight_shares(context.attribute_weights(users)),
        context.catalogue.attributes,
    )
    weighed = {Origin.ATTRIBUTES, *([Origin.MODEL] if scorer.weighs_attributes else [])}
    for row, filled in enumerate(ranked.items != EMPTY):
        items, origins = ranked.items[row, filled], ranked.origins[row, filled]
        rated, weights = (
            users.ratings[row : row + 1],
            dict(zip(*_entries(shares, row), strict=True)),
        )
        attribution = np.zeros((len(items), rated.nnz))
        if (scored := origins == Origin.MODEL).any() and rated.nnz:
            attribution[scored] = scorer.attribution(
                Users(users.table.slice(row, 1), rated), items[scored]
            )
        attribution[items[:, None] == rated.indices] = 0
        best = np.argsort(-attribution, axis=1, kind="stable")[:, :most]
        parts = zip(
            rated.indices[best].tolist(),
            np.take_along_axis(attribution, best, 1).tolist(),
            strict=True,
        )
        for item, origin, part in zip(items.tolist(), origins.tolist(), parts, strict=True):
            own = _entries(attributes, item)[0] if origin in weighed else []
            terms = sorted(((name, weights.get(name, 0)) for name in own), key=lambda t: -t[1])
            yield Reason(
                Origin(origin), _positive(zip(*part, strict=True)), _positive(terms[:most])
            )


def _entries(matrix: Sparse, row: int) -> tuple[list[int], list[float]]:
    at = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return matrix.indices[at].tolist(), matrix.data[at].tolist()


def _positive(parts: Iterable[tuple[int, float]]) -> list[tuple[int, float]]:
    return [part for part in parts if part[1] > 0]
