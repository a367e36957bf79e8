"""`mcusia report`."""

from typing import Annotated

from typer import Argument, Option

import mcusia_spark as mcusia
from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.options import Master, RunId
from mcusia_spark.cli.terminal import say


def _show(result: Result) -> None:
    say(f"Wrote {result['report']}")


@command("mcusia report out --output report.html", _show)
def report(
    folder: Annotated[
        str, Argument(metavar="DIR", help="The output of run, evaluate or reproduce.")
    ],
    output: Annotated[str, Option(metavar="PATH", help="The HTML file to write.")] = "report.html",
    run_id: RunId = None,
    master: Master = None,
) -> Result:
    """Write one page that says whether the lists are any good. It opens offline."""
    return mcusia.write_report(folder, output, run_id=run_id, spark=master)
