"""`mcusia score`."""

import mcusia_spark as mcusia
from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.comparison import show_comparison
from mcusia_spark.cli.options import Cut, Ratings, RunId, RunsFolder, Setup


@command("mcusia score out --events events.csv", show_comparison)
def score(
    folder: RunsFolder, setup: Setup, events: Ratings = None, run_id: RunId = None, k: Cut = None
) -> Result:
    """Score a published run against the events that followed its data."""
    config, spark = setup.start({"evaluation.k": k})
    return mcusia.score(folder.path(), events, config, run_id=run_id, spark=spark)
