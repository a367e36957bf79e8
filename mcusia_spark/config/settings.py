"""Every setting, with its range and meaning. docs/settings.md is generated from these classes."""

from datetime import date, datetime
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from mcusia_spark import limits

ModelName = Literal[
    "mcusia-plus", "mcusia", "smcug", "popular", "bias", "als",
    "cos", "pcc", "ed", "cf-p-d", "cbpcc",
]  # fmt: skip
MODEL_NAMES: tuple[str, ...] = get_args(ModelName)
Role = Literal["user_id", "item_id", "rating", "timestamp", "title", "genres"]
View = Literal[
    "neighbours", "closeness", "who-rated", "attributes", "support", "clusters", "demographics"
]
Export = Literal["csv", "jsonl", "per-user"]


def _known_encoding(name: str) -> str:
    try:
        "a".encode(name)
    except LookupError:
        raise ValueError("no such text encoding") from None
    return name


def _as_list(value: Any) -> Any:
    if isinstance(value, str):
        return [word.strip() for word in value.strip("[]").split(",") if word.strip()]
    return value


Encoding = Annotated[str, AfterValidator(_known_encoding)]
Listed = BeforeValidator(_as_list)
Names = Annotated[list[str], Listed]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        coerce_numbers_to_str=True,
        use_attribute_docstrings=True,
        defer_build=True,
    )


class TableSettings(Section):
    """How to read one input table."""

    file: str | None = None
    """The table's file inside the `--data` folder."""
    format: str | None = None
    """`csv`, `parquet`, `json`, `orc`, `table` or any Spark source. Unset: from the file."""
    options: dict[str, str | int | bool] = {}
    """Options for Spark's reader, such as a JDBC `user`. Never saved or published."""
    encoding: Encoding | None = None
    """This table's text encoding, where it differs from `input.encoding`."""
    delimiter: str | None = Field(default=None, min_length=1)
    """What separates the cells. Unset: comma, semicolon, tab, bar, `::` or space, as found."""
    multiline: bool | None = None
    """Whether quoted cells hold line breaks; such a file is read by one task. Unset: as found."""
    names: Names | None = None
    """The column names, in order, of a file that has no header."""
    columns: dict[Role, str] = {}
    """Which column plays which part, as in `{user_id = "customer"}`. `""` means none does."""
    attributes: Names | None = None
    """Items and users: the attribute columns. Unset: the usual ones for items, all for users."""
    separator: str | None = None
    """Items: what separates several attributes in a cell; `""` for nothing. Unset: as found."""
    categorical: Names = []
    """Users: columns whose numbers are codes, not amounts."""


class InputSettings(Section):
    """What the input means."""

    preset: str | None = None
    """The settings of a public data set, such as `ml-100k`."""
    encoding: Encoding = "utf-8"
    """The encoding of text files."""
    bad_rows: Literal["refuse", "skip"] = "refuse"
    """Stop at rows that cannot be read, or set them aside in the run's folder."""
    scale: Annotated[tuple[float, float], Listed] | None = None
    """The lowest and highest possible rating. Unset: those that occur."""
    liked: float | None = None
    """The lowest rating that counts as liked. Unset: three quarters up the scale."""
    implicit: bool = False
    """Treat every row as a like, whatever other columns there are."""
    time_format: str | None = None
    """How dates are spelt, as in `%d/%m/%Y`. Unset: epoch numbers and unambiguous dates."""
    ratings: TableSettings = Field(default_factory=TableSettings)
    items: TableSettings = Field(default_factory=TableSettings)
    users: TableSettings = Field(default_factory=TableSettings)
    pairs: TableSettings = Field(default_factory=TableSettings)
    for_users: TableSettings = Field(default_factory=TableSettings)
    only_items: TableSettings = Field(default_factory=TableSettings)
    exclude_items: TableSettings = Field(default_factory=TableSettings)
    exclude_pairs: TableSettings = Field(default_factory=TableSettings)
    test: TableSettings = Field(default_factory=TableSettings)
    lists: TableSettings = Field(default_factory=TableSettings)

    @model_validator(mode="after")
    def _scale_ascends(self) -> Self:
        if self.scale and self.scale[0] > self.scale[1]:
            raise ValueError("input.scale must be [lowest, highest]")
        return self


