"""The `[model]` settings: a class for each model, and their union, which is what users write."""

from typing import Annotated, Any, Literal, get_args

from pydantic import Field, field_validator

from mcusia_spark.config.durations import seconds_in
from mcusia_spark.config.section import Listed, Section

ModelName = Literal[
    "mcusia-plus", "mcusia", "smcug", "popular", "trending", "history", "bias", "als",
    "cos", "pcc", "ed", "cf-p-d", "cbpcc", "mv", "mcrec", "hmcoc", "cbmf", "cbmf-content",
]  # fmt: skip
MODEL_NAMES: tuple[str, ...] = get_args(ModelName)
View = Literal[
    "neighbours", "closeness", "who-rated", "attributes", "support", "clusters", "demographics"
]

_NAMED_HORIZONS = ("auto", "next")


class CommonSettings(Section):
    """What every model has."""

    name: ModelName = "mcusia-plus"
    """Which model to fit."""
    horizon: str = "auto"
    """How long the lists will be in use: `auto`, `next` (event), or such as `90m`, `3h`, `7d`."""
    saved_neighbours: int = Field(default=50, ge=0, le=1_000)
    """How many neighbours of each item are saved with the model, for `similar-items`."""
    similar_pairs: int = Field(default=250_000_000, ge=1)
    """`similar-items`: the pairs to count. With more, common items and long rows are sampled."""
    similar_pool: int | None = Field(default=None, ge=1, le=1_000_000)
    """`similar-items`: the items that content alone can find. Unset: 20,000, or fewer of many."""

    @field_validator("horizon")
    @classmethod
    def _check_horizon(cls, horizon: str) -> str:
        if horizon not in _NAMED_HORIZONS and not seconds_in(horizon):
            raise ValueError("give auto, next, or a positive duration such as 90m, 3h, 7d or 2w")
        return horizon

    @property
    def horizon_seconds(self) -> float | None:
        """None for `auto` and `next`."""
        return seconds_in(self.horizon)


class FactorSettings(CommonSettings):
    rank: int | None = Field(default=None, ge=1, le=512)
    """Factors. Unset: 128 in `mcusia-plus`, 10 `als`, 3 `hmcoc`, 50 `cbmf`, 5 `cbmf-content`."""


class MeanSettings(CommonSettings):
    prior: float = Field(default=5.0, ge=0)
    """`bias`, `popular`, `cbmf-content`, fallbacks: the average ratings that a mean starts with."""


class KMeansSettings(CommonSettings):
    rounds: int = Field(default=20, ge=1, le=1_000)
    """`mcusia`, `cbpcc`, demographic groups: the most rounds of k-means."""


class PoolSettings(CommonSettings):
    pool: int = Field(default=8_000, ge=1, le=50_000)
    """`mcusia`, `cbpcc`, `smcug`: the most users that one user is compared with."""


class ClusterCountSettings(CommonSettings):
    clusters: int | None = Field(default=None, ge=1, le=10_000)
    """`mcusia`, `cbpcc`, the comparisons: K. Unset: 30, or one for each 2,000 users, up to 500."""


class ClusterSettings(ClusterCountSettings, KMeansSettings, PoolSettings):
    """The first paper's clusters of users."""

    start_sample: int = Field(default=1_500_000, ge=0, le=20_000_000)
    """`mcusia`, `cbpcc`: the ratings that one task clusters first. 0: every round is on all."""
    full_rounds: int = Field(default=5, ge=1, le=1_000)
    """`mcusia`, `cbpcc`: the most rounds over all users that follow a start from a sample."""


class GroupSettings(KMeansSettings):
    """The second paper's demographic groups."""

    groups: int = Field(default=40, ge=1, le=1_000)
    """`smcug`, `mcusia-plus`: k, the number of demographic groups."""
    categorical_weight: float = Field(default=0.4, ge=0, le=1)
    """`smcug`, `mcusia-plus`: λ, the weight of categorical against numeric attributes."""
    taxonomy: dict[str, dict[str, Any]] = {}
    """`smcug`, `mcusia-plus`: a tree for a user attribute, as nested tables that end in lists."""


