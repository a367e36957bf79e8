import subprocess
import sys

import pandas as pd
import pytest
from pyspark.ml.recommendation import ALS

from mcusia_spark import InputError, fit, limits
from mcusia_spark.models.baselines import als
from tests.helpers import as_pandas, lists_of, ratings, spark_environment

TRIO = ratings("u,a,5; u,b,1; v,a,5; v,b,1; v,c,3; v,d,3; w,a,4; w,b,1; w,c,4; w,e,1; w,f,2.5")


def test_smcug_weighs_pearson_by_the_distance_between_groups(spark):
    users = pd.DataFrame({"user_id": list("uvwx"), "age": [20, 20, 40, 60]})
    model = fit(TRIO, users=users, config={"model.name": "smcug"})
    # Both correlate fully with u. v is in u's group and deviates by 0; w is half-way off, by 1.5.
    (row,) = model.predict(ratings("u,c")).collect()
    assert row.prediction == pytest.approx(3 + 0.5 * 1.5 / 1.5)
    first = model.recommend().where("user_id = 'u' and rank = 1").first()
    assert (first.item_id, first.score) == ("c", pytest.approx(3 / 5 + 0.5 * 4 / 5))


def test_a_small_pool_holds_the_nearest_groups(spark):
    users = pd.DataFrame({"user_id": list("uvw"), "age": [20, 21, 60]})
    model = fit(TRIO, users=users, config={"model": {"name": "smcug", "pool": 2}})
    found = model.recommend().where("user_id = 'u' and source = 'smcug'")
    assert lists_of(found) == {"u": ["c", "d"]}


def test_smcug_says_what_it_needs(spark):
    with pytest.raises(InputError, match="--users"):
        fit(TRIO, config={"model.name": "smcug"})


def test_exact_neighbours_refuse_past_their_limit(spark, monkeypatch):
    monkeypatch.setattr(limits, "EXACT_NEIGHBOUR_USERS", 2)
    with pytest.raises(InputError, match="at most 2 users"):
        fit(TRIO, config={"model.name": "cos"})


def test_popular_filters_first_and_breaks_ties_by_the_lower_id(spark):
    rows = [f"u,{item},1" for item in range(1, 9)] + [f"v,{item},1" for item in range(1, 13)]
    model = fit(ratings(";".join(rows)), config={"model.name": "popular"})
    assert lists_of(model.recommend(4)) == {"u": ["9", "10", "11", "12"]}
    assert lists_of(model.recommend(2, allow_rated=True)) == {"u": ["1", "2"], "v": ["1", "2"]}


def test_bias_recovers_an_additive_table(spark):
    rated = ratings("u,a,1; u,b,2; u,c,3; v,a,2; v,b,3; v,c,4; w,a,3; w,c,5")
    model = fit(rated, config={"model": {"name": "bias", "prior": 0}})
    assert model.predict(ratings("w,b")).first().prediction == pytest.approx(4, abs=0.01)


@pytest.mark.parametrize("confidence", [None, 2.0], ids=["explicit", "implicit"])
def test_als_goes_on_from_mllib_as_mllib_would(spark, demo, monkeypatch, confidence):
    monkeypatch.setattr(als, "_MOST_MLLIB_ITERATIONS", 1)
    settings = {"name": "als", "iterations": 3, "confidence": confidence}
    model = fit(demo.ratings, config={"model": settings})
    ours = as_pandas(model.recommend(allow_rated=True))

    # MLlib's random start depends on the numbers of users and items, so it is given ours.
    users = sorted(set(demo.ratings.user_id), key=str)
    items = [int(item) for item in model._fitted.context.catalogue.ids.to_pylist()]

    def numbered(table, value):
        rows = table[["user_id", "item_id", value]].itertuples(index=False)
        rows = [
            (users.index(user), items.index(item), float(number)) for user, item, number in rows
        ]
        return spark.createDataFrame(rows, ["user", "item", value])

    mllib = ALS(maxIter=3, seed=0, numUserBlocks=2, numItemBlocks=2)
    mllib.setParams(implicitPrefs=confidence is not None, alpha=confidence or 1.0)
    both = as_pandas(mllib.fit(numbered(demo.ratings, "rating")).transform(numbered(ours, "score")))
    assert len(both) == len(ours) > 1_000
    assert both.score.tolist() == pytest.approx(both.prediction.tolist(), abs=2e-3)


@pytest.mark.slow
def test_implicit_als_fits_in_the_default_stack(demo, tmp_path):
    demo.ratings[["user_id", "item_id"]].to_parquet(tmp_path / "events.parquet")
    call = ["fit", "--events", "events.parquet", "--model", "als", "--model-dir", "model"]
    # Code that the JVM has not optimised yet has the largest frames.
    environment = spark_environment() | {"SPARK_SUBMIT_OPTS": "-XX:TieredStopAtLevel=1"}
    command = [sys.executable, "-m", "mcusia_spark", *call]
    ended = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr


def test_als_predicts_each_pair_its_score(spark, demo):
    model = fit(demo.ratings, config={"model": {"name": "als", "iterations": 1}})
    listed = as_pandas(model.recommend(60))[["user_id", "item_id", "score"]]
    both = listed.merge(as_pandas(model.predict(listed)), on=["user_id", "item_id"])
    assert len(both) == len(listed)
    assert both.prediction.tolist() == pytest.approx(both.score.clip(1, 5).tolist(), abs=1e-4)
