"""An evaluation's figures as tables of text, without empty columns."""

from mcusia_spark.artifacts.records import Json

Table = dict[str, list[str]]
"""Each column's cells, under its heading."""

_METRICS = {
    "ndcg": "nDCG",
    "precision": "precision",
    "recall": "recall",
    "map": "MAP",
    "mrr": "MRR",
    "hit_rate": "hit rate",
    "mae": "MAE",
    "rmse": "RMSE",
    "novelty": "novelty",
    "diversity": "diversity",
}
_SEGMENTS = {
    "new": "new items",
    "repeated": "repeated items",
    "cold": "cold users",
    "light": "light users",
    "heavy": "heavy users",
}
_TIMES = {"fit_seconds": "fit, s", "scoring_seconds": "scoring, s"}


def quality_tables(evaluation: Json) -> dict[str, Table]:
    names = {"model": list(evaluation["models"])}
    rows = evaluation["models"].values()
    metrics = {
        label: [_figure(row["metrics"].get(metric)) for row in rows]
        for metric, label in _METRICS.items()
    }
    coverage = {"coverage": [f"{row['coverage']:.1%}" for row in rows]}
    segments = {
        label: [_figure(row["segments"].get(segment, {}).get("ndcg")) for row in rows]
        for segment, label in _SEGMENTS.items()
    }
    times = {
        label: [f"{row[key]:g}" if key in row else "" for row in rows]
        for key, label in _TIMES.items()
    }
    return {
        "overall": _filled(names | metrics | coverage),
        "segments": _filled(names | segments | times),
        "ages": _ages(evaluation["item_ages"]) if evaluation.get("item_ages") else {},
    }


def _ages(ages: Json) -> Table:
    shares = {"consumed": ages["consumed"], **ages["listed"]}
    by_age = zip(ages["bins"], zip(*shares.values(), strict=True), strict=True)
    columns = {
        age: [f"{share:.0%}" if round(share, 2) else "" for share in column]
        for age, column in by_age
    }
    return _filled({"items": list(shares)} | columns)


def _figure(estimate: Json | None) -> str:
    return f"{estimate['value']:.3f}" if estimate else ""


def _filled(table: Table) -> Table:
    return {heading: cells for heading, cells in table.items() if any(cells)}
