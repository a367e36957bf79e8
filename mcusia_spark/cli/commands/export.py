"""`mcusia export`."""

from typing import Annotated

from typer import Option

from mcusia_spark import limits
from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.options import OptionalModelDir, Repeats, Setup, Tables
from mcusia_spark.cli.terminal import say


def _show(result: Result) -> None:
    for kind in ("user", "item"):
        say(f"Wrote {result[f'{kind}s']:,} {kind} vectors to {result[f'{kind}_vectors']}")
    say(f"They have {result['dimensions']} dimensions. Search them by inner product.")


@command("mcusia export --model-dir model --output vectors", _show)
def export(
    output: Annotated[str, Option(metavar="PATH", help="A new folder for the two tables.")],
    tables: Tables,
    setup: Setup,
    repeats: Repeats,
    model_dir: OptionalModelDir = None,
    dimensions: Annotated[
        int | None,
        Option(
            metavar="N",
            min=1,
            max=limits.VECTOR_DIMENSIONS,
            help="The length of a vector. Default: 128.",
        ),
    ] = None,
) -> Result:
    """Write user and item vectors as Parquet, for a vector index."""
    model, fresh = setup.model(tables, model_dir, repeats.flags())
    return model.export(output, dimensions, **fresh)
