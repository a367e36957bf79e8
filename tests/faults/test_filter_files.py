"""However a filter is written, it blocks what it names, or the command refuses it."""

import csv
import io
import json
import random

import numpy as np
import pandas as pd
import pytest

import mcusia_spark
from mcusia_spark import InputError

USERS = ["1", "2", "ann"]
ITEMS = ["GIFTCARD", "book", "SKU1", "SKU2", "7", "007", "8", "NA", "a b"]
ALL_PAIRS = {(user, item) for user in USERS for item in ITEMS}
NAMES = {
    "user_id": ["user_id", "UserID", " Customer ID "],
    "item_id": ["item_id", "ITEM_ID", "sku"],
}


@pytest.fixture(scope="module")
def listed(spark):
    """The pairs that get listed under these filters. With none, all do."""
    ratings = pd.DataFrame(sorted(ALL_PAIRS), columns=["user_id", "item_id"])
    model = mcusia_spark.fit(ratings, config={"model.name": "popular"})

    def pairs(**filters):
        lists = model.recommend(len(ITEMS), allow_rated=True, **filters)
        return {(row.user_id, row.item_id) for row in lists.collect()}

    assert pairs() == ALL_PAIRS
    return pairs


def without(*items):
    return {(user, item) for user, item in ALL_PAIRS if item not in items}


@pytest.mark.parametrize(
    ("content", "blocked"),
    [
        ("GIFTCARD\nSKU1\nSKU2\n", ["GIFTCARD", "SKU1", "SKU2"]),
        ("GIFTCARD\n7\n8\n", ["GIFTCARD", "7", "8"]),
        ("SKU1\nbook\nSKU2\n", ["SKU1", "book", "SKU2"]),
        ("7\nitem_id\nSKU2\n", ["7", "SKU2"]),
        ('item_id\n"SKU1"\n', ["SKU1"]),
        ('\ufeff"SKU1"\n"SKU2"\n', ["SKU1", "SKU2"]),
        ("item_id,\nSKU1,\nSKU2,\n", ["SKU1", "SKU2"]),
    ],
)
def test_no_id_is_taken_for_a_header_or_a_title(listed, write, content, blocked):
    assert listed(exclude_items=write(content)) == without(*blocked)


def test_a_list_of_users_keeps_its_first_id(listed, write):
    assert {user for user, _ in listed(for_users=write("ann\n1\n2\n"))} == set(USERS)


def test_padded_ids(listed, tmp_path):
    pd.DataFrame({"item_id": ["SKU1    ", "\xa0SKU2"]}).to_parquet(tmp_path / "char.parquet")
    assert listed(exclude_items=tmp_path / "char.parquet") == without("SKU1", "SKU2")


def test_nested_folders(listed, write, tmp_path):
    write("item_id\nSKU1\n", "blocked/a.csv")
    write("SKU2\n", "blocked/legal/b.csv")
    write("SKU\n7\n", "blocked/legal/c.csv")
    assert listed(exclude_items=tmp_path / "blocked") == without("SKU1", "SKU2", "7")


@pytest.mark.parametrize(
    ("table", "content", "said"),
    [
        ("only_items", "item_id,in_stock\nSKU1,12\nSKU2,0\n", "input.only_items.where"),
        ("only_items", "item_id,live\nSKU1,yes\nSKU2,no\n", "input.only_items.where"),
        ("only_items", "user_id,item_id\nann,SKU1\n", "--candidates"),
        ("exclude_items", "user_id,item_id\nann,SKU1\n", "--exclude-pairs"),
        ("exclude_pairs", "user_id,item_id,expires_at\nann,7,2020-01-01\n", "where"),
        ("for_users", "user_id,opted_in\nann,false\n", "input.for_users.where"),
        ("exclude_items", "item_id\nSKU1\nSKU2;recalled\n7\n", "wrong number of cells"),
        ("exclude_items", '{"item_id": "7"}\n{"sku": "SKU1"}', "empty id"),
        ("exclude_items", "item_id,reason\n7,old\n,SKU1\n", "empty id"),
        ("exclude_items", '["SKU1", "SKU2"]', "no JSON objects"),
    ],
)
def test_a_filter_that_would_not_do_its_job_is_refused(listed, write, table, content, said):
    with pytest.raises(InputError, match=said):
        listed(**{table: write(content)})


