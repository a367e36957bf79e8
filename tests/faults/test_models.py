"""Wrong answers and crashes of the models, seen through the public API alone."""

import numpy as np
import pandas as pd
import pytest

from mcusia_spark import fit
from mcusia_spark.data.demo import demo_tables
from tests.helpers import as_pandas, lists_of, ratings, real_data

COLUMNS = ["user_id", "item_id", "rating", "time"]


def errors(model, train, test, by):
    """The RMSE of the model, and that of each user's or each item's mean."""
    test = test[test[by].isin(train[by])].merge(as_pandas(model.predict(test)))
    means = test[by].map(train.groupby(by).rating.mean())
    return [np.sqrt(np.mean((guess - test.rating) ** 2)) for guess in (test.prediction, means)]


def test_pairs_without_ratings_are_predicted_no_worse_than_by_a_mean(spark):
    folder = real_data("ml-100k")
    rows = pd.read_csv(folder / "u.data", sep="\t", names=COLUMNS).iloc[:, :3]
    new_item = rows.item_id % 10 == 3
    new_user = rows.user_id % 10 == 3
    train = rows[~new_item & ~new_user]
    model = fit(train, folder / "u.item", config={"input.preset": "ml-100k"})
    ours, user_means = errors(model, train, rows[new_item], "user_id")
    assert ours <= user_means
    ours, item_means = errors(model, train, rows[new_user], "item_id")
    assert ours <= item_means
    model.release()


def test_new_users_of_movielens_1m_are_predicted_no_worse_than_by_the_items_mean(spark):
    rows = pd.read_csv(real_data("ml-1m") / "ratings.dat", sep=":", header=None)
    rows = rows[[0, 2, 4]].set_axis(COLUMNS[:3], axis=1)
    new_user = rows.user_id % 10 == 3
    model = fit(rows[~new_user], config={"model": {"views": [], "rank": 4}})
    ours, item_means = errors(model, rows[~new_user], rows[new_user], "item_id")
    assert ours <= item_means
    model.release()


def test_bias_leaves_pairs_without_ratings_to_the_means(spark):
    rated = ratings("u,a,1; u,b,2; v,a,4; v,b,5; w,b,2")
    model = fit(
        rated, pd.DataFrame({"item_id": ["a", "b", "new"]}), config={"model": {"name": "bias"}}
    )
    found = as_pandas(model.predict(ratings("u,new; stranger,a"))).set_index("user_id")
    assert found.source.to_dict() == {"u": "user-mean", "stranger": "item-mean"}
    assert found.prediction["u"] == 1.5


@pytest.mark.parametrize("count", [2_000, 70_000])
def test_the_last_of_many_unrated_items_can_be_listed(spark, count):
    rated, items, _ = demo_tables(users=300)
    westerns = items[items.genres.str.contains("Western")].item_id
    fan = pd.DataFrame({"user_id": 1, "item_id": westerns, "rating": 5})
    new = pd.DataFrame({"item_id": 10_000 + np.arange(count)})
    last = new.item_id.max()
    new["genres"] = np.where(new.item_id == last, "Western", "Horror")
    model = fit(rated, pd.concat([items, new]))
    assert last in lists_of(model.recommend(64, ratings=fan))[1]
    assert last in lists_of(model.recommend(3, ratings=fan, cold_item_slots=1))[1]
    model.release()


@pytest.mark.core
def test_als_runs_the_most_iterations_allowed(spark, demo):
    model = fit(demo.ratings, config={"model": {"name": "als", "iterations": 30}})
    both = demo.ratings.merge(as_pandas(model.predict(demo.ratings)))
    assert set(both.source) == {"als"}
    assert (both.prediction - both.rating).std() < 0.7 * both.rating.std()
    assert spark.sparkContext.getCheckpointDir() is None
    model.release()
