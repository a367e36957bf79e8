"""The default model."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from typing_extensions import Self

from mcusia_spark.config import Config
from mcusia_spark.config.models import PlusSettings
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import EMPTY, Ranked, pairs_of, scored_in_batches
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    binarise,
    entry_cells,
    keep_entries,
    values_at,
    with_values,
)
from mcusia_spark.models.base import Context, Model, Scorer, everywhere, remembers_last
from mcusia_spark.models.plus.candidates import (
    PAIRS_PER_BATCH,
    attributions,
    candidate_batches,
    given_features,
)
from mcusia_spark.models.plus.config import Hyperparameters
from mcusia_spark.models.plus.content.blending import Blender
from mcusia_spark.models.plus.content.terms import item_terms
from mcusia_spark.models.plus.content.unrated import UnratedItems
from mcusia_spark.models.plus.item_index import Histories, ItemIndex
from mcusia_spark.models.plus.parameters import Parameters
from mcusia_spark.models.plus.ranker import Ranker
from mcusia_spark.models.plus.rating_model import RatingModel
from mcusia_spark.models.plus.rating_training import fit_rating_model
from mcusia_spark.models.plus.scoring import PlusScorer
from mcusia_spark.models.plus.temporal.content import describe_items
from mcusia_spark.models.plus.temporal.lists import TemporalLists
from mcusia_spark.models.plus.temporal.scorer import TemporalScorer
from mcusia_spark.models.plus.temporal.training import (
    fit_temporal_lists,
    lists_of_past,
    refreshed_lists,
    temporal_caps,
)
from mcusia_spark.models.plus.training import fit_lists, timeless_caps
from mcusia_spark.models.plus.weighting import WeightedRatings


@dataclass(frozen=True)
class McusiaPlus(Model):
    """Lists come in two stages. The first retrieves the candidates with the highest

        s(u, i) = d_i · Σ_j x_uj · (q_j·q_i + 0.7 · N_ji) + pop_i · lift_g(u),i / (1 + n_u)

        n_u, n_i  the numbers of ratings of the user and of the item
        d_i       (n_i + 5) ^ `model.damping`
        x_uj      c(r_uj) / (d_j · (n_u + 5) ^ ¼), where c is a confidence weight from 0.04 to 1
        q_i       the item's factors, V_i · sqrt(σ² / (σ² + λ)), from a truncated SVD X ≈ UΣVᵀ
        λ         the ridge: `model.shrinkage` times the 16th σ²
        N         item neighbours: the largest entries in each row of (XᵀX − VΣ²Vᵀ) / λ
        pop_i     d_i times the mean of x_ui over users
        lift      the item's popularity in the user's demographic group, over that with everyone

    The second is a network with one hidden layer (ranker.py), which adds a correction to log s
    from the features of all views (features.py). It is trained with a softmax loss.
    Where events have no times, an item that the user had c times gains log c.

    An item without ratings is scored by its content (content/), on the same scale.

    With times that say something, lists come from the sources and the ranker of temporal/ instead.

    Predictions come from a separate model, which is fitted when they are first wanted:

        r̂(u, i) = mean + deviation · (p_u·q_i + s_u·x_i + y_u·t_i)

    Here y and x are the side features of the user and the item, and p, s, q and t are posterior
    means (variational.py). cold_start.py adjusts this for users and items without ratings.

    Sources:
        Cremonesi, Koren and Turrin, "Performance of recommender algorithms on top-N
        recommendation tasks", RecSys 2010: lists from a truncated SVD (PureSVD).
        Lim and Teh, "Variational Bayesian approach to movie rating prediction", KDD Cup 2007.
        The two papers of docs/papers.md: attribute weights and demographic groups.
    """

    parameters: Parameters | None
    ranker: Ranker | None
    rating_model: RatingModel | None = None
    temporal: TemporalLists | None = None
    """Takes the place of `parameters` and `ranker` if the log has usable times."""

    @property
    def follows_time(self) -> bool:
        return self.temporal is not None

    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        hyper = Hyperparameters.of(config.model, config.seed, data.scale, data.catalogue)
        timeline = data.usable_timeline
        if temporal := timeline and fit_temporal_lists(data, timeline, config.model, hyper):
            return cls(None, None, temporal=temporal)
        return cls(*fit_lists(data, hyper))

    @classmethod
    def groups_users(cls, config: Config) -> bool:
        return "demographics" in config.model.views

    def extended(self, context: Context, training: Dataset) -> Self:
        if self.parameters:
            return replace(self, parameters=self.parameters.widened(context.catalogue))
        assert self.temporal
        terms = describe_items(context.catalogue, training.items.content, _hyperparameters(context))
        snapshot = self.temporal.snapshot.widened(terms)
        return replace(self, temporal=replace(self.temporal, snapshot=snapshot))

    def refreshed(self, context: Context, data: Dataset) -> Self:
        temporal = self.temporal
        assert temporal
        data = replace(data, catalogue=context.catalogue)
        return replace(self, temporal=refreshed_lists(temporal, data, _hyperparameters(context)))

    def fitted_to_past(self, past: Dataset, config: Config) -> Self:
        if not (self.temporal and past.timeline):
            return self.fit(past, config)
        hyper = Hyperparameters.of(config.model, config.seed, past.scale, past.catalogue)
        return replace(self, temporal=lists_of_past(self.temporal, past, hyper))

    def caps(self, context: Context, training: Dataset, predicts: bool) -> list[str]:
        hyper = _hyperparameters(context)
        catalogue = training.catalogue
        if self.temporal:
            applied = temporal_caps(training, hyper)
            factors = len(self.temporal.snapshot.taste.items)
            applied["factor_items"] = factors == hyper.caps.factor_items < catalogue.rated
        else:
            assert self.parameters
            applied = timeless_caps(training, self.parameters, hyper)
        if predicts and context.scale.spread and not context.scale.implicit:
            applied["rating_items"] = len(catalogue) > hyper.caps.rating_items
        return [f"model.{name}" for name, applies in applied.items() if applies]

    def for_predictions(self, context: Context, training: Dataset) -> Self:
        if self.rating_model or not context.scale.spread:
            return self
        settings: PlusSettings = context.config.model
        rating_model = fit_rating_model(training, settings, context.config.seed)
        return replace(self, rating_model=rating_model)

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        shared = (context, self.rating_model, self._blender(context, training))
        if self.temporal:
            return everywhere(TemporalScorer(*shared, self.temporal), users)
        assert self.parameters
        kind = _RepeatScorer if context.scale.implicit else _TimelessScorer
        return everywhere(kind(*shared, self.parameters, self.ranker), users)

    @remembers_last
    def _blender(self, context: Context, training: Dataset) -> Blender | None:
        """It is derived and not saved, so that it follows today's catalogue."""
        catalogue, hyper = context.catalogue, _hyperparameters(context)
        if self.temporal:
            demand = self.temporal.snapshot.demand()
        else:
            assert self.parameters
            demand = ItemIndex(self.parameters, hyper).demand(catalogue)
        if demand.counts.all() or not demand.counts.any():
            return None
        terms = item_terms(training.catalogue, training.items.content, hyper.views)
        return Blender(demand, UnratedItems.of(demand, terms, catalogue.appended))


