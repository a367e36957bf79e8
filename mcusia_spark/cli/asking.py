"""Commands that ask about particular users and items."""

from typing import TYPE_CHECKING, Annotated

from typer import Option

from mcusia_spark.cli import printing
from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.options import (
    ExcludeItems,
    ForUsers,
    Model,
    OnlyItems,
    OptionalModelDir,
    Setup,
    Tables,
    TopN,
)
from mcusia_spark.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

    from mcusia_spark.engine.partitioned import Partitioned

Output = Annotated[
    str | None, Option(metavar="PATH", help="A new folder for all rows, as Parquet.")
]
_SHOWN_ROWS = 50


@command("mcusia explain --model-dir model --user 1 --item 50", printing.explanation)
def explain(
    user: Annotated[str, Option(metavar="ID", help="The user.")],
    item: Annotated[str, Option(metavar="ID", help="The item.")],
    tables: Tables,
    setup: Setup,
    model_dir: OptionalModelDir = None,
    model: Model = None,
) -> Result:
    """Show the rated items and the attributes that contribute most to an item's score."""
    spark, config, saved = setup.resolve(model_dir, {"model.name": model})
    from mcusia_spark.recommend.fitted import Fitted

    data, _ = tables.sources(config, bool(saved)).dataset(spark, config, saved)
    return (saved or Fitted.fit(data, config)).explain(data, user, item)


@command("mcusia similar-users --ratings ratings.csv --user 1", printing.rows)
def similar_users(
    tables: Tables,
    setup: Setup,
    user: Annotated[list[str] | None, Option(metavar="ID", help="A user. Repeatable.")] = None,
    for_users: ForUsers = None,
    model_dir: OptionalModelDir = None,
    top_n: TopN = None,
    output: Output = None,
) -> Result:
    """Each user's most similar users, by Pearson over co-rated items."""
    spark, config, saved = setup.resolve(model_dir, {"lists.top_n": top_n})
    import pandas as pd
    from pyspark.sql.pandas.types import to_arrow_schema

    from mcusia_spark.columns import USER
    from mcusia_spark.engine.partitioned import Partitioned
    from mcusia_spark.recommend.similar import users_like

    if user and for_users:
        raise InputError("give --user or --for-users, not both")
    _require_new(output)
    data, _ = tables.sources(config, bool(saved)).dataset(spark, config, saved)
    frame = users_like(data, pd.DataFrame({USER: user}) if user else for_users, config)
    rows = Partitioned.of_rows(frame)
    return _deliver("similar_users", rows, to_arrow_schema(frame.schema), output, bool(user))


@command("mcusia similar-items --model-dir model --item 50", printing.rows)
def similar_items(
    tables: Tables,
    setup: Setup,
    item: Annotated[list[str] | None, Option(metavar="ID", help="An item. Repeatable.")] = None,
    model_dir: OptionalModelDir = None,
    top_n: TopN = None,
    only_items: OnlyItems = None,
    exclude_items: ExcludeItems = None,
    output: Output = None,
) -> Result:
    """Each item's most similar items, by who liked them and by their attributes."""
    spark, config, saved = setup.resolve(model_dir, {"lists.top_n": top_n})
    import numpy as np
    import pyarrow as pa

    from mcusia_spark.columns import SIMILAR_ITEM, TITLE
    from mcusia_spark.engine.partitioned import Partitioned
    from mcusia_spark.recommend.filters import read_filters
    from mcusia_spark.recommend.similar import items_like

    _require_new(output)
    data, _ = tables.sources(config, bool(saved)).dataset(spark, config, saved)
    catalogue = data.catalogue
    items = catalogue.find(pa.array(item)) if item else np.arange(len(catalogue))
    if item and items.min() < 0:
        raise InputError(f"item {item[items.argmin()]!r} is not in the catalogue")
    allowed = read_filters(data, catalogue, config.input, None, only_items, exclude_items).allowed
    table = items_like(data, np.unique(items), allowed, config)
    table = table.append_column(TITLE, catalogue.titles.take(catalogue.find(table[SIMILAR_ITEM])))
    return _deliver(
        "similar_items", Partitioned.of(spark, [table], 1), table.schema, output, bool(item)
    )


def _require_new(output: str | None) -> None:
    from mcusia_spark.io.storage import Location

    if output and Location.of(output).names():
        raise InputError(f"{output} is not empty. Choose a new folder")


def _deliver(
    name: str, rows: "Partitioned[pa.Table]", schema: "pa.Schema", output: str | None, named: bool
) -> Result:
    """Write all rows, or else return some: all of them where the caller named a few ids."""
    import pyarrow as pa

    from mcusia_spark.columns import RANK
    from mcusia_spark.io.storage import Location
    from mcusia_spark.publishing.writing import write_tables

    if output:
        folder = Location.of(output)
        parcels = rows.map(lambda table: ({name: table}, len(table)))
        _, count = write_tables(parcels, 0, folder, {name: schema})
        return {name: (folder / name).uri, "count": count}

    def first(tables: list[pa.Table]) -> pa.Table:
        table = pa.concat_tables([schema.empty_table(), *(table.cast(schema) for table in tables)])
        order = table.sort_by([(schema.names[0], "ascending"), (RANK, "ascending")])
        return order.take(pa.array(range(len(order))[: None if named else _SHOWN_ROWS], pa.int64()))

    shown = first(rows.map(lambda table: first([table])).collect())
    return {"rows": shown.to_pylist(), "complete": named or len(shown) < _SHOWN_ROWS}
