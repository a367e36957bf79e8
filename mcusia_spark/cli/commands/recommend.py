"""`mcusia recommend`."""

from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.options import Filters, Lists, ModelDir, Pairs, Publishing, Setup, Tables
from mcusia_spark.cli.summaries import show_run


@command("mcusia recommend --model-dir model --ratings ratings.csv --output out", show_run)
def recommend(
    model_dir: ModelDir,
    tables: Tables,
    publishing: Publishing,
    lists: Lists,
    filters: Filters,
    setup: Setup,
    pairs: Pairs = None,
) -> Result:
    """Publish lists from a saved model, and from fresh ratings if there are any."""
    model, fresh = setup.model(tables, model_dir, lists.flags())
    return model.publish(**publishing.arguments(), **fresh, **filters.paths(), pairs=pairs)
