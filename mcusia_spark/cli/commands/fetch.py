"""`mcusia fetch`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

import mcusia_spark as mcusia
from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.terminal import say
from mcusia_spark.io.fetch import ARCHIVES, PUBLISHER


def _show(result: Result) -> None:
    say(f"{result['folder']} holds {result['url']}", "", "Its licence:", "")
    say(*result["licence"].splitlines(), "")
    say(f"Next: mcusia run --preset {result['preset']} --data {result['folder']} --output out")


@command("mcusia fetch ml-100k --output data", _show)
def fetch(
    name: Annotated[str, Argument(help=f"One of: {', '.join(ARCHIVES)}.")],
    output: Annotated[Path, Option(metavar="PATH", help="Where its folder goes.")] = Path("data"),
    mirror: Annotated[str, Option(metavar="URL", help="Where from.")] = PUBLISHER,
) -> Result:
    """Download a public data set from its publisher, and show its licence."""
    return mcusia.fetch(name, output, mirror=mirror)
