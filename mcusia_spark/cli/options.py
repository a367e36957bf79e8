"""Groups of options that several commands take."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from mcusia_spark.config import MODEL_NAMES, Config, Settings, load_config
from mcusia_spark.config.loading import parse_override
from mcusia_spark.errors import InputError

if TYPE_CHECKING:
    from pyspark.sql import SparkSession

    from mcusia_spark.publishing.inputs import Sources
    from mcusia_spark.recommend.fitted import Fitted


def _path(text: str) -> Any:
    return Option(metavar="PATH", help=text)


Model = Annotated[str | None, Option(metavar="NAME", help=f"One of: {', '.join(MODEL_NAMES)}.")]
TopN = Annotated[int | None, Option(metavar="N", help="Rows in each list. Default: 10.")]
ModelDir = Annotated[str, _path("The saved model's folder.")]
OptionalModelDir = Annotated[str | None, _path("A saved model to answer from.")]
Pairs = Annotated[str | None, _path("Pairs to predict: user_id, item_id.")]
ForUsers = Annotated[str | None, _path("Answer only for these users.")]
OnlyItems = Annotated[str | None, _path("List only these items.")]
ExcludeItems = Annotated[str | None, _path("Never list these items.")]


@dataclass(frozen=True)
class Tables:
    ratings: Annotated[str | None, _path("Ratings: user_id, item_id[, rating][, timestamp].")] = (
        None
    )
    items: Annotated[str | None, _path("Items: item_id[, title][, genres].")] = None
    users: Annotated[str | None, _path("Users: user_id and any attributes.")] = None
    data: Annotated[str | None, _path("The folder of the files that a preset names.")] = None

    def sources(self, config: Config, saved: bool = False, **others: str | None) -> "Sources":
        from mcusia_spark.publishing.inputs import Sources

        paths = {"ratings": self.ratings, "items": self.items, "users": self.users}
        if self.data and not config.input.ratings.file:
            raise InputError("--data needs --preset, or input.ratings.file in the settings")
        for name in paths:
            file = getattr(config.input, name).file
            if self.data and file and not (saved and name == "items"):
                paths[name] = paths[name] or f"{self.data}/{file}"
        if empty := [name for name, path in (paths | others).items() if path == ""]:
            raise InputError(f"--{empty[0].replace('_', '-')} is empty")
        return Sources(**paths, **others)


@dataclass(frozen=True)
class Setup:
    config: Annotated[str | None, _path("A TOML file of settings.")] = None
    preset: Annotated[
        str | None, Option(metavar="NAME", help="ml-100k, ml-1m, ml-latest or hetrec-2k.")
    ] = None
    overrides: Annotated[
        list[str] | None, Option("--set", metavar="KEY=VALUE", help="One setting. Repeatable.")
    ] = None
    master: Annotated[
        str | None, Option(metavar="URL", help="Spark's master, or sc://... for Spark Connect.")
    ] = None

    def layers(self, flags: dict[str, Any] | None = None) -> list[Settings]:
        stated = {"input.preset": self.preset} | (flags or {})
        given = {key: value for key, value in stated.items() if value is not None}
        return [self.config, *map(parse_override, self.overrides or []), given]

    def settings(self, flags: dict[str, Any] | None = None) -> Config:
        return load_config(*self.layers(flags))

    def spark(self) -> "SparkSession":
        from mcusia_spark.engine.session import start_session

        return start_session(self.master)

    def resolve(
        self, model_dir: str | None, flags: dict[str, Any] | None = None
    ) -> tuple["SparkSession", Config, "Fitted | None"]:
        """The session and the settings, which start from the saved model's if there is one."""
        config, spark = self.settings(flags), self.spark()
        if model_dir is None:
            return spark, config, None
        from mcusia_spark.artifacts.saved_model import load_model

        saved, _ = load_model(spark, model_dir, *self.layers(flags))
        return spark, saved.config, saved


@dataclass(frozen=True)
class Filters:
    for_users: ForUsers = None
    only_items: OnlyItems = None
    exclude_items: ExcludeItems = None
    exclude_pairs: Annotated[str | None, _path("Never list these user_id, item_id pairs.")] = None

    def paths(self) -> dict[str, Any]:
        return asdict(self)


@dataclass(frozen=True)
class Lists:
    top_n: TopN = None
    allow_rated: Annotated[
        bool, Option("--allow-rated", help="Let lists hold items that the user has rated.")
    ] = False
    reasons: Annotated[bool, Option("--reasons", help="Add a reason to every row.")] = False

    def flags(self) -> dict[str, Any]:
        stated = {key: None if value is False else value for key, value in asdict(self).items()}
        return {f"lists.{key}": value for key, value in stated.items()}


@dataclass(frozen=True)
class Publishing:
    output: Annotated[str, _path("The folder in which runs are published.")]
    run_id: Annotated[
        str | None, Option(metavar="ID", help="Name the run, which makes a retry safe.")
    ] = None
    force: Annotated[bool, Option("--force", help="Publish whatever the gates say.")] = False

    def flags(self) -> dict[str, Any]:
        return {"gates.enabled": False if self.force else None}
