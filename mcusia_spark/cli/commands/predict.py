"""`mcusia predict`."""

from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.options import ModelDir, Pairs, Publishing, Setup, Tables
from mcusia_spark.cli.summaries import show_run


@command("mcusia predict --model-dir model --pairs pairs.csv --output predicted", show_run)
def predict(
    model_dir: ModelDir, tables: Tables, publishing: Publishing, setup: Setup, pairs: Pairs = None
) -> Result:
    """Publish predicted ratings from a saved model."""
    model, fresh = setup.model(tables, model_dir, {})
    return model.publish(**publishing.arguments(), **fresh, pairs=pairs, lists=False)
