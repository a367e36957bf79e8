"""The most-rated items, for everyone."""

from dataclasses import dataclass

from typing_extensions import Self

from mcusia_spark.config import Config
from mcusia_spark.config.models import PopularSettings
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import Origin, Ranked
from mcusia_spark.linalg.sparse import Array
from mcusia_spark.models.base import Context, Model, Scorer, everywhere


@dataclass(frozen=True)
class Popular(Model):
    """Lists by popularity, and predicts the item's shrunk mean.

    score(i) = n_i / max_j n_j
    r̂(i)     = (Σ_u r_ui + k · μ) / (n_i + k)

    n_i is the item's number of ratings, μ the mean of all ratings, and k is `model.prior`.
    """

    @classmethod
    def groups_users(cls, config: Config) -> bool:
        return False

    @classmethod
    def fit(cls, data: Dataset, config: Config) -> Self:
        return cls()

    def scorers(
        self, context: Context, training: Dataset, users: Partitioned[Users]
    ) -> Partitioned[tuple[Scorer, Users]]:
        return everywhere(_PopularScorer(context, context.config.model), users)


@dataclass(frozen=True)
class _PopularScorer(Scorer):
    context: Context
    settings: PopularSettings

    def rank(self, users: Users, eligible: Eligible, n: int) -> Ranked:
        return eligible.best_for_all(self.context.catalogue.popularity, n, Origin.MODEL)

    def predict(self, users: Users, rows: Array, items: Array) -> Array:
        return self.context.catalogue.means(self.context.scale.mean, self.settings.prior)[items]
