import pandas as pd
import pyarrow as pa
import pytest

from mcusia_spark import InputError, load_config
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.loading import read_dataset
from mcusia_spark.evaluation.overlap import given_split
from mcusia_spark.evaluation.splits import splits
from tests.helpers import ratings


def pairs_of(rows):
    table = pa.concat_tables(rows.collect())
    return set(zip(table["user_id"].to_pylist(), table["item_id"].to_pylist(), strict=True))


@pytest.fixture
def split(spark):
    def sides(source, **settings):
        config = load_config({"evaluation": settings})
        data, _ = read_dataset(spark, source, None, None, config.input)
        return [
            (s.train, pairs_of(s.train.blocks.map(Block.rows)), pairs_of(s.test.map(Block.rows)))
            for s in splits(data, config)
        ]

    return sides


def test_a_random_split_is_the_same_under_any_partitioning(spark, split, demo):
    frame = spark.createDataFrame(demo.ratings.values.tolist(), list(demo.ratings))
    ((_, train, test),), ((_, *again),) = (
        split(f, split="random") for f in (frame.coalesce(1), frame.repartition(16))
    )
    assert [train, test] == again
    assert len(train | test) == len(train) + len(test) == len(demo.ratings)
    assert len(test) / len(demo.ratings) == pytest.approx(0.2, abs=0.03)


def test_folds_test_each_rating_once(split, demo):
    tested = [pair for _, _, test in split(demo.ratings, split="k-fold", folds=3) for pair in test]
    assert len(tested) == len(set(tested)) == len(demo.ratings)


def test_each_user_gives_their_share(split, demo):
    ((_, _, test),) = split(demo.ratings, split="per-user", test_share=0.5)
    held = pd.Series([int(user) for user, _ in test]).value_counts()
    assert held.to_dict() == ((demo.ratings.user_id.value_counts() + 1) // 2).to_dict()


TIMED = ratings("u,a,1,10; u,b,2,20; u,c,9,40; v,a,2,15; v,b,1,1; v,b,8,50; w,a,3,5")


def test_leave_last_out_keeps_an_earlier_rating_of_the_same_item(split):
    ((_, train, test),) = split(TIMED, split="leave-last-out")
    assert test == {("u", "c"), ("v", "b")}
    assert ("v", "b") in train


def test_a_time_split_learns_nothing_from_after_its_cutoff(split):
    ((train, _, test),) = split(TIMED, split="time", cutoff="1970-01-01T00:00:30")
    assert test == {("u", "c"), ("v", "b")}
    assert (train.scale.high, train.scale.mean) == (3, 1.8)
    assert (train.catalogue.ids.to_pylist(), train.catalogue.counts.tolist()) == (
        ["a", "b"],
        [3, 2],
    )


def test_a_cutoff_may_be_a_compact_date(split):
    rated = ratings("u,a,1,1710374400; u,b,2,1710547200")  # 14 and 16 March 2024
    assert split(rated, split="time", cutoff="20240315")[0][2] == {("u", "b")}


def test_a_time_split_needs_times(split):
    with pytest.raises(InputError, match="timestamp"):
        split(ratings("u,a,1"), split="time")


def test_a_given_test_file_is_taken_out_of_the_training_side(spark):
    config = load_config()
    data, test = (
        read_dataset(spark, rows, None, None, config.input)[0]
        for rows in (TIMED[:2], ratings("u,b,2; x,a,1"))
    )
    train = given_split(data, test, config).train
    assert pairs_of(train.blocks.map(Block.rows)) == {("u", "a")}
    assert train.sizes.users == 1
