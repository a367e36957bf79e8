"""What `evaluate` and `score` print."""

from mcusia_spark.cli.app import Result
from mcusia_spark.cli.summaries import noun
from mcusia_spark.cli.terminal import estimate, records, say

_METRICS = ("ndcg", "precision", "recall", "map", "mrr", "hit_rate", "mae", "rmse")
_HEADLINE = ("ndcg", "rmse")
_SEGMENTS = ("new", "repeated", "with_history", "cold", "light", "heavy")
_ABOUT_A_MODEL = {
    "coverage": "coverage",
    "users_with_truth": "users with truth",
    "users_with_truth_and_list": "and a list",
    "fit_seconds": "fit s",
    "scoring_seconds": "scoring s",
}


def show_comparison(result: Result) -> None:
    fold = result["folds"][0]
    say(
        f"{result['split']} split: {fold['train']:,} {noun(result['data'])} to train on, {fold['test']:,} to test",
        f"Liked from {fold['liked']:g}; lists cut at {result['k']}; ± is a 95% interval.",
    )
    for columns in (_accuracy, _by_segment, _variety):
        records([{"model": name} | columns(row) for name, row in result["models"].items()])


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
    return figures | {label: row.get(key) for key, label in _ABOUT_A_MODEL.items()}
