"""Commands that measure models."""

from pathlib import Path
from typing import Annotated

import tomli_w
from typer import Argument, Option

from mcusia_spark.cli import printing
from mcusia_spark.cli.app import Result, command, needs_extra
from mcusia_spark.cli.options import Model, Setup, Tables
from mcusia_spark.config import load_config
from mcusia_spark.engine.progress import Stopwatch
from mcusia_spark.errors import InputError

Split = Annotated[
    str | None, Option(metavar="KIND", help="random, k-fold, per-user, leave-last-out or time.")
]
_TUNED = "# Written by mcusia tune"


@command("mcusia evaluate --ratings ratings.csv --model mcusia-plus,als", printing.evaluation)
def evaluate(
    tables: Tables,
    setup: Setup,
    models: Annotated[
        list[str] | None,
        Option("--model", "--models", metavar="NAMES", help="Models to compare, or `all`."),
    ] = None,
    split: Split = None,
    test: Annotated[str | None, Option(metavar="PATH", help="Test ratings, for a split.")] = None,
    lists: Annotated[
        list[str] | None, Option(metavar="PATH", help="Another system's lists. Repeatable.")
    ] = None,
    k: Annotated[int | None, Option("--k", "--top-n", help="Cut lists here. Default: 10.")] = None,
    output: Annotated[str | None, Option(metavar="PATH", help="A folder for the result.")] = None,
) -> Result:
    """Compare models on held-out ratings, always beside `popular`."""
    spark, config, _ = setup.resolve(None, {"evaluation.split": split, "evaluation.k": k})
    from mcusia_spark.engine.failures import without_secrets
    from mcusia_spark.evaluation import compare
    from mcusia_spark.io.storage import Location

    sources = tables.sources(config)
    if output:
        Location.of(output).make_folder()
    result = compare.evaluate(
        sources.require_ratings(),
        sources.items,
        sources.users,
        config,
        models=[name.strip() for some in models or [] for name in some.split(",")],
        test=test,
        lists={without_secrets(path): path for path in lists or []},
        spark=spark,
    )
    if output:
        (Location.of(output) / compare.FILE).write_json(result)
    return result


@command(
    "mcusia reproduce mcusia --preset ml-100k --data data/ml-100k --output paper",
    printing.reproduction,
)
def reproduce(
    paper: Annotated[str, Argument(help="mcusia or smcug.")],
    tables: Tables,
    output: Annotated[str, Option(metavar="PATH", help="A folder for tables and plots.")],
    setup: Setup,
) -> Result:
    """Run a paper's experiments, and write their tables and plots."""
    import pandas as pd

    from mcusia_spark.evaluation import papers
    from mcusia_spark.io.storage import Location

    with needs_extra("report"):
        from mcusia_spark.report.charts import paper_charts
    if paper not in papers.PAPERS:
        raise InputError(f"{paper!r} is not one of {', '.join(papers.PAPERS)}")
    spark, config, _ = setup.resolve(None)
    folder, watch = Location.of(output), Stopwatch()
    folder.make_folder()
    with watch.stage("read"):
        data, report = tables.sources(config).dataset(spark, config)
    result = papers.reproduce(paper, data, config, watch) | {"inputs": report.inputs}
    for name, rows in result["tables"].items():
        (folder / f"{paper}-{name}.csv").write_text(pd.DataFrame(rows).to_csv(index=False))
    for name, svg in paper_charts(result).items():
        (folder / f"{paper}-{name}.svg").write_text(svg)
    (folder / f"{paper}-{papers.FILE}").write_json(result)
    return result | {"output": folder.uri}


@command("mcusia tune --ratings ratings.csv --seconds 600 --output tuned.toml", printing.tuning)
def tune(
    tables: Tables,
    output: Annotated[str, Option(metavar="PATH", help="The TOML file for the best settings.")],
    setup: Setup,
    model: Model = None,
    metric: Annotated[str, Option(metavar="NAME", help="ndcg, recall, rmse, ...")] = "ndcg",
    seconds: Annotated[float, Option(min=0, help="Start no trial after this long.")] = 300,
    trials: Annotated[int | None, Option(min=1, help="The most trials.")] = None,
    split: Split = None,
) -> Result:
    """Search for a model's best settings, and measure the gain on a split that it never saw."""
    from mcusia_spark.io.storage import Location

    with needs_extra("tune"):
        from mcusia_spark.evaluation import tuning
    file, watch = Location.of(output), Stopwatch()
    if file.exists() and not (
        Path(file.path).is_file() and Path(file.path).read_bytes().startswith(_TUNED.encode())
    ):
        raise InputError(f"{file} exists and was not written by tune. Choose another name")
    file.parent.make_folder()
    spark, config, _ = setup.resolve(None, {"model.name": model, "evaluation.split": split})
    with watch.stage("read"):
        data, _ = tables.sources(config).dataset(spark, config)
    result = tuning.tune(data, config, metric, seconds, trials, watch)
    best = load_config(config, {"model": {"name": config.model.name, **result["best"]}})
    file.write_text(f"{_TUNED}, for {metric}.\n\n{tomli_w.dumps(best.shareable(stated_only=True))}")
    return result | {"output": file.uri}
