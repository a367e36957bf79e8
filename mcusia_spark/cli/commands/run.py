"""`mcusia run`."""

import mcusia_spark as mcusia
from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.options import Filters, Lists, Model, Pairs, Publishing, Setup, Tables
from mcusia_spark.cli.summaries import show_run


@command("mcusia run --ratings ratings.csv --items items.csv --output out", show_run)
def run(
    tables: Tables,
    publishing: Publishing,
    lists: Lists,
    filters: Filters,
    setup: Setup,
    pairs: Pairs = None,
    model: Model = None,
) -> Result:
    """Fit a model, and publish lists for everyone and predictions for any pairs."""
    config, spark = setup.start({"model.name": model} | lists.flags())
    return mcusia.run(
        **tables.paths(),
        **filters.paths(),
        **publishing.arguments(),
        pairs=pairs,
        config=config,
        spark=spark,
    )
