"""`mcusia forget`."""

from typing import Annotated

from typer import Option

import mcusia_spark as mcusia
from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.options import Setup
from mcusia_spark.cli.terminal import say
from mcusia_spark.errors import InputError


def _show(result: Result) -> None:
    for model in result["models"]:
        say(f"{model['model_dir']}: erased {model['users']:,} of {result['users']:,} users")
    for folder in result["outputs"]:
        rows = folder["rows"].values()
        runs = sum(map(bool, rows))
        say(f"{folder['output']}: rows erased: {sum(rows):,}; runs changed: {runs:,}")
        say(*folder["notes"])


@command("mcusia forget --user 42 --model-dir model --output out", _show)
def forget(
    setup: Setup,
    user: Annotated[list[str] | None, Option(metavar="ID", help="A user. Repeatable.")] = None,
    users: Annotated[
        str | None, Option("--users", "--for-users", metavar="PATH", help="A table of user ids.")
    ] = None,
    model_dir: Annotated[
        list[str] | None, Option(metavar="PATH", help="A saved model's folder. Repeatable.")
    ] = None,
    output: Annotated[
        list[str] | None, Option(metavar="PATH", help="A folder of published runs. Repeatable.")
    ] = None,
    force: Annotated[
        bool, Option("--force", help="Go ahead although a model seems to be being saved.")
    ] = False,
) -> Result:
    """Erase users from saved models, kept runs and published tables."""
    named = user or users
    if not named or (user and users):
        raise InputError("give either --user or --users")
    config, spark = setup.start()
    return mcusia.forget(
        named, config, model_dir=model_dir or (), output=output or (), force=force, spark=spark
    )
