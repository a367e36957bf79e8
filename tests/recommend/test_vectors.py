import json

import numpy as np
import pandas as pd
import pytest

from mcusia_spark import InputError, fit, limits
from tests.helpers import as_pandas, lists_of, shop_log


def best_by_dot_product(users, items, had, n):
    scores = pd.DataFrame(
        np.stack(users.vector) @ np.stack(items.vector).T, users.user_id, items.item_id
    )
    return {
        user: row.drop(had.get(user, []), errors="ignore").nlargest(n).index.tolist()
        for user, row in scores.iterrows()
    }


def overlap(lists, others):
    return np.mean([len({*lists[user]} & {*others[user]}) / len(lists[user]) for user in lists])


@pytest.mark.core
def test_exported_vectors_find_the_models_lists(mcusia, demo, demo_files, tmp_path):
    mcusia("fit", *demo_files, "--model-dir", tmp_path / "model")
    saved = ["--model-dir", tmp_path / "model"]
    lists = lists_of(
        mcusia("recommend", *saved, "--output", tmp_path / "out").out["recommendations"]
    )
    export = ["export", *saved, "--output", tmp_path / "vectors", "--dimensions", 48]
    result = mcusia(*export).out
    users, items = (pd.read_parquet(result[name]) for name in ("user_vectors", "item_vectors"))

    assert json.loads((tmp_path / "vectors" / "export.json").read_text()) == result
    assert (len(users), len(items)) == (result["users"], result["items"])
    assert sorted(users.user_id) == sorted(lists)
    assert {len(vector) for vector in [*users.vector, *items.vector]} == {48}
    had = demo.ratings.groupby("user_id").item_id.agg(list)
    assert overlap(lists, best_by_dot_product(users, items, had, 10)) > 0.8
    assert "not empty" in mcusia(*export, status=2).err


def test_enough_dimensions_give_the_very_lists_even_of_habits(spark):
    model = fit(shop_log(), config={"model.name": "history", "lists.allow_rated": True})
    vectors = model.vectors(200)
    found = best_by_dot_product(as_pandas(vectors.users), as_pandas(vectors.items), {}, 5)
    assert found == lists_of(model.recommend(5))


def test_too_many_dimensions_are_refused(spark, monkeypatch):
    model = fit(shop_log(), config={"model.name": "popular"})
    with pytest.raises(InputError, match="from 1 to"):
        model.vectors(0)
    monkeypatch.setattr(limits, "VECTOR_NUMBERS", 800)
    with pytest.raises(InputError, match="at most 10 dimensions"):
        model.vectors(11)


def test_the_command_refuses_too_many_dimensions_before_it_reads(mcusia, tmp_path):
    tables = ["--ratings", tmp_path / "absent.csv", "--output", tmp_path / "vectors"]
    assert "--dimensions" in mcusia("export", *tables, "--dimensions", 1025, status=2).err
