"""What the scorers with and without times share: unrated items, and predicted ratings."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np

from mcusia_spark.data.users import Users
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import EMPTY, Ranked
from mcusia_spark.linalg.sparse import Array, Sparse
from mcusia_spark.models.base import Context, Scorer
from mcusia_spark.models.plus.content.blending import Blender
from mcusia_spark.models.plus.rating_model import RatingModel


@dataclass(frozen=True)
class PlusScorer(Scorer):
    context: Context
    rating_model: RatingModel | None
    blender: Blender | None
    """None if every item has ratings."""

    log_scores = True
    retrieves = True

    @property
    def weighs_attributes(self) -> bool:  # type: ignore[override]
        return "attributes" in self.context.config.model.views

    def rank(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        if eligible.candidates is not None:
            return eligible.best_candidates(partial(self.score, users), n)
        return self.rank_each(users, eligible, eligible.allowed[None], n)

    def rank_each(self, users: Users, eligible: Eligible, categories: Array, n: int) -> Ranked:
        """The categories share the candidates that one list would have had, and one scoring."""
        if eligible.candidates is not None:
            return super().rank_each(users, eligible, categories, n)
        wanted = np.logical_or.reduce(categories)
        of_rated = eligible.among(wanted & self.blender.is_rated if self.blender else wanted)
        rated = Ranked.empty(len(users), n * len(categories))
        if of_rated.allowed.any():
            rated = self.rank_rated(users, of_rated, categories & of_rated.allowed, n)
        if self.blender is None:
            return rated
        score = partial(self._score_rated_for, users)
        return self.blender.lists(rated, self.confidence(users), eligible, categories, score)

    def score(self, users: Users, pairs: Sparse) -> Array:
        if self.blender is None:
            return self.score_rated(users, pairs)
        score = partial(self._score_rated_for, users)
        return self.blender.scores(self.confidence(users), pairs, score)

    def attributions(self, users: Users, listed: Array) -> Array:
        terms = self.attribute_rated(users, listed)
        if self.blender is None:
            return terms
        unrated = (listed != EMPTY) & ~self.blender.is_rated[listed]
        confidence, ratings = self.confidence(users), users.ratings
        for row in np.flatnonzero(unrated.any(axis=1)):
            own = slice(*ratings.indptr[row : row + 2])
            items = listed[row, unrated[row]]
            found = self.blender.attribution(confidence[row : row + 1], ratings.indices[own], items)
            terms[own, unrated[row]] = found.T
        return terms

    @abstractmethod
    def rank_rated(self, users: Users, eligible: Eligible, categories: Array, n: int) -> Ranked:
        """Like `rank_each`, where only rated items are allowed and no candidates are given."""

    @abstractmethod
    def score_rated(self, users: Users, pairs: Sparse) -> Array: ...

    @abstractmethod
    def attribute_rated(self, users: Users, listed: Array) -> Array: ...

    @abstractmethod
    def confidence(self, users: Users) -> Sparse:
        """Users × items: how much each of their items says of what they want."""

    def _score_rated_for(self, users: Users, rows: Array, pairs: Sparse) -> Array:
        return self.score_rated(users if len(rows) == len(users) else users.take(rows), pairs)

    def predict(self, users: Users, rows: Array, items: Array) -> Array:
        scale = self.context.scale
        if self.rating_model is None:  # All ratings are the same.
            return np.full(len(rows), scale.mean)
        return self.rating_model.predict(users.ratings, rows, items, scale, self.context.catalogue)
