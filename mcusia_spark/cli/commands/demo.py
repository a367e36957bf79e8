"""`mcusia demo`."""

from pathlib import Path
from typing import Annotated

from typer import Option

import mcusia_spark as mcusia
from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.options import (
    Model,
    Setup,
)
from mcusia_spark.cli.summaries import sizes
from mcusia_spark.cli.terminal import say, table

_SHOWN_LIKES = 3
_SHOWN_ITEMS = 5


def _show(result: Result) -> None:
    say(sizes(result["data"]))
    for user in result["samples"]:
        liked = ", ".join(entry["title"] for entry in user["history"][:_SHOWN_LIKES])
        say("", f"User {user['user_id']} " + (f"liked {liked}." if liked else "has no ratings."))
        ranked = enumerate(user["list"][:_SHOWN_ITEMS], 1)
        rows = ((rank, entry["title"], entry["reason"]) for rank, entry in ranked)
        table(["", "recommended", "why"], rows)


@command("mcusia demo", _show)
def demo(
    setup: Setup,
    model: Model = None,
    output: Annotated[
        Path | None, Option(metavar="PATH", help="Keep the generated files and the run here.")
    ] = None,
) -> Result:
    """Generate a small film catalogue, run the whole job, and print some lists."""
    config, spark = setup.start({"model.name": model})
    return mcusia.demo(output, config, spark=spark)
