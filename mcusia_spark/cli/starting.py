"""Commands for a first look: the demo, public data, and checking one's own."""

import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from mcusia_spark.cli import printing
from mcusia_spark.cli.app import Result, command
from mcusia_spark.cli.options import Filters, Model, Pairs, Setup, Tables
from mcusia_spark.errors import InputError
from mcusia_spark.io import fetch as publisher


@command("mcusia demo", printing.demo)
def demo(
    setup: Setup,
    model: Model = None,
    output: Annotated[
        Path | None, Option(metavar="PATH", help="Keep the generated files and the run here.")
    ] = None,
) -> Result:
    """Generate a small film catalogue, run the whole job, and print some lists."""
    spark, config, _ = setup.resolve(None, {"model.name": model})
    from mcusia_spark.data.demo import demo_tables
    from mcusia_spark.publishing.inputs import Sources
    from mcusia_spark.publishing.run import Job, run
    from mcusia_spark.publishing.store import OVERVIEW, Store

    with tempfile.TemporaryDirectory() as scratch:
        store, paths = Store.at(output or scratch), {}
        for name, table in demo_tables()._asdict().items():
            file, text = store.home / f"{name}.csv", table.to_csv(index=False)
            if file.exists() and Path(file.path).read_bytes() != text.encode():
                raise InputError(f"{file} exists. Choose another folder")
            file.write_text(text)
            paths[name] = file.uri
        manifest = run(spark, Job(Sources(**paths), config, store))
        samples = (store.home / manifest["folder"] / OVERVIEW).read_json()["samples"]
    return (manifest if output else {"data": manifest["data"]}) | {"samples": samples[:3]}


@command("mcusia fetch ml-100k --output data", printing.fetch)
def fetch(
    name: Annotated[str, Argument(help=f"One of: {', '.join(publisher.ARCHIVES)}.")],
    output: Annotated[Path, Option(metavar="PATH", help="Where its folder goes.")] = Path("data"),
    mirror: Annotated[str, Option(metavar="URL", help="Where from.")] = publisher.PUBLISHER,
) -> Result:
    """Download a public data set from its publisher, and show its licence."""
    return publisher.fetch(name, output, mirror)


@command("mcusia check --ratings ratings.csv --items items.csv", printing.check)
def check(
    tables: Tables, filters: Filters, setup: Setup, pairs: Pairs = None, model: Model = None
) -> Result:
    """Show what is understood of the inputs, and what would stop a run. Fits nothing."""
    spark, config, _ = setup.resolve(None, {"model.name": model})
    from mcusia_spark.publishing.fitting import check_inputs

    return check_inputs(spark, tables.sources(config, pairs=pairs, **filters.paths()), config)