class ModelSettings(Section):
    """The model. Each setting names the models that use it."""

    name: ModelName = "mcusia-plus"
    """Which model to fit."""
    rank: int | None = Field(default=None, ge=1, le=512)
    """`mcusia-plus`, `als`: directions of taste. Unset: 128 and 10."""
    views: Annotated[list[View], Listed] = [view for view in get_args(View) if view != "clusters"]
    """`mcusia-plus`: the views of a user that join shared taste."""
    shrinkage: float = Field(default=1.0, gt=0, le=100)
    """`mcusia-plus`: a multiple of the ridge that it takes from the data."""
    damping: float = Field(default=0.25, ge=0, le=1)
    """`mcusia-plus`: how far the weight of a rating falls with its item's popularity."""
    rating_factors: int = Field(default=24, ge=1, le=128)
    """`mcusia-plus`: free factors in predicted ratings."""
    clusters: int | None = Field(default=None, ge=1, le=10_000)
    """`mcusia`, `cbpcc`: K. Unset: 30, or one for each 2,000 users if that is more."""
    rounds: int = Field(default=20, ge=1, le=1_000)
    """`mcusia`, `cbpcc`, `smcug`: the most rounds of clustering."""
    alpha: float = Field(default=0.9, ge=0, le=1)
    """`mcusia`: α, the weight of relevance against support."""
    neighbours: int = Field(default=40, ge=1, le=10_000)
    """`smcug` and its five baselines: n, the neighbours that answer."""
    pool: int = Field(default=8_000, ge=1, le=50_000)
    """`mcusia`, `cbpcc`, `smcug`: the most users that one user is compared with."""
    groups: int = Field(default=40, ge=1, le=1_000)
    """`smcug`, `mcusia-plus`: k, the number of demographic groups."""
    categorical_weight: float = Field(default=0.4, ge=0, le=1)
    """`smcug`, `mcusia-plus`: λ, the weight of categorical against numeric attributes."""
    taxonomy: dict[str, dict[str, Any]] = {}
    """`smcug`, `mcusia-plus`: a tree for a user attribute, as nested tables that end in lists."""
    regularisation: float = Field(default=0.1, gt=0)
    """`als`: Spark's `regParam`."""
    iterations: int = Field(default=10, ge=1, le=30)
    """`als`: Spark's `maxIter`."""
    confidence: float | None = Field(default=None, gt=0)
    """`als`: fit implicit preferences, with this as Spark's `alpha`. Unset: explicit ratings."""
    prior: float = Field(default=5.0, ge=0)
    """`bias`, `popular`: how many average ratings each user and item starts with."""


class ListSettings(Section):
    """The lists."""

    top_n: int = Field(default=10, ge=1, le=limits.TOP_N)
    """How many items each user gets."""
    allow_rated: bool = False
    """Let a list hold items that its user has rated."""
    max_per_attribute: int | None = Field(default=None, ge=1)
    """The most items in one list that may share an attribute."""
    cold_item_slots: int = Field(default=0, ge=0)
    """Places at the end of each list that are kept for items which nobody has rated."""
    reasons: bool = False
    """Add a `reason` column."""


class OutputSettings(Section):
    """What a run writes besides Parquet, and what it keeps."""

    formats: Annotated[list[Export], Listed] = []
    """More forms of the answers: `csv`, `jsonl`, `per-user`."""
    table: str | None = Field(default=None, pattern=r"^\w+(\.\w+){0,2}$")
    """A catalog table that follows the current lists."""
    keep_runs: int | None = Field(default=None, ge=1)
    """Delete all but this many of the newest published runs. Unset: keep all."""


class GateSettings(Section):
    """When a run is not published."""

    enabled: bool = True
    """Check the gates. `--force` turns them off."""
    max_drop: float = Field(default=0.3, ge=0, le=1)
    """The largest share by which ratings or users served may fall from the current run."""
    min_ndcg: float | None = Field(default=None, ge=0, le=1)
    """A floor on held-out nDCG, measured by the `evaluation` settings. Costs a second fit."""


class EvaluationSettings(Section):
    """How models are measured."""

    split: Literal["random", "k-fold", "per-user", "leave-last-out", "time"] = "random"
    """How test ratings are chosen."""
    test_share: float = Field(default=0.2, gt=0, lt=1)
    """`random`, `per-user`, `time`: the share of ratings that is held out."""
    folds: int = Field(default=5, ge=2, le=20)
    """`k-fold`: the number of folds."""
    cutoff: str | datetime | date | None = None
    """`time`: the first moment of the test side, as an ISO date or epoch. Unset: by share."""
    k: int = Field(default=10, ge=1, le=limits.TOP_N)
    """The length at which lists are cut."""
    heavy_from: int = Field(default=20, ge=2)
    """Training ratings from which a user is heavy. With fewer they are light, with none cold."""


class Config(Section):
    """All settings."""

    seed: int = Field(default=0, ge=0, lt=2**31)
    """The same data, settings and seed give the same lists."""
    input: InputSettings = Field(default_factory=InputSettings)
    model: ModelSettings = Field(default_factory=ModelSettings)
    lists: ListSettings = Field(default_factory=ListSettings)
    output: OutputSettings = Field(default_factory=OutputSettings)
    gates: GateSettings = Field(default_factory=GateSettings)
    evaluation: EvaluationSettings = Field(default_factory=EvaluationSettings)

    def shareable(self, stated_only: bool = False) -> dict[str, Any]:
        """The settings as JSON, less the readers' options, which may hold passwords."""
        tables = [name for name, value in self.input if isinstance(value, TableSettings)]
        settings = self.model_dump(
            mode="json",
            exclude={"input": {name: {"options"} for name in tables}},
            exclude_unset=stated_only,
            exclude_none=stated_only,
        )
        for name in tables:
            if not getattr(self.input, name).model_fields_set - {"options"}:
                settings.get("input", {}).pop(name, None)
        return settings
