"""What `evaluate` and `score` print."""

from collections.abc import Iterator

from mcusia_spark.cli.app import Result
from mcusia_spark.cli.terminal import estimate, records, say, table
from mcusia_spark.report.wording import duration, noun, verdict

_METRICS = ("ndcg", "precision", "recall", "map", "mrr", "hit_rate", "mae", "rmse")
_HEADLINE = ("ndcg", "rmse")
_SEGMENTS = ("new", "repeated", "cold", "light", "heavy")
_ABOUT_A_MODEL = {
    "users_with_truth": "users with truth",
    "users_with_truth_and_list": "and a list",
    "fit_seconds": "fit s",
    "scoring_seconds": "scoring s",
}


def show_comparison(result: Result) -> None:
    say(*_protocol(result))
    models = result["models"]
    for columns in (_accuracy, _by_segment, _variety):
        records([{"model": name} | columns(row) for name, row in models.items()])
    if best := result["best_baseline"]:
        for name, row in models.items():
            if name not in result["baselines"] and (lead := row["difference"].get("ndcg")):
                gain = estimate(lead, with_interval=True, sign="+")
                say(f"{name} against {best}, the best baseline: nDCG {gain}, {verdict(lead)}.")
    if ages := result["item_ages"]:
        _show_ages(ages)


def _protocol(result: Result) -> Iterator[str]:
    folds = result["folds"]
    rounds = f", {len(folds)} rounds" if len(folds) > 1 else ""
    horizon = result.get("horizon_seconds")
    judged = f", each judged on the next {duration(horizon)}" if horizon else ""
    yield f"Split: {result['split']}{rounds}{judged}."
    rows = "ratings" if noun(result["data"]) == "ratings" else "user-item pairs"
    for fold in folds:
        cutoff = f"cut at {fold['cutoff'][:19]}: " if fold["cutoff"] else ""
        yield f"  {cutoff}{fold['train']:,} {rows} to train on, {fold['test']:,} to test"
    if rows == "ratings":
        yield f"Ratings from {folds[0]['liked']:g} count as liked."
    whom = " Figures are for users with a history." if result["users"] == "with_history" else ""
    yield f"Lists are cut at {result['k']}; ± is a 95% interval.{whom}"


def _show_ages(ages: Result) -> None:
    say("", "Items by the time since their first event:")
    shares = {"consumed": ages["consumed"], **ages["listed"]}
    rows = ([name, *(f"{share:.0%}" for share in some)] for name, some in shares.items())
    table(["", *ages["bins"]], rows)


def _accuracy(row: Result) -> Result:
    return {
        metric: estimate(row["metrics"].get(metric), metric in _HEADLINE) for metric in _METRICS
    }


def _by_segment(row: Result) -> Result:
    return {
        f"{metric} {segment}": estimate(row["segments"].get(segment, {}).get(metric))
        for metric in _HEADLINE
        for segment in _SEGMENTS
    }


def _variety(row: Result) -> Result:
    figures = {metric: estimate(row["metrics"].get(metric)) for metric in ("novelty", "diversity")}
    figures["coverage"] = f"{row['coverage']:.1%}"
    return figures | {label: row.get(key) for key, label in _ABOUT_A_MODEL.items()}
