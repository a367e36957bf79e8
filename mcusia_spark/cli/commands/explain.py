"""`mcusia explain`."""

from typing import Annotated

from typer import Option

from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.options import Model, OptionalModelDir, Setup, Tables
from mcusia_spark.cli.terminal import records, say


def _show(result: Result) -> None:
    say(
        f"{result['title']} scores {result['score']:.4g} "
        f"for user {result['user_id']} ({result['source']})."
    )
    say(f"Why: {result['reason']}")
    records(result["rated_items"])
    records(result["attributes"])


@command("mcusia explain --model-dir model --user 1 --item 50", _show)
def explain(
    user: Annotated[str, Option(metavar="ID", help="The user.")],
    item: Annotated[str, Option(metavar="ID", help="The item.")],
    tables: Tables,
    setup: Setup,
    model_dir: OptionalModelDir = None,
    model: Model = None,
) -> Result:
    """Show the rated items and the attributes that contribute most to an item's score."""
    recommender, fresh = setup.model(tables, model_dir, {"model.name": model})
    rows = recommender.explain(user, item, **fresh).collect()
    return {
        "user_id": user,
        "item_id": item,
        **{key: rows[0][key] for key in ("title", "score", "source", "reason", "user_ratings")},
        "rated_items": [
            {
                "item_id": row.id,
                "title": row.name,
                "rating": row.rating,
                "contribution": row.contribution,
            }
            for row in rows
            if row.kind == "item"
        ],
        "attributes": [
            {"attribute": row.name, "contribution": row.contribution}
            for row in rows
            if row.kind == "attribute"
        ],
    }
