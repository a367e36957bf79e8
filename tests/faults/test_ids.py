"""One id is one id however a file spells it, and a filter that matches nothing stops the run."""

import numpy as np
import pandas as pd
import pytest

from mcusia_spark import fit
from tests.helpers import as_pandas, lists_of, ratings

POPULAR = {"model.name": "popular"}
PLAIN = "1,10,5; 1,20,4; 1,30,4; 2,10,3; 3,20,1; 3,40,2"
FLOATS = "1.0,10.0,5; 1.0,20.0,4; 1.0,30.0,4; 2.0,10.0,3; 3.0,20.0,1; 3.0,40.0,2"


def spelt(text):
    return lambda number: f"{number}.0" if text is FLOATS else str(number)


@pytest.mark.parametrize(("own", "asked"), [(FLOATS, PLAIN), (PLAIN, FLOATS)])
def test_requests_match_and_ids_come_out_as_the_ratings_spell_them(spark, own, asked):
    ours, theirs = spelt(own), spelt(asked)
    model = fit(ratings(own), config=POPULAR)
    found = model.recommend(
        for_users=pd.DataFrame({"user_id": [theirs(2)]}),
        exclude_pairs=ratings(f"{theirs(2)},{theirs(20)}"),
        exclude_items=pd.DataFrame({"item_id": [theirs(30)]}),
    )
    assert lists_of(found) == {ours(2): [ours(40)]}
    (row,) = model.predict(ratings(f"{theirs(2)},{theirs(30)}")).collect()
    assert (row.user_id, row.item_id, row.source) == (ours(2), ours(30), "popular")


def test_integer_ids_stay_integers_beside_tables_that_spell_them_as_floats(spark):
    model = fit(
        ratings(PLAIN).astype(int),
        pd.DataFrame({"item_id": ["10.0", "50.0"]}),
        pd.DataFrame({"user_id": ["2.0", "8.0"]}),
        POPULAR,
    )
    found = model.recommend(for_users=pd.DataFrame({"user_id": ["2.0", "8.0", "9.0"]}))
    everything = [10, 20, 30, 40, 50]
    assert lists_of(found) == {2: everything[1:], 8: everything, 9: everything}


def test_one_file_of_a_folder_may_spell_them_otherwise(mcusia, write, tmp_path):
    write("user,item,rating\n2,10,5\n3,30,4\n", "parts/a.csv")
    write("user,item,rating\n2.0,20.0,5\n3.0,10.0,4\n", "parts/b.csv")
    call = ["--ratings", tmp_path / "parts", "--model", "popular", "--output", tmp_path / "out"]
    assert lists_of(mcusia("run", *call).out["recommendations"]) == {"2": ["30"], "3": ["20.0"]}


def test_the_spellings_meet_in_one_of_several_blocks(spark):
    rows = pd.DataFrame({"user_id": np.arange(70_000) % 50, "item_id": np.arange(70_000) % 7})
    rows = rows[rows.item_id != rows.user_id % 7].astype({"user_id": float}).astype(str)
    model = fit(rows, config=POPULAR)
    found = lists_of(model.recommend(for_users=pd.DataFrame({"user_id": range(50)})))
    assert found == {f"{user}.0": [str(user % 7)] for user in range(50)}


@pytest.mark.parametrize(
    ("option", "content"),
    [
        ("--exclude-items", "item_id\n" + "".join(f"x{n}\n" for n in range(20))),
        ("--exclude-items", "item_id\nsku1\n"),
        ("--exclude-pairs", "user_id,item_id\n" + "".join(f"x{n},SKU1\n" for n in range(20))),
    ],
    ids=["twenty items", "another case", "twenty pairs"],
)
def test_exclusions_that_match_nothing_are_refused(mcusia, write, tmp_path, option, content):
    rated = write("user,item\nu,SKU1\nv,SKU2\n")
    call = ["run", "--ratings", rated, "--model", "popular", "--output", tmp_path / "out"]
    assert "excludes nothing" in mcusia(*call, option, write(content, "no.csv"), status=3).err
    assert not (tmp_path / "out" / "current.json").exists()


def test_every_table_reports_its_unmatched_share(mcusia, write, tmp_path):
    tables = {
        "ratings": "user,item\nu,a\nv,b\n",
        "for-users": "user_id\n" + "".join(f"stranger{n}\n" for n in range(25)),
        "only-items": "item_id\na\nb\nc\nd\n",
        "exclude-items": "item_id\ngone\n",
        "exclude-pairs": "user_id,item_id\nstranger1,a\nu,b\nu,gone\nnobody,a\nnobody,a\n",
        "pairs": "user_id,item_id\nu,a\nu,b\nv,a\nw,a\n",
    }
    call = [part for name, text in tables.items() for part in (f"--{name}", write(text, name))]
    found = mcusia("run", *call, "--model", "popular", "--output", tmp_path / "out").out
    shares = {name: account.get("unmatched_share") for name, account in found["inputs"].items()}
    assert shares == {
        "ratings": None,
        "for_users": 1,
        "only_items": 0.5,
        "exclude_items": 1,
        "exclude_pairs": 0.5,
        "pairs": 0.25,
    }
    assert lists_of(found["recommendations"])["stranger1"] == ["b"]


def test_outside_lists_are_matched_by_the_same_rule(mcusia, write):
    tables = {
        "ratings": "user,item\n1,10\n2,20\n",
        "test": "user,item\n1.0,20\n",
        "lists": "user,item,rank\n1,20.0,1\n",
    }
    call = [part for name, text in tables.items() for part in (f"--{name}", write(text, name))]
    rows = mcusia("evaluate", *call).out["models"].values()
    assert [row["metrics"]["ndcg"]["value"] for row in rows] == [1, 1]


def test_similar_items_take_the_same_filters(spark):
    model = fit(ratings(FLOATS), config=POPULAR)
    found = as_pandas(model.similar_items(for_items=pd.DataFrame({"item_id": [40]})))
    assert found[["item_id", "similar_item_id"]].values.tolist() == [["40.0", "20.0"]]
