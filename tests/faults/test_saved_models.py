"""A saved model is judged as it will be served, and only on the scale that it knows."""

import numpy as np
import pytest

from mcusia_spark import InputError, fit
from mcusia_spark.data.demo import demo_tables


@pytest.mark.parametrize(("fitted", "fresh"), [(1, 2), (2, 1), (1, 20)])
def test_fresh_ratings_on_another_scale_are_refused(spark, demo, fitted, fresh):
    stars = demo.ratings
    model = fit(stars.assign(rating=stars.rating * fitted), config={"model.name": "popular"})
    with pytest.raises(InputError, match=f"fitted on {fitted} to {5 * fitted}"):
        model.recommend(ratings=stars.assign(rating=stars.rating * fresh))


def test_a_first_top_rating_is_no_new_scale(spark, demo):
    model = fit(demo.ratings.query("rating < 5"), config={"model.name": "popular"})
    assert model.recommend(1, ratings=demo.ratings).count() == demo.ratings.user_id.nunique()


def test_the_quality_gate_judges_the_model_that_is_served(mcusia, tmp_path):
    good = demo_tables(users=400).ratings.drop(columns="timestamp")
    shuffled = np.random.default_rng(0).permutation(good.item_id.max() + 1)[good.item_id]
    good.to_parquet(tmp_path / "good.parquet")
    good.assign(item_id=shuffled).to_parquet(tmp_path / "useless.parquet")
    nightly = ["--ratings", tmp_path / "good.parquet", "--set", "gates.min_ndcg=0.1"]
    for name, status in {"useless": 3, "good": 0}.items():
        model = ["--model-dir", tmp_path / name]
        mcusia("fit", "--ratings", tmp_path / f"{name}.parquet", *model)
        mcusia("recommend", *model, *nightly, "--output", tmp_path / "out", status=status)


@pytest.mark.parametrize("name", ["popular", "smcug"])
def test_the_quality_gate_has_a_saved_models_times_and_users(mcusia, demo_files, tmp_path, name):
    settings = ["--set", "gates.min_ndcg=0.001", "--set", "evaluation.split=time"]
    whole = mcusia("run", *demo_files, *settings, "--model", name, "--output", tmp_path / "a").out
    mcusia("fit", *demo_files, "--model", name, "--model-dir", tmp_path / "model")
    saved = ["--model-dir", tmp_path / "model", "--output", tmp_path / "b"]
    assert mcusia("recommend", *saved, *settings).out["quality"]["ndcg"] == whole["quality"]["ndcg"]
