"""The figure that the quality gate judges."""

from typing import Any

from mcusia_spark.config import Config, load_config
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.evaluation.evaluator import first_evaluator
from mcusia_spark.recommend.fitted import Fitted


def held_out_quality(data: Dataset, config: Config, saved: Fitted | None) -> dict[str, Any]:
    ndcg = {}
    with first_evaluator(data, config) as judge:
        for name in dict.fromkeys([config.model.name, "popular"]):
            estimate = judge.one_metric(load_config(config, {"model.name": name}), "ndcg")
            ndcg[name] = estimate["value"] if estimate else 0.0
    return {"split": config.evaluation.split, "k": config.evaluation.k, "ndcg": ndcg}