def _hyperparameters(context: Context) -> Hyperparameters:
    config = context.config
    return Hyperparameters.of(config.model, config.seed, context.scale, context.catalogue)


@dataclass(frozen=True)
class _TimelessScorer(PlusScorer):
    parameters: Parameters
    ranker: Ranker | None

    @cached_property
    def index(self) -> ItemIndex:
        hyper = _hyperparameters(self.context)
        if self.context.demographics is None:
            return ItemIndex(self.parameters, hyper)
        return ItemIndex(self.parameters, hyper, self.context.demographics.lift())

    def rank_rated(self, users: Users, eligible: Eligible, categories: Array, n: int) -> Ranked:
        ranked = Ranked.empty(len(users), n * len(categories))
        histories = self._histories(users)
        for batch in candidate_batches(self.index, histories, eligible.blocked, categories, n):
            scores = self.ranker.scores(batch.features) if self.ranker else batch.features[..., 0]
            scores = np.where(batch.items == EMPTY, -np.inf, scores)
            ranked.put(batch.rows, Ranked.in_each(categories, batch.items, scores, n))
        return ranked

    def score_rated(self, users: Users, pairs: Sparse) -> Array:
        def of_batch(rows: Array, items: Array) -> Array:
            features = given_features(self.index, self._histories(users.take(rows)), items.clip(0))
            return self.ranker.scores(features) if self.ranker else features[..., 0]

        return scored_in_batches(pairs, of_batch, PAIRS_PER_BATCH)

    def attribute_rated(self, users: Users, listed: Array) -> Array:
        return attributions(self.index, self._weighted(users).confidence, listed)

    def confidence(self, users: Users) -> Sparse:
        return with_values(users.ratings, self.context.scale.confidence(users.ratings.data))

    def clusters(self, users: Users) -> Array:
        return self.index.clusters(self._weighted(users).confidence)

    def _histories(self, users: Users) -> Histories:
        attribute_weights = Sparse((len(users), 0))
        if self.weighs_attributes:
            attribute_weights = self.context.attribute_weights(users)
        return Histories(self._weighted(users), self.context.groups(users), attribute_weights)

    @remembers_last
    def _weighted(self, users: Users) -> WeightedRatings:
        return self.index.weigh(users.ratings)


@dataclass(frozen=True)
class _RepeatScorer(_TimelessScorer):
    """For events. The ranker learns from new items alone, so it cannot know of habits."""

    def rank_each(self, users: Users, eligible: Eligible, categories: Array, n: int) -> Ranked:
        ranked = super().rank_each(users, eligible, categories, n)
        repeats = eligible.open_entries(_log_counts(users))
        if eligible.candidates is not None or not repeats.nnz:
            return ranked
        candidates = binarise(repeats) + pairs_of(ranked.items, repeats.shape[1])
        candidates.sum_duplicates()
        return super().rank_each(users, replace(eligible, candidates=candidates), categories, n)

    def score(self, users: Users, pairs: Sparse) -> Array:
        gains = values_at(_log_counts(users), entry_cells(pairs), 0)
        return super().score(users, pairs) + gains.astype(np.float32)


def _log_counts(users: Users) -> Sparse:
    """Of the pairs whose events add up to more than one plain event."""
    repeats = keep_entries(users.ratings, users.ratings.data > 1)
    return with_values(repeats, np.log(np.exp2(repeats.data) - 1))
