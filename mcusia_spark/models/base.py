"""The protocol that every model follows."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from itertools import pairwise
from typing import ClassVar, Concatenate, ParamSpec, TypeVar

import numpy as np
from typing_extensions import Self

from mcusia_spark.config import Config
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.scale import Scale
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.kernels.attributes import attribute_weights, inverse_frequency
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import EMPTY, Ranked, pairs_of, scored_in_batches
from mcusia_spark.linalg.sparse import Array, Sparse, cells_of, values_at
from mcusia_spark.models.demographics import Demographics
from mcusia_spark.models.weight_column import carried_weights

Owner = TypeVar("Owner")
Key = TypeVar("Key")
Rest = ParamSpec("Rest")
T = TypeVar("T")
_PAIRS_AT_ONCE = 1 << 20


def remembers_last(
    method: Callable[Concatenate[Owner, Key, Rest], T],
) -> Callable[Concatenate[Owner, Key, Rest], T]:
    """Reuse the result while the first argument is the very same. Callers must not change it.

    A task makes the lists, the cluster table and the attribute table of one block in turn.
    """
    slot = f"_last_{method.__name__}"

    @wraps(method)
    def remembering(self: Owner, key: Key, /, *rest: Rest.args, **named: Rest.kwargs) -> T:
        last_key, result = vars(self).get(slot, (None, None))
        if last_key is not key:
            result = method(self, key, *rest, **named)
            vars(self)[slot] = (key, result)
        return result

    return remembering


@dataclass(frozen=True)
class Context:
    """What every task knows, whatever the model."""

    config: Config
    catalogue: Catalogue
    scale: Scale
    demographics: Demographics | None

    @cached_property
    def without_titles(self) -> "Context":
        """What travels to the tasks. Titles can be larger than the model."""
        return replace(self, catalogue=self.catalogue.without_titles())

    @remembers_last
    def groups(self, users: Users) -> Array:
        """Each user's demographic group; 0 for all if there are no groups."""
        return self.demographics.assign(users) if self.demographics else np.zeros(len(users), int)

    @remembers_last
    def attribute_weights(self, users: Users) -> Sparse:
        """The first paper's Eq. 9: as Spark aggregated it, if the users carry that."""
        attributes = self.catalogue.attributes
        carried = carried_weights(users, attributes.shape[1])
        if carried is not None:
            return carried
        return attribute_weights(users.ratings, attributes, self._idf)

    @cached_property
    def _idf(self) -> Array:
        return inverse_frequency(self.catalogue.attributes)


class Scorer(ABC):
    """Answers for users inside a task, from nothing but the model and their current ratings.

    What it cannot answer it leaves empty, and the shared fallbacks fill in.
    """

    weighs_attributes: bool = False
    """Whether the weights of Eq. 9 enter its scores."""
    log_scores: bool = False
    """Whether its scores are logarithms, so that a difference of two is a ratio of chances."""
    retrieves: bool = False
    """Whether `rank` scores only the candidates that it retrieves, and not every eligible item."""

    @abstractmethod
    def rank(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        """Up to n eligible items for each user. All these users have ratings.

        Unless it `retrieves`, it leaves the choice to one of the `best` methods of `eligible`.
        """

    @abstractmethod
    def predict(self, users: Users, rows: Array, items: Array) -> Array:
        """A rating for each pair of a user's row and an item; NaN where it has none."""

    def score(self, users: Users, pairs: Sparse) -> Array:
        """For each entry of users × items, the score that `rank` gives it; -inf where it has none.

        All these users have ratings, and the items ascend in each row.
        """
        width = pairs.shape[1]

        def by_ranking(rows: Array, items: Array) -> Array:
            wanted = pairs_of(items, width)
            eligible = Eligible(np.ones(width, bool), Sparse(wanted.shape), wanted)
            ranked = self.rank(users.take(rows), eligible, items.shape[1])
            cells = cells_of(np.arange(len(rows))[:, None], items.clip(0))
            return values_at(ranked.matrix(width), cells, -np.inf)

        return scored_in_batches(pairs, by_ranking, _PAIRS_AT_ONCE)

    def rank_each(self, users: Users, eligible: Eligible, categories: Array, n: int) -> Ranked:
        """Like `rank`, for each row of categories × items in turn, side by side."""
        return self.rank(users, eligible.in_each(categories), n)

    def rank_history(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        """Like `rank`, but of each user's own items alone. By default, by rating or strength."""
        return eligible.on_scale(log_scores=False).best_entries(users.ratings, n)

    @property
    def trend(self) -> Array | None:
        """Each item's recent popularity, if the model knows time. The fallbacks then use it."""
        return None

    def timely_reasons(self, users: Users, listed: Array) -> Array:
        """For users × listed items, what time says for each, such as a habit; else None."""
        return np.full(listed.shape, None)

    def attributions(self, users: Users, listed: Array) -> Array:
        """Ratings × places: how much each adds to the score of each item in its user's list."""
        terms = np.zeros((users.ratings.nnz, listed.shape[1]), np.float32)
        for row, (start, stop) in enumerate(pairwise(users.ratings.indptr.tolist())):
            filled = listed[row] != EMPTY
            if stop > start and filled.any():
                terms[start:stop, filled] = self.attribution(users.one(row), listed[row, filled]).T
        return terms

    def attribution(self, user: Users, items: Array) -> Array:
        """The same for one user, as `items` × their ratings. A model gives either of the two."""
        return np.zeros((len(items), user.ratings.nnz))

    def clusters(self, users: Users) -> Array | None:
        """The cluster of each user, if the model has any."""
        return None


class Model(ABC):
    """A dataclass of arrays, none larger than items × rank. artifacts/models.py saves them."""

    needs_training_users: ClassVar[bool] = False
    """Whether its scorers read the ratings of other users."""

    @property
    def follows_time(self) -> bool:
        """Whether it can be `refreshed`."""
        return False

    @classmethod
    @abstractmethod
    def fit(cls, data: Dataset, config: Config) -> Self: ...

    @classmethod
    def groups_users(cls, config: Config) -> bool:
        """Whether demographic groups are fitted beside it."""
        return True

    @classmethod  # noqa: B027
    def check(cls, data: Dataset, config: Config, described: bool) -> None:
        """Refuse data that it cannot work on. `described`: whether users have attributes."""

    def extended(self, context: Context, training: Dataset) -> Self:
        """The model for the catalogue of `context`, to which items and attributes were appended."""
        return self

    def refreshed(self, context: Context, data: Dataset) -> Self:
        """The model with its trends taken from fresh events. Called only if it `follows_time`.

        The catalogue of `context` ends with the items that are new since the fit.
        """
        return self

    def fitted_to_past(self, past: Dataset, config: Config) -> Self:
        """The model as it would have been for an earlier part of its data."""
        return self.fit(past, config)

    def caps(self, context: Context, training: Dataset, predicts: bool) -> list[str]:
        """The settings whose limits the fit reached. `predicts`: whether ratings are predicted."""
        return []

    def for_predictions(self, context: Context, training: Dataset) -> Self:
        """The model with whatever only predictions need."""
        return self

    @abstractmethod
    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        """Pair each batch of users with the scorer that answers for it."""


def everywhere(scorer: Scorer, users: Partitioned[Users]) -> Partitioned[tuple[Scorer, Users]]:
    """For a model that needs no other users at hand."""
    return users.map(lambda some: (scorer, some))
