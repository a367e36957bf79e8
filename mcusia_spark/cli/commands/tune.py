"""`mcusia tune`."""

from typing import Annotated

from typer import Option

import mcusia_spark as mcusia
from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.options import Model, Repeats, Setup, Split, Tables
from mcusia_spark.cli.terminal import estimate, say, table


def _show(result: Result) -> None:
    best = result["best"] or "the settings as they were"
    say(f"{len(result['trials']) - 1} trials. Best: {best}")
    rows = (
        [settings, value, estimate(result["test"][settings], with_interval=True)]
        for settings, value in result["validation"].items()
    )
    table([result["metric"], "validation", "unseen test"], rows)
    say(f"Gain on the unseen split: {result['gain'] or 0:+.1%}. Settings: {result['output']}")


@command("mcusia tune --ratings ratings.csv --seconds 600 --output tuned.toml", _show)
def tune(
    tables: Tables,
    output: Annotated[str, Option(metavar="PATH", help="The TOML file for the best settings.")],
    repeats: Repeats,
    setup: Setup,
    model: Model = None,
    metric: Annotated[str, Option(metavar="NAME", help="ndcg, recall, rmse, ...")] = "ndcg",
    seconds: Annotated[float, Option(min=0, help="Start no trial after this long.")] = 300,
    trials: Annotated[int | None, Option(min=1, help="The most trials.")] = None,
    split: Split = None,
) -> Result:
    """Search for a model's best settings, and measure the gain on a split that it never saw."""
    config, spark = setup.start({"model.name": model, "evaluation.split": split} | repeats.flags())
    return mcusia.tune(
        **tables.paths(),
        config=config,
        metric=metric,
        seconds=seconds,
        trials=trials,
        output=output,
        spark=spark,
    )
