import json
import os
import signal
import sys

import pandas as pd
import pytest

from mcusia_spark.data.demo import demo_tables
from tests.helpers import lists_of, real_data, start, wait_for


@pytest.fixture
def history():
    """The real ratings where they are at hand, else generated ones."""
    try:
        folder = real_data("ml-latest-small")
    except pytest.skip.Exception:
        return demo_tables(users=2_000)[:2]
    names = {"userId": "user_id", "movieId": "item_id"}
    return [
        pd.read_csv(folder / name).rename(columns=names) for name in ("ratings.csv", "movies.csv")
    ]


def test_a_week_of_nights(mcusia, history, tmp_path):
    rated, items = history
    items.to_csv(tmp_path / "items.csv", index=False)
    model, out, known = tmp_path / "model", tmp_path / "out", {}

    def night(day, keep=1.0):
        so_far = rated[rated.timestamp <= rated.timestamp.quantile(0.93 + day / 100)]
        known[f"day{day}"] = so_far
        so_far[: int(keep * len(so_far))].to_csv(tmp_path / "ratings.csv", index=False)
        sources = ["--model-dir", model, "--ratings", tmp_path / "ratings.csv"]
        return ["recommend", *sources, "--output", out, "--run-id", f"day{day}"]

    def assert_current(run_id):
        current, so_far = json.loads((out / "current.json").read_text()), known[run_id]
        lists = pd.read_parquet(current["recommendations"]).astype({"user_id": int, "item_id": int})
        assert current["run_id"] == run_id
        assert lists.user_id.value_counts().to_dict() == dict.fromkeys(so_far.user_id, 10)
        assert lists.merge(so_far).empty
        return lists_of(lists)

    first = night(1)
    mcusia("fit", *first[1:5], "--items", tmp_path / "items.csv")
    mcusia(*first)
    monday = assert_current("day1")
    mcusia(*night(2))
    assert assert_current("day2") != monday

    assert "ratings fell" in mcusia(*night(3, keep=0.4), status=3).err
    assert_current("day2")

    process = start(sys.executable, "-m", "mcusia_spark", *night(4), "--top-n", 400, "--reasons")
    wait_for(lambda: list(out.glob("runs/day4/*/recommendations/*")))
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate(timeout=150)
    assert_current("day2")
    statuses = {run["run_id"]: run["status"] for run in mcusia("runs", out).out["runs"]}
    assert statuses == {
        "day1": "published",
        "day2": "current",
        "day3": "refused",
        "day4": "unfinished",
    }

    mcusia(*night(4))
    thursday = assert_current("day4")
    mcusia(*night(5))
    assert_current("day5")
    mcusia("rollback", out)
    assert assert_current("day4") == thursday
    for day in (6, 7):
        mcusia(*night(day))
        assert_current(f"day{day}")