def test_a_bad_row_of_an_exclusion_file_is_never_skipped(mcusia, write, tmp_path):
    options = ["--ratings", write("user,item\nu,a\nv,b\n"), "--model", "popular"]
    options += ["--exclude-items", write("sku,why\nc,x\nd,y\na,old, unsafe\n", "blocked.csv")]
    options += ["--set", "input.bad_rows=skip", "--output", tmp_path / "out"]
    assert "a,old, unsafe" in mcusia("run", *options, status=2).err


def test_ids_in_python_collections(listed):
    found = listed(
        for_users=[1, "ann"],
        only_items=pd.Series(["7", "8", "SKU1"], index=[5, 6, 9]),
        exclude_items=np.array([8]),
        exclude_pairs={("ann", 7)},
    )
    assert found == {("1", "7"), ("1", "SKU1"), ("ann", "SKU1")}


def save_somehow(rng, rows, columns, path):
    """Write the rows in a format and spelling that `rng` chooses."""
    whole = rng.choice(["{}", "{}.0"])
    padded = rng.choice(["{}", "{}   ", " {}\xa0"])
    cells = [
        [padded.format(whole.format(id_) if id_ in ("1", "2", "7", "8") else id_) for id_ in row]
        for row in rows
    ]
    names = [rng.choice(NAMES[column]) for column in columns]
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".parquet":
        return pd.DataFrame(cells, columns=names).to_parquet(path)
    if path.suffix == ".json":
        objects = (json.dumps(dict(zip(names, row, strict=True))) for row in cells)
        return path.write_text("\n".join(objects))
    text = io.StringIO()
    writer = csv.writer(
        text,
        delimiter=rng.choice(",,;\t|"),
        quoting=rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
        lineterminator=rng.choice(["\n", "\r\n"]),
    )
    step = rng.choice([1, -1])
    headed = [row[::step] for row in [names, *cells]]
    writer.writerows(rng.choice([headed, cells]))
    return path.write_bytes((rng.choice(["", "\ufeff"]) + text.getvalue()).encode())


def random_filter(seed, folder):
    """Which filter, its path, and the pairs that it lets through."""
    rng = random.Random(seed)
    table = ["exclude_items", "exclude_pairs", "only_items"][seed % 3]
    items = rng.sample(ITEMS, 4)
    rows = [(item,) for item in items]
    allowed = without(*items) if table == "exclude_items" else ALL_PAIRS - without(*items)
    if table == "exclude_pairs":
        rows = [(rng.choice(USERS), item) for item in items]
        allowed = ALL_PAIRS - set(rows)
    columns = ["user_id", "item_id"][-len(rows[0]) :]
    suffix = rng.choice(["csv", "csv", "csv", "csv", "json", "parquet"])
    nested = rng.choice([None, None, "legal", "dt=1"])
    style = rng.random()
    save_somehow(
        random.Random(style), rows[:2] if nested else rows, columns, folder / f"a.{suffix}"
    )
    if nested:
        second = rng.choice([random.Random(style), rng])
        save_somehow(second, rows[2:], columns, folder / nested / f"b.{suffix}")
    return table, folder, allowed


def test_no_spelling_lets_a_blocked_pair_through(listed, tmp_path):
    seeds = range(18)
    refused = 0
    for seed in seeds:
        table, path, allowed = random_filter(seed, tmp_path / str(seed))
        try:
            assert listed(**{table: path}) == allowed, f"seed {seed}"
        except InputError:
            refused += 1
    assert refused < len(seeds) / 2
