"""Results for a person at a terminal. Users' text is never read as markup or control codes."""

import re
from collections.abc import Iterable, Sequence
from typing import Any

from rich import box
from rich.console import Console
from rich.table import Table
from rich.text import Text

from mcusia_spark.cli.app import Result

_FATES = ("rows", "used", "merged", "blank", "without_rating", "set_aside")
_METRICS = ("ndcg", "precision", "recall", "map", "mrr", "hit_rate", "mae", "rmse")
_HEADLINE = ("ndcg", "rmse")
_ABOUT_A_MODEL = {
    "coverage": "coverage",
    "users_with_truth": "users with truth",
    "users_with_truth_and_list": "and a list",
    "fit_seconds": "fit s",
    "scoring_seconds": "scoring s",
}
_UNBOUNDED = 200


def say(*lines: str) -> None:
    for line in lines:
        Console().print(_text(line), soft_wrap=True)


def table(headers: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    grid = Table(
        *(header.replace("_", " ") for header in headers), box=box.SIMPLE_HEAD, padding=(0, 1, 0, 0)
    )
    for row in rows:
        grid.add_row(*map(_text, row))
    Console(width=None if Console().is_terminal else _UNBOUNDED).print(grid)


def run(result: Result) -> None:
    _inputs(result)
    if lists := result.get("lists"):
        say(
            f"{lists['users_served']:,} users have lists. "
            f"Short lists: {lists['users_with_short_lists']:,}. "
            f"Users with nothing left to list: {lists['users_without_lists']:,}. "
            f"{lists['fallback_share']:.1%} of the rows come from fallbacks."
        )
    say(f"Published run {result['run_id']} ({result['model']}):")
    say(*(f"  {result[name]}" for name in result["tables"]))


def fit(result: Result) -> None:
    _inputs(result)
    say(f"Saved {result['model']} in {result['model_dir']}")


def check(result: Result) -> None:
    for name, account in result["inputs"].items():
        say(f"{name}: {account['source']} ({account['format']})")
        say(
            "  columns: "
            + ", ".join(f"{role} = {name}" for role, name in account["columns"].items())
        )
        for key in ("attributes", "numeric", "categorical", "left_out", "ignored"):
            if account.get(key):
                say(f"  {key.replace('_', ' ')}: {', '.join(account[key])}")
        if "missing" in account:
            say(
                f"  unmatched: {account['unmatched']:,} ids ({account['unmatched_share']:.1%}) "
                f"have no ratings; {account['missing']:,} ({account['missing_share']:.1%}) of the "
                "ratings' ids are not in this file"
            )
    _inputs(result)
    data = result["data"]
    say(
        f"{data['sparsity']:.2%} sparse; "
        f"{data['cold_users']:,} cold users, {data['cold_items']:,} cold items."
    )
    if not result["problems"]:
        say("Nothing here would stop a run.")


def demo(result: Result) -> None:
    say(_sizes(result["data"]))
    for user in result["samples"]:
        liked = ", ".join(entry["title"] for entry in user["history"][:3])
        say("", f"User {user['user_id']} " + (f"liked {liked}." if liked else "has no ratings."))
        entries = enumerate(user["list"][:5], 1)
        table(["", "recommended", "why"], ((rank, e["title"], e["reason"]) for rank, e in entries))


def fetch(result: Result) -> None:
    say(f"{result['folder']} holds {result['url']}", "", "Its licence:", "")
    say(*result["licence"].splitlines(), "")
    say(f"Next: mcusia run --preset {result['preset']} --data {result['folder']} --output out")


def explanation(result: Result) -> None:
    say(
        f"{result['title']} scores {result['score']:.4g} "
        f"for user {result['user_id']} ({result['source']})."
    )
    say(f"Why: {result['reason']}")
    for parts in (result["rated_items"], result["attributes"]):
        _records(parts)


def rows(result: Result) -> None:
    if "rows" not in result:
        say(f"Wrote {result['count']:,} rows to {next(iter(result.values()))}")
        return
    _records(result["rows"])
    if not result["rows"]:
        say("Nothing similar was found.")
    if not result["complete"]:
        say("These are the first rows. --output writes them all.")


def evaluation(result: Result) -> None:
    fold, models = result["folds"][0], result["models"].items()
    say(
        f"{result['split']} split: {fold['train']:,} ratings to train on, {fold['test']:,} to test",
        f"Liked from {fold['liked']:g}; lists cut at {result['k']}; ± is a 95% interval.",
    )

    def overall(row: Result) -> Result:
        return {m: _estimate(row["metrics"].get(m), m in _HEADLINE) for m in _METRICS}

    def variety(row: Result) -> Result:
        figures = {m: _estimate(row["metrics"].get(m), False) for m in ("novelty", "diversity")}
        return figures | {label: row.get(key) for key, label in _ABOUT_A_MODEL.items()}

    def by_segment(row: Result) -> Result:
        return {
            f"{metric} {users}": _estimate(row["segments"].get(users, {}).get(metric), False)
            for metric in _HEADLINE
            for users in ("cold", "light", "heavy")
        }

    for columns in (overall, variety, by_segment):
        _records([{"model": name} | columns(row) for name, row in models])


def reproduction(result: Result) -> None:
    say(f"{result['paper']}: {result['protocol']}")
    for name, records in result["tables"].items():
        if name != "grid":
            _records(records)
    say(f"Tables and plots are in {result['output']}")


def tuning(result: Result) -> None:
    test = result["test"]
    say(
        f"{len(result['trials']) - 1} trials. Best: {result['best'] or 'the settings as they were'}"
    )
    table(
        [result["metric"], "validation", "unseen test"],
        ([key, value, _estimate(test[key], True)] for key, value in result["validation"].items()),
    )
    say(f"Gain on the unseen split: {result['gain'] or 0:+.1%}. Settings: {result['output']}")


def runs(result: Result) -> None:
    def row(run: Result) -> Result:
        return {key: run.get(key) for key in ("run_id", "status", "model")} | {
            "finished": run["finished"][:19],
            "ratings": run.get("data", {}).get("ratings"),
            "users served": run.get("lists", {}).get("users_served"),
        }

    _records(list(map(row, result["runs"])))


def rollback(result: Result) -> None:
    say(f"Run {result['run_id']} is current.")


def report(result: Result) -> None:
    say(f"Wrote {result['report']}")


def _inputs(result: Result) -> None:
    accounts = result["inputs"].items()
    table(
        ["input", *_FATES], ([name, *(f"{a[fate]:,}" for fate in _FATES)] for name, a in accounts)
    )
    say(_sizes(result["data"]))


def _sizes(data: Result) -> str:
    low, high = data["scale"]
    scale = (
        f"from {low:g} to {high:g}" if data["feedback"] == "ratings" else f"({data['feedback']})"
    )
    return f"{data['ratings']:,} ratings {scale}, {data['users']:,} users, {data['items']:,} items."


def _records(records: list[Result]) -> None:
    if records:
        table(list(records[0]), (list(record.values()) for record in records))


def _estimate(estimate: Result | None, with_interval: bool) -> str:
    if not estimate:
        return ""
    low, high = estimate["interval"] or (0, 0)
    return f"{estimate['value']:.3f}" + (
        f" ±{(high - low) / 2:.3f}" if with_interval and high else ""
    )


def _text(value: Any) -> Text:
    shown = "" if value is None else f"{value:.4g}" if isinstance(value, float) else str(value)
    return Text(re.sub(r"[\x00-\x08\x0a-\x1f\x7f-\x9f]", " ", shown))
