from math import log2, sqrt

import numpy as np
import pandas as pd
import pytest
from pyspark.mllib.evaluation import RankingMetrics

from mcusia_spark import InputError, evaluate
from tests.helpers import ratings


def values(row):
    return {name: figure["value"] for name, figure in row["metrics"].items()}


@pytest.mark.core
def test_metrics_by_hand(spark):
    train = ratings("u,a,5; w,a,1; w,b,3; w,c,3")
    test = ratings("u,b,5; u,d,4; u,e,5; u,c,1; v,a,5")
    items = pd.DataFrame({"item_id": list("abcde"), "genres": ["x", "x|y", "x", "y", ""]})
    theirs = pd.DataFrame({"user_id": "u", "item_id": list("cbd"), "score": [9, 8, 7]})
    config = {"evaluation.k": 2, "input.liked": 4, "model.prior": 0}
    found = evaluate(train, items, config=config, test=test, lists={"theirs": theirs})["models"]
    # u has a hit in second place and three liked items; v has no list, which is a miss.
    of_u = {"ndcg": 1 / log2(3) / (1 + 1 / log2(3)), "precision": 1 / 2, "recall": 1 / 3}
    of_u |= {"map": 1 / 4, "mrr": 1 / 2, "hit_rate": 1}
    variety = {"novelty": log2(3 / 2), "diversity": 1 - 1 / sqrt(2)}
    row = found["theirs"]
    assert values(row) == pytest.approx({k: v / 2 for k, v in of_u.items()} | variety, abs=1e-5)
    assert (row["users_with_truth"], row["users_with_truth_and_list"], row["coverage"]) == (
        2,
        1,
        0.4,
    )
    assert row["segments"]["cold"]["hit_rate"]["value"] == 0
    assert row["segments"]["light"]["hit_rate"]["value"] == 1
    assert row["metrics"]["precision"]["interval"] == pytest.approx(
        [0, 0.25 + 1.96 * 0.25], abs=1e-4
    )
    # Item means are 3. For the two unrated items, u's mean of 5 stands in.
    errors = np.array([2, 1, 0, 2, 2])
    assert values(found["popular"])["mae"] == pytest.approx(errors.mean())
    assert values(found["popular"])["rmse"] == pytest.approx(sqrt((errors**2).mean()), abs=1e-5)


def test_they_agree_with_sparks(spark):
    rng = np.random.default_rng(0)
    pairs = [
        (rng.permutation(20)[:8].tolist(), rng.permutation(20)[: n + 1].tolist()) for n in range(12)
    ]
    lists = [
        (user, item, rank) for user, (own, _) in enumerate(pairs) for rank, item in enumerate(own)
    ]
    truth = [(user, item) for user, (_, own) in enumerate(pairs) for item in own]
    found = evaluate(
        ratings("0,99"),
        config={"evaluation.k": 5},
        test=pd.DataFrame(truth, columns=["user", "item"]),
        lists={"theirs": pd.DataFrame(lists, columns=["user", "item", "rank"])},
    )
    ours, sparks = (
        values(found["models"]["theirs"]),
        RankingMetrics(spark.sparkContext.parallelize(pairs, 1)),
    )
    expected = [
        sparks.ndcgAt(5),
        sparks.precisionAt(5),
        sparks.recallAt(5),
        sparks.meanAveragePrecisionAt(5),
    ]
    assert [ours[name] for name in ("ndcg", "precision", "recall", "map")] == pytest.approx(
        expected, abs=1e-5
    )


def test_outside_lists_need_their_test_file(spark):
    with pytest.raises(InputError, match="--test"):
        evaluate(ratings("u,a,1"), lists={"theirs": ratings("u,b")})
