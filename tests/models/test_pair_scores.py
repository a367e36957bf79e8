"""Any pair can be scored and ranked, and gets the score that a list gives it."""

import numpy as np
import pytest
import scipy.sparse as sp
from pyspark import cloudpickle

from mcusia_spark.config import load_config
from mcusia_spark.data.loading import read_dataset
from mcusia_spark.linalg.batching import padded_rows
from mcusia_spark.linalg.eligible import Eligible
from mcusia_spark.linalg.ranking import EMPTY
from mcusia_spark.recommend.fitted import Fitted
from mcusia_spark.recommend.scores import pair_scores


def test_padded_rows_hold_every_entry_once():
    lengths = [0, 1, 5_000, 3, 0, 2_048, 2]
    starts = np.append(0, np.cumsum(lengths))
    columns = np.concatenate([np.arange(length) for length in lengths])
    matrix = sp.csr_array((np.ones(len(columns)), columns, starts))
    found = [
        (row, place)
        for rows, places in padded_rows(matrix, 3_000)
        for row, of_row in zip(rows, places, strict=True)
        for place in of_row[of_row >= 0]
    ]
    rows = np.repeat(range(len(lengths)), lengths)
    assert sorted(found) == list(zip(rows, range(len(rows)), strict=True))


@pytest.mark.parametrize(
    "case", ["mcusia-plus", "with seasons", "mcusia", "smcug", "als", "popular"]
)
def test_candidates_are_scored_and_ordered_as_in_a_whole_list(spark, demo, case):
    ratings = demo.ratings
    if case == "with seasons":
        season = ratings.item_id % 12 * 30 * 86_400
        ratings = ratings.assign(timestamp=1.7e9 + season + ratings.timestamp % 5e6)
    name = "mcusia-plus" if case == "with seasons" else case
    config = load_config({"model": {"name": name, "clusters": 1, "groups": 2, "iterations": 2}})
    data, _ = read_dataset(spark, ratings, demo.items, demo.users, config.input)
    serialised = Fitted.fit(data, config).scorers(data).map(cloudpickle.dumps).collect()
    scorer, users = cloudpickle.loads(serialised[0])
    data.blocks.unpersist()
    users = users.take(np.flatnonzero(users.counts))
    width = users.ratings.shape[1]
    everything = np.ones(width, bool)
    whole = scorer.rank(users, Eligible(everything, users.ratings), 12)
    assert (whole.items != EMPTY).all()

    chosen = whole.items[:, 1::3]
    wanted = np.zeros(users.ratings.shape)
    np.put_along_axis(wanted, chosen, 1, axis=1)
    candidates = sp.csr_array(wanted)
    in_item_order = np.take_along_axis(whole.scores[:, 1::3], np.argsort(chosen), 1)
    assert pair_scores(scorer, users, candidates) == pytest.approx(in_item_order.ravel(), abs=1e-3)

    again = scorer.rank(users, Eligible(everything, users.ratings, candidates), 6)
    assert np.sort(again.items[:, :4]).tolist() == np.sort(chosen).tolist()
    assert again.scores[:, :4] == pytest.approx(whole.scores[:, 1::3], abs=1e-3)
    assert (again.items[:, 4:] == EMPTY).all()
