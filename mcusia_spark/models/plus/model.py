"""The default model."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from mcusia_spark.config import Config
from mcusia_spark.data.blocks import Users
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.scale import Scale
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.linalg.ranking import EMPTY, Eligible, Ranked
from mcusia_spark.linalg.sparse import Array, divide
from mcusia_spark.models.base import Context, Model, Scorer, everywhere
from mcusia_spark.models.demographics import Demographics
from mcusia_spark.models.plus.candidates import CANDIDATES, attribution, shortlists
from mcusia_spark.models.plus.embeddings import Geometry
from mcusia_spark.models.plus.parameters import Recipe, Views
from mcusia_spark.models.plus.ranker import Blend
from mcusia_spark.models.plus.rating_model import Rater
from mcusia_spark.models.plus.rating_training import fit_rater
from mcusia_spark.models.plus.training import fit_taste

_RANK = 128


@dataclass(frozen=True)
class McusiaPlus(Model):
    """Lists: shared taste, item neighbours and fading popularity pick candidates, and a small
    network over all the views of the user orders them.

    Predictions: Bayesian matrix factorisation, fitted only when they are first wanted.
    """

    views: Views
    blend: Blend | None
    rater: Rater | None = None

    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        return cls(*fit_taste(data, _recipe(config, data.scale, data.catalogue)))

    @classmethod
    def groups_users(cls, config: Config) -> bool:
        return "demographics" in config.model.views

    def for_predictions(self, context: Context, training: Dataset) -> Self:
        if self.rater or not context.scale.spread:
            return self
        config = context.config
        return replace(self, rater=fit_rater(training, config.model.rating_factors, config.seed))

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        recipe, lift = _recipe(context.config, context.scale, context.catalogue), np.ones((1, 0))
        if demographics := context.demographics:
            overall = np.average(demographics.favourites, axis=0, weights=demographics.sizes + 1e-9)
            lift = divide(demographics.favourites, overall, 1)
        space = Geometry(self.views, recipe, lift.astype(np.float32))
        return everywhere(_PlusScorer(space, self.blend, self.rater, demographics), users)


@dataclass(frozen=True)
class _PlusScorer(Scorer):
    space: Geometry
    blend: Blend | None
    rater: Rater | None
    demographics: Demographics | None

    @property
    def weighs_attributes(self) -> bool:  # type: ignore[override]
        return "attributes" in self.space.recipe.views

    def rank(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        groups = self.demographics.assign(users) if self.demographics else np.zeros(len(users), int)
        ranked, depth = Ranked.empty(len(users), n), max(n, CANDIDATES)
        # The network has never seen a cold item. Among those alone, the first stage knows better.
        blend = self.blend if eligible.allowed[: self.space.recipe.rated].any() else None
        for rows, found in shortlists(self.space, users.ratings, groups, eligible, depth):
            scores = blend.scores(found.features) if blend else found.features[..., 0]
            ranked.put(
                rows, Ranked.of(found.items, np.where(found.items == EMPTY, -np.inf, scores), n)
            )
        return ranked

    def predict(self, users: Users, rows: Array, items: Array) -> Array:
        scale = self.space.recipe.scale
        if self.rater is None:  # All ratings are the same.
            return np.full(len(rows), scale.mean)
        return self.rater.predict(users.ratings, rows, items, scale)

    def attribution(self, user: Users, items: Array) -> Array:
        return attribution(self.space, user.ratings, items)

    def clusters(self, users: Users) -> Array:
        appeal, _ = self.space.views.readings(users.ratings, self.space.recipe)
        return self.space.clusters(appeal)


def _recipe(config: Config, scale: Scale, catalogue: Catalogue) -> Recipe:
    model = config.model
    settings = (tuple(model.views), model.rank or _RANK, model.shrinkage, model.damping)
    return Recipe(*settings, config.seed, scale, catalogue.attributes, catalogue.rated)
