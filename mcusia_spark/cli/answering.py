"""Commands that fit models and publish answers."""

from typing import Annotated, Any

from typer import Option

from mcusia_spark.cli import printing
from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.options import (
    Filters,
    Lists,
    Model,
    ModelDir,
    Pairs,
    Publishing,
    Setup,
    Tables,
)
from mcusia_spark.errors import InputError


@command("mcusia run --ratings ratings.csv --items items.csv --output out", printing.run)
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
    flags = {"model.name": model} | lists.flags()
    return _publish(tables, publishing, setup, flags, None, pairs=pairs, **filters.paths())


@command("mcusia fit --ratings ratings.csv --items items.csv --model-dir model", printing.fit)
def fit(
    tables: Tables,
    model_dir: ModelDir,
    setup: Setup,
    model: Model = None,
    predictions: Annotated[
        bool, Option("--predictions", help="Also fit now what `predict` would fit each time.")
    ] = False,
) -> Result:
    """Fit a model and save it."""
    spark, config, _ = setup.resolve(None, {"model.name": model})
    from mcusia_spark.publishing.fitting import fit_and_save

    return fit_and_save(spark, tables.sources(config), config, model_dir, predictions)


@command("mcusia recommend --model-dir model --ratings ratings.csv --output out", printing.run)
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
    paths = {"pairs": pairs, **filters.paths()}
    return _publish(tables, publishing, setup, lists.flags(), model_dir, **paths)


@command("mcusia predict --model-dir model --pairs pairs.csv --output predicted", printing.run)
def predict(
    model_dir: ModelDir, tables: Tables, publishing: Publishing, setup: Setup, pairs: Pairs = None
) -> Result:
    """Publish predicted ratings from a saved model."""
    if pairs is None:
        raise InputError("predict needs --pairs")
    return _publish(tables, publishing, setup, {}, model_dir, makes_lists=False, pairs=pairs)


def _publish(
    tables: Tables,
    publishing: Publishing,
    setup: Setup,
    flags: dict[str, Any],
    model_dir: str | None,
    makes_lists: bool = True,
    **paths: Any,
) -> Result:
    spark, config, saved = setup.resolve(model_dir, flags | publishing.flags())
    from mcusia_spark.publishing.run import Job, run
    from mcusia_spark.publishing.store import Store

    sources, store = tables.sources(config, bool(saved), **paths), Store.at(publishing.output)
    return run(spark, Job(sources, config, store, publishing.run_id, saved, makes_lists))
