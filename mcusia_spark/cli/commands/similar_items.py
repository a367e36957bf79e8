"""`mcusia similar-items`."""

from typing import Annotated

from typer import Option

from mcusia_spark.cli import neighbours
from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.options import (
    ExcludeItems,
    Force,
    OnlyItems,
    OptionalModelDir,
    Setup,
    Tables,
    TopN,
)
from mcusia_spark.errors import InputError


@command("mcusia similar-items --model-dir model --item 50", neighbours.show)
def similar_items(
    tables: Tables,
    setup: Setup,
    item: Annotated[list[str] | None, Option(metavar="ID", help="An item. Repeatable.")] = None,
    for_items: Annotated[
        str | None, Option(metavar="PATH", help="Answer only for these items.")
    ] = None,
    model_dir: OptionalModelDir = None,
    top_n: TopN = None,
    only_items: OnlyItems = None,
    exclude_items: ExcludeItems = None,
    output: neighbours.Output = None,
    force: Force = False,
) -> Result:
    """Each item's most similar items, by who liked them and by their attributes."""
    if item and for_items:
        raise InputError("give --item or --for-items, not both")
    model, fresh = setup.model(tables, model_dir, neighbours.settings(model_dir, top_n))
    similar = model.similar_items(
        top_n,
        for_items=item or for_items,
        only_items=only_items,
        exclude_items=exclude_items,
        titles=True,
        force=force,
        **fresh,
    )
    return neighbours.deliver("similar_items", similar, output, named=bool(item))
