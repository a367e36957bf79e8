import pandas as pd
import pyarrow as pa
import pytest

from mcusia_spark import InputError, limits
from mcusia_spark.config import TableSettings
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.profiles import Profiles
from mcusia_spark.io import ids
from tests.helpers import ROOT, ratings, real_data

STARS = ";".join(f"u{n},a,{n % 5 + 1}" for n in range(20))


def rows_of(data):
    tables = data.blocks.map(Block.rows).collect()
    return sorted(tuple(row.values()) for table in tables for row in table.to_pylist())


@pytest.mark.core
def test_the_latest_duplicate_wins_and_without_times_the_mean(dataset):
    timed = ratings("u,a,1,100; u,a,5,200; v,a,2,7; v,a,3,7")
    assert rows_of(dataset(timed)) == [("u", "a", 5), ("v", "a", 2.5)]
    assert rows_of(dataset(timed.drop(columns="timestamp"))) == [("u", "a", 3), ("v", "a", 2.5)]


def test_every_row_is_accounted_for(load, write):
    file = write("Title\nuser,item,rating\nu,a,1\nu,a,2\n\n,,\nu,b,\nu,c,five\nv,a,3\n")
    account = load(file, settings={"bad_rows": "skip"})[1]["ratings"]
    expected = {"rows": 7, "used": 2, "merged": 1, "blank": 2, "without_rating": 1, "set_aside": 1}
    assert account | expected == account


@pytest.mark.core
def test_a_number_and_its_text_are_one_id(load, write):
    numbers = pd.DataFrame({"user_id": [1, 2**62], "item_id": [1, 2], "rating": [1, 2]})
    data, inputs = load(
        numbers, write("item_id\n1\n3\n"), write(f"user_id\n{2**62}\n01\n", "users.csv")
    )
    assert data.catalogue.ids.to_pylist() == ["1", "2", "3"]
    assert (data.sizes.users, data.schema.user_type, data.schema.item_type) == (
        3,
        "string",
        "int64",
    )
    assert inputs["items"]["unmatched_share"] == inputs["users"]["missing_share"] == 0.5


def test_only_exact_integers_count_as_numbers():
    texts = ["127", "-129", str(2**63 - 1), "1.0", str(2**63), "007", "-0", "+1"]
    found = [ids.narrowest_type(pa.array([text])) for text in texts]
    assert found == ["int8", "int16", "int64", "int8"] + ["string"] * 4


@pytest.mark.parametrize("side", ["item", "user"])
def test_a_side_table_that_matches_nothing_is_refused(dataset, side):
    with pytest.raises(InputError, match=f"none of its 1 {side} ids"):
        dataset(ratings("7,7,1"), **{f"{side}s": pd.DataFrame({f"{side}_id": ["007"]})})


def test_a_stray_rating_never_rescales_everyone(dataset):
    with pytest.raises(InputError, match=r"input.scale = \[1, 5\]"):
        dataset(ratings(STARS + ";x,a,99"))
    with pytest.raises(InputError, match=r"input.scale = \[1, 5\]"):
        dataset(ratings(STARS + ";x,a,-99"))
    with pytest.raises(InputError, match=r"outside input\.scale"):
        dataset(ratings(STARS + ";x,a,99"), settings={"scale": [1, 5]})
    assert dataset(ratings(STARS + ";x,a,99"), settings={"scale": [1, 99]}).scale.high == 99


def test_a_long_tail_is_no_stray_and_does_not_flatten_the_rest(dataset):
    plays = [1] * 150 + [2] * 30 + [5] * 10 + [*range(20, 30)] + [90_000]
    scale = dataset(ratings(";".join(f"u{n},a,{count}" for n, count in enumerate(plays)))).scale
    assert (scale.high, scale.saturation, scale.liked) == (90_000, 5, 4)


def test_a_file_that_has_changed_is_read_again(dataset, write):
    dataset(write("user,item,rating\nu,a,1\n"))
    assert rows_of(dataset(write("user,item,rating\nu,a,2\n"))) == [("u", "a", 2)]


def test_repeated_clicks_add_up(dataset):
    data = dataset(ratings("u,a; u,a; u,a; v,b").assign(session_id=[1, 2, 3, 4]))
    assert rows_of(data) == [("u", "a", 2), ("v", "b", 1)]
    assert (data.describe()["feedback"], data.describe()["repeat_share"]) == ("events", 0.5)


def test_a_catalogue_past_the_limit(dataset, monkeypatch):
    monkeypatch.setattr(limits, "CATALOGUE", 2)
    with pytest.raises(InputError, match="over 2 items"):
        dataset(ratings("u,a,1; u,b,1; u,c,1"))


def test_an_items_table_past_the_limit_does_not_reach_the_driver(dataset, monkeypatch):
    monkeypatch.setattr(limits, "CATALOGUE", 2)
    two_items = pd.DataFrame({"item_id": list("aabb"), "genres": list("wxyz")})
    assert len(dataset(ratings("u,a,1"), two_items).catalogue) == 2
    monkeypatch.delattr("mcusia_spark.io.tables.Table.collect")
    with pytest.raises(InputError, match="over 2 items"):
        dataset(ratings("u,a,1"), two_items.assign(item_id=list("abcd")))


def test_ids_and_free_text_are_no_attributes():
    columns = {
        "age": [str(20 + n * 7 % 13) if n else "N/A" for n in range(30)],
        "gender": ["F", " f", "M"] * 10,
        "email": [f"{n}@example.org" for n in range(30)],
        "row": [str(n) for n in range(30)],
        "notes": [None] * 30,
    }
    table = pa.table({f"@{name}": pa.array(cells, pa.string()) for name, cells in columns.items()})
    profiles = Profiles.learn(table, list(columns), TableSettings())
    assert (profiles.ranges, profiles.categories, profiles.left_out) == (
        {"age": [20, 32]},
        {"gender": ["f", "m"]},
        ["email", "row", "notes"],
    )


@pytest.mark.parametrize(
    "cells", [["1,200.5", "52,000"], ["1.200,5", "52.000"], ["1 200,5", "52\xa0000"]]
)
def test_amounts_with_grouped_digits(cells):
    table = pa.table({"@income": [*cells, "#N/A"]})
    profiles = Profiles.learn(table, ["income"], TableSettings())
    assert profiles.ranges == {"income": [1200.5, 52_000]}
    assert profiles.records(table).numbers[:2, 0].tolist() == [0, 1]


@pytest.mark.parametrize(
    ("name", "count", "scale", "genres"),
    [
        ("ml-100k", 100_000, [1, 5], 19),
        ("ml-1m", 1_000_209, [1, 5], 18),
        ("ml-latest-small", 100_836, [0.5, 5], 19),
        ("hetrec-2k", 10_102, [0.5, 5], 20),
        ("anime", 419_943, [1, 10], 43),
        ("movietweetings-100k", 100_000, [0, 10], 25),
        ("amazon-toys", 167_597, [1, 5], 0),
    ],
)
def test_public_data_loads_as_published(mcusia, name, count, scale, genres):
    found = mcusia("check", "--config", ROOT / "conf" / f"{name}.toml", "--data", real_data(name))
    data = found.out["data"]
    assert (data["ratings"], data["scale"], data["item_attributes"]) == (count, scale, genres)