class CapSettings(CommonSettings):
    """What bounds the time and the memory of `mcusia-plus` on large data."""

    sample_ratings: int = Field(default=1_500_000, ge=1_000)
    """`mcusia-plus`: the ratings that one task fits. With more, the fit only starts on so many."""
    factor_items: int = Field(default=32_768, ge=1, le=1_000_000)
    """`mcusia-plus`: the most items that get factors for lists. Neighbours reach the others."""
    neighbour_pairs: int = Field(default=2_000, ge=1)
    """`mcusia-plus`: the co-rated pairs to count, per item. With more, common items are sampled."""
    neighbour_entries: int = Field(default=32_000_000, ge=1, le=200_000_000)
    """`mcusia-plus`: the most neighbours of all items together, at 8 bytes each."""
    sample_events: int = Field(default=3_000_000, ge=1_000)
    """`mcusia-plus`, with times: the most events that the SVD is fitted on, in one task."""
    sample_users: int = Field(default=400_000, ge=100)
    """`mcusia-plus`, with times: the most users in that sample, and in the ranker's."""
    ranker_events: int = Field(default=1_000_000, ge=1_000)
    """`mcusia-plus`, with times: the most events that train the ranker, at each cut-off."""
    transition_events: int = Field(default=2_000_000, ge=1)
    """`mcusia-plus`, with times: beyond so many events, transitions are of users' latest."""
    candidate_items: int = Field(default=3_072, ge=64, le=1_000_000)
    """`mcusia-plus`, with times: the liveliest items, which taste scores for every user."""
    trending_items: int = Field(default=4_096, ge=1, le=1_000_000)
    """`mcusia-plus`, with times: the liveliest items, whose recent users' taste is followed."""
    rating_items: int = Field(default=300_000, ge=1)
    """`mcusia-plus`: the most items in the rating model, at about a kilobyte each."""


class PlusSettings(CapSettings, GroupSettings, FactorSettings):
    """`mcusia-plus`."""

    views: Annotated[list[View], Listed] = [view for view in get_args(View) if view != "clusters"]
    """`mcusia-plus`: the groups of features that are used beside the SVD."""
    shrinkage: float = Field(default=1.0, gt=0, le=100)
    """`mcusia-plus`: multiplies the ridge, which is otherwise set from the data."""
    damping: float = Field(default=0.25, ge=0, le=1)
    """`mcusia-plus`: a rating's weight is divided by this power of its item's count."""
    rating_factors: int = Field(default=24, ge=1, le=128)
    """`mcusia-plus`: the number of free factors in the rating model."""


class McusiaSettings(ClusterSettings):
    """`mcusia`."""

    alpha: float = Field(default=0.9, ge=0, le=1)
    """`mcusia`: α, the weight of relevance against support."""


class KnnSettings(CommonSettings):
    """`cos`, `pcc`, `ed` and `cf-p-d`."""

    neighbours: int = Field(default=40, ge=1, le=10_000)
    """`smcug` and its five baselines: n, the number of nearest neighbours."""


class SmcugSettings(KnnSettings, GroupSettings, PoolSettings):
    """`smcug`."""


class CbpccSettings(KnnSettings, ClusterSettings):
    """`cbpcc`."""


class SvrSettings(ClusterCountSettings):
    """`mv` and `mcrec`."""

    svr_cost: float = Field(default=1.0, gt=0, le=100)
    """`mv`, `mcrec`: C of the support vector regression."""
    svr_epsilon: float = Field(default=0.1, ge=0, le=5)
    """`mv`, `mcrec`: its ε, the error in stars out of five that costs nothing."""


class HmcocSettings(ClusterCountSettings, FactorSettings):
    """`hmcoc`."""

    graph_weight: float = Field(default=0.5, ge=0, le=100)
    """`hmcoc`: the weight of the graphs of trust and attributes against the ratings."""


class RegularisedSettings(FactorSettings):
    regularisation: float = Field(default=0.1, gt=0)
    """`als`, `cbmf`: the penalty for each rating, which is Spark's `regParam`."""


class CbmfSettings(ClusterCountSettings, RegularisedSettings, MeanSettings):
    """`cbmf` and `cbmf-content`."""

    cluster_weight: float = Field(default=0.2, ge=0, le=1)
    """`cbmf`: the weight of the clusters' rating in a prediction."""
    ridge: float = Field(default=25.0, gt=0, le=1e6)
    """`cbmf-content`: λ, the penalty on the factors."""


class AlsSettings(RegularisedSettings):
    """`als`."""

    iterations: int = Field(default=10, ge=1, le=30)
    """`als`: Spark's `maxIter`."""
    confidence: float | None = Field(default=None, gt=0)
    """`als`: fit implicit preferences, with this as Spark's `alpha`. Unset: explicit ratings."""


class BiasSettings(MeanSettings):
    """`bias`."""


class PopularSettings(MeanSettings):
    """`popular`."""


class ModelSettings(
    CbmfSettings,
    HmcocSettings,
    SvrSettings,
    PopularSettings,
    BiasSettings,
    AlsSettings,
    CbpccSettings,
    SmcugSettings,
    McusiaSettings,
    PlusSettings,
):
    """The model. Each setting names the models that use it."""
