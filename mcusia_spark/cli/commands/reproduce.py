"""`mcusia reproduce`."""

from typing import Annotated

from typer import Argument, Option

import mcusia_spark as mcusia
from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.options import Setup, Tables
from mcusia_spark.cli.terminal import records, say


def _show(result: Result) -> None:
    say(f"{result['paper']}: {result['protocol']}")
    for name, rows in result["tables"].items():
        if name != "grid":
            records(rows)
    say(f"Tables and plots are in {result['output']}")


@command("mcusia reproduce mcusia --preset ml-100k --data data/ml-100k --output paper", _show)
def reproduce(
    paper: Annotated[str, Argument(help="mcusia or smcug.")],
    tables: Tables,
    output: Annotated[str, Option(metavar="PATH", help="A folder for tables and plots.")],
    setup: Setup,
) -> Result:
    """Run a paper's experiments, and write their tables and plots."""
    config, spark = setup.start()
    return mcusia.reproduce(paper, **tables.paths(), config=config, output=output, spark=spark)
