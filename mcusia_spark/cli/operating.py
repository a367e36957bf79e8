"""Commands for a folder of published runs."""

from typing import Annotated

from typer import Argument, Option

from mcusia_spark.cli import printing
from mcusia_spark.cli.app import Result, command, needs_extra
from mcusia_spark.errors import InputError

Folder = Annotated[str | None, Argument(metavar="DIR", help="The folder of published runs.")]
SameFolder = Annotated[str | None, Option(metavar="PATH", help="The same as DIR.")]
Master = Annotated[str | None, Option(metavar="URL", help="Spark's master, if one is needed.")]


@command("mcusia runs out", printing.runs)
def runs(folder: Folder = None, output: SameFolder = None) -> Result:
    """List the runs in a folder."""
    from mcusia_spark.publishing.store import Store

    store = Store.at(_either(folder, output))
    if not (history := store.history()):
        raise InputError(f"{store.home} has no runs")
    current = store.current()
    return {"current": current and current["run_id"], "runs": history}


@command("mcusia rollback out", printing.rollback)
def rollback(
    folder: Folder = None,
    output: SameFolder = None,
    to: Annotated[
        str | None, Option("--to", "--run-id", metavar="ID", help="Default: the one before.")
    ] = None,
    master: Master = None,
) -> Result:
    """Make an earlier published run the current one."""
    from mcusia_spark.engine.session import start_session
    from mcusia_spark.publishing import catalog
    from mcusia_spark.publishing.store import Store

    store = Store.at(_either(folder, output))
    table = store.require_current()["settings"]["output"]["table"]
    manifest = store.rollback(to)
    if table:
        catalog.follow(start_session(master), table, store, manifest)
    return manifest


@command("mcusia report out --output report.html", printing.report)
def report(
    folder: Annotated[
        str, Argument(metavar="DIR", help="The output of run, evaluate or reproduce.")
    ],
    output: Annotated[str, Option(metavar="PATH", help="The HTML file to write.")] = "report.html",
    run_id: Annotated[str | None, Option(metavar="ID", help="Default: the current run.")] = None,
    master: Master = None,
) -> Result:
    """Write one page that says whether the lists are any good. It opens offline."""
    with needs_extra("report"):
        from mcusia_spark.report.page import write_report
    return {"report": write_report(folder, output, run_id, master)}


def _either(folder: str | None, output: str | None) -> str:
    if named := folder or output:
        return named
    raise InputError("name the folder of published runs")
