"""`mcusia similar-users`."""

from typing import Annotated

from typer import Option

from mcusia_spark.cli import neighbours
from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.options import ForUsers, OptionalModelDir, Setup, Tables, TopN
from mcusia_spark.errors import InputError


@command("mcusia similar-users --ratings ratings.csv --user 1", neighbours.show)
def similar_users(
    tables: Tables,
    setup: Setup,
    user: Annotated[list[str] | None, Option(metavar="ID", help="A user. Repeatable.")] = None,
    for_users: ForUsers = None,
    model_dir: OptionalModelDir = None,
    top_n: TopN = None,
    output: neighbours.Output = None,
) -> Result:
    """Each user's most similar users, by Pearson over co-rated items."""
    if user and for_users:
        raise InputError("give --user or --for-users, not both")
    model, fresh = setup.model(tables, model_dir, neighbours.settings(model_dir, top_n))
    similar = model.similar_users(top_n, for_users=user or for_users, **fresh)
    return neighbours.deliver("similar_users", similar, output, named=bool(user))
