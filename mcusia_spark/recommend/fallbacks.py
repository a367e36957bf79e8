"""What fills a list that the model left short, in the order in which they are tried."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mcusia_spark.data.users import Users
from mcusia_spark.kernels.attributes import item_weights
from mcusia_spark.linalg.batching import equal_runs
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import Origin, Ranked
from mcusia_spark.linalg.sparse import Array
from mcusia_spark.models.base import Context
from mcusia_spark.models.demographics import Demographics

Fallback = Callable[[Users, Eligible, int], Ranked]


@dataclass(frozen=True)
class Fallbacks:
    context: Context
    trend: Array | None
    """Each item's recent popularity, if the model knows time."""

    def in_order(self) -> list[Fallback]:
        return [self._by_group, self._by_trend, self._by_popularity, self._by_attributes]

    def _by_group(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        """For users without ratings: what people like them like."""
        ranked, demographics = Ranked.empty(len(users), n), self.context.demographics
        if not demographics:
            return ranked
        groups = np.where(users.counts, demographics.undescribed, self.context.groups(users))
        scores_for = self._group_scores(demographics)
        for group, rows in equal_runs(groups):
            if group != demographics.undescribed:
                best = eligible.take(rows).best_for_all(scores_for(group), n, Origin.GROUP)
                ranked.put(rows, best)
        return ranked

    def _group_scores(self, demographics: Demographics) -> Callable[[int], Array]:
        """With a trend: the trend, times how much more the group likes an item than others do."""
        if (trend := self.trend) is None:
            return lambda group: demographics.favourites[group]
        lift = demographics.lift()
        others = (0, len(trend) - lift.shape[1])
        return lambda group: trend * np.pad(lift[group], others, constant_values=1)

    def _by_trend(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        if self.trend is None:
            return Ranked.empty(len(users), n)
        return eligible.among(self.trend > 0).best_for_all(self.trend, n, Origin.TRENDING)

    def _by_popularity(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        return eligible.best_for_all(self.context.catalogue.popularity, n, Origin.POPULAR)

    def _by_attributes(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        """Items that nobody has rated, by Eq. 10."""
        catalogue = self.context.catalogue
        weights = self.context.attribute_weights(users)
        cold = np.flatnonzero(eligible.allowed & (catalogue.counts == 0))
        clusters = catalogue.attributes[cold].T.tocsr()
        return eligible.best(
            cold, lambda rows: item_weights(weights[rows], clusters), n, Origin.ATTRIBUTES
        )
