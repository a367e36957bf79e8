"""Gather what a folder holds, and fill the template."""

from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from mcusia_spark.engine.session import start_session
from mcusia_spark.errors import InputError
from mcusia_spark.evaluation import compare, papers
from mcusia_spark.io.storage import Location
from mcusia_spark.publishing.gates import Manifest
from mcusia_spark.publishing.store import OVERVIEW, RECOMMENDATIONS, Store
from mcusia_spark.report import charts
from mcusia_spark.report.change import change_between

_MANY_FALLBACKS, _MANY_MISSING, _LITTLE_KEPT = 0.2, 0.2, 0.3


def write_report(folder: str, output: str, run_id: str | None, master: str | None) -> str:
    if not output.lower().endswith((".html", ".htm")):
        raise InputError(f"--output must name an .html file, not {output}")
    store = Store.at(folder)
    run = store.manifest(run_id) if run_id else store.current()
    if run_id and not run:
        raise InputError(f"{store.home} has no finished run {run_id}")
    evaluation = _if_there(store.home / compare.FILE)
    found = (_if_there(store.home / f"{paper}-{papers.FILE}") for paper in papers.PAPERS)
    reproductions = list(filter(None, found))
    if not (run or evaluation or reproductions):
        raise InputError(f"{store.home} holds no published run, evaluation or reproduction")
    previous = store.manifest(run["previous"]) if run and run["previous"] else None
    change = None
    if run and previous and all(RECOMMENDATIONS in each["tables"] for each in (run, previous)):
        read = start_session(master).read
        lists = (read.parquet(store.table(each, RECOMMENDATIONS).uri) for each in (previous, run))
        change = change_between(*lists)
    page = (
        _environment()
        .get_template("page.html")
        .render(
            charts=charts,
            subject=run or evaluation or reproductions[0],
            run=run,
            overview=run and _if_there(store.home / run["folder"] / OVERVIEW),
            concerns=_concerns(run, evaluation, change) if run else [],
            previous=previous,
            change=change,
            evaluation=evaluation,
            reproductions=reproductions,
        )
    )
    (file := Location.of(output)).write_text(page)
    return file.uri


def _concerns(run: Manifest, evaluation: Any, change: dict[str, Any] | None) -> list[str]:
    """What a person should look at first."""
    found = [f"This run was refused: {objection}." for objection in run["gates"]]
    if not run["settings"]["gates"]["enabled"]:
        found.append("The gates were off for this run.")
    for name, account in run["inputs"].items():
        if account["set_aside"]:
            found.append(f"Rows of {name} set aside as unreadable: {account['set_aside']:,}.")
        if account.get("missing_share", 0) > _MANY_MISSING:
            found.append(
                f"{account['missing_share']:.0%} of the rated {name} are not in the {name} table."
            )
        if new := account.get("of_items_new_since_fit"):
            found.append(f"Ratings of items that are newer than the model, and unused: {new:,}.")
    if (lists := run.get("lists")) and lists["fallback_share"] > _MANY_FALLBACKS:
        found.append(
            f"{lists['fallback_share']:.0%} of the rows come from fallbacks, not the model."
        )
    if change and change["kept"] is not None and change["kept"] < _LITTLE_KEPT:
        found.append(f"Only {change['kept']:.0%} of a list's items were in it in the last run.")
    measured = {
        name: row["metrics"]["ndcg"]["value"]
        for name, row in (evaluation["models"] if evaluation else {}).items()
        if "ndcg" in row["metrics"]
    } | run.get("quality", {}).get("ndcg", {})
    if run["model"] in measured and measured[run["model"]] < measured["popular"]:
        found.append("On held-out ratings this model ranks worse than plain popularity.")
    return found


def _if_there(file: Location) -> Any:
    return file.read_json() if file.exists() else None


def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    for name, form in {
        "number": "{:,}",
        "percent": "{:.1%}",
        "short": "{:g}",
        "figure": "{:.3f}",
    }.items():
        environment.filters[name] = lambda value, form=form: (
            "–" if value is None else form.format(value)
        )
    return environment
