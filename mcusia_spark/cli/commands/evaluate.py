"""`mcusia evaluate`."""

from typing import Annotated

from typer import Option

import mcusia_spark as mcusia
from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.comparison import show_comparison
from mcusia_spark.cli.options import Cut, Repeats, Setup, Split, Tables


@command("mcusia evaluate --ratings ratings.csv --model mcusia-plus,als", show_comparison)
def evaluate(
    tables: Tables,
    repeats: Repeats,
    setup: Setup,
    models: Annotated[
        list[str] | None,
        Option("--model", "--models", metavar="NAMES", help="Models to compare, or `all`."),
    ] = None,
    split: Split = None,
    test: Annotated[str | None, Option(metavar="PATH", help="Test ratings, for a split.")] = None,
    lists: Annotated[
        list[str] | None, Option(metavar="PATH", help="Another system's lists. Repeatable.")
    ] = None,
    k: Cut = None,
    output: Annotated[str | None, Option(metavar="PATH", help="A folder for the result.")] = None,
) -> Result:
    """Compare models on held-out ratings or events, always beside the baselines."""
    config, spark = setup.start({"evaluation.split": split, "evaluation.k": k} | repeats.flags())
    return mcusia.evaluate(
        **tables.paths(),
        config=config,
        models=[name.strip() for some in models or [] for name in some.split(",")],
        test=test,
        lists={path: path for path in lists or []},
        output=output,
        spark=spark,
    )
