import json
from concurrent.futures import ThreadPoolExecutor

import pandas as pd
import pytest

from mcusia_spark import current_lists, run
from mcusia_spark.artifacts.manifest import RowSummary
from mcusia_spark.publishing.gates import answer_objections
from tests.helpers import lists_of

RATINGS = "user,item,rating\n=1+1,a,5\n007,a,4\n007,b,1\n7,b,2\n7,c,2\nall,a,1\nall,b,1\nall,c,1\n"
LISTS = {"=1+1": ["b", "c"], "007": ["c"], "7": ["a"]}


@pytest.fixture
def publish(mcusia, write, tmp_path):
    def call(*more, content=RATINGS, status=0):
        options = ["--ratings", write(content), "--model", "popular", "--output", tmp_path]
        return mcusia("run", *options, *more, status=status)

    return call


def current(folder):
    return json.loads((folder / "current.json").read_text())


@pytest.mark.core
def test_a_run_publishes_its_summary_tables_and_exports(publish, write, tmp_path):
    pairs = write("user,item\n7,a\n7,a\nnew,new\n", "pairs.csv")
    found = publish("--pairs", pairs, "--set", "output.formats=csv,jsonl,per-user").out
    assert current(tmp_path) == found
    assert lists_of(found["recommendations"]) == lists_of(current_lists(tmp_path)) == LISTS
    assert (found["lists"]["users_with_short_lists"], found["lists"]["users_without_lists"]) == (
        3,
        1,
    )
    assert found["predicted"]["sources"] == {"global-mean": 1, "popular": 1}
    per_user = pd.read_parquet(found["recommendations_per_user"]).set_index("user_id").item_id
    assert per_user.map(list).to_dict() == LISTS
    as_json = pd.read_json(
        f"{found['recommendations_jsonl']}/part-00000.jsonl", lines=True, dtype=False
    )
    assert lists_of(as_json) == LISTS
    as_csv = pd.read_csv(f"{found['recommendations_csv']}/part-00000.csv", dtype=str)
    assert set(as_csv.user_id) == {"'=1+1", "007", "7"}


def test_bad_rows_stop_a_run_or_are_set_aside(publish, mcusia, tmp_path):
    before, damaged = publish().out, RATINGS + "u,a,five\nu,a\n"
    assert "Traceback" not in publish(content=damaged, status=2).err
    assert current(tmp_path) == before
    checked = mcusia("check", "--ratings", tmp_path / "table.csv", status=2).out
    assert checked["data"]["ratings"] == 8
    assert "2 rows cannot be used" in checked["problems"][0]
    found = publish("--set", "input.bad_rows=skip", content=damaged).out
    assert sorted(pd.read_parquet(found["set_aside_ratings"]).row) == ["u,a", "u,a,five"]


def test_gates_refuse_an_empty_result_and_poor_quality(publish, mcusia, demo_files, tmp_path):
    assert "--force" in publish(content="user,item,rating\nu,a,1\n", status=3).err
    poor = ["--model", "bias", "--set", "gates.min_ndcg=0.5", "--output", tmp_path]
    assert "below gates.min_ndcg" in mcusia("run", *demo_files, *poor, status=3).err
    assert not (tmp_path / "current.json").exists()
    assert pd.read_parquet(
        publish("--force", content="user,item\nu,a\n").out["recommendations"]
    ).empty


def test_scores_that_are_not_finite_are_an_objection():
    answers = RowSummary(rows=9, sources={}, fallback_share=0, not_finite=2)
    assert list(answer_objections(answers)) == ["2 scores are not finite"]


def test_a_retry_neither_computes_again_nor_undoes_a_later_run(publish, tmp_path):
    name = "scheduled__2027-01-01T00:00:00+00:00"
    first = publish("--run-id", name).out
    assert lists_of(current_lists(tmp_path)) == LISTS
    later = publish().out
    assert publish("--run-id", name, content="not read").out == first
    assert current(tmp_path) == later
    publish("--run-id", "../elsewhere", status=2)


def test_retention_deletes_only_what_old_runs_wrote(publish, mcusia, tmp_path):
    first = publish("--run-id", "a").out
    (notes := tmp_path / first["folder"] / "recommendations" / "notes.txt").write_text("mine")
    publish("--run-id", "b")
    publish("--run-id", "c", "--set", "output.keep_runs=1")
    assert sorted(path.name for path in (tmp_path / "runs").iterdir()) == ["a", "c"]
    assert [path for path in (tmp_path / "runs" / "a").rglob("*") if path.is_file()] == [notes]
    assert (tmp_path / "table.csv").read_text() == RATINGS
    assert "no published run before" in mcusia("rollback", tmp_path, status=2).err


def test_retention_spares_a_current_run_that_is_old(publish, mcusia, tmp_path):
    for name in "ab":
        publish("--run-id", name)
    mcusia("rollback", tmp_path)
    publish("--run-id", "b", "--set", "output.keep_runs=1")
    assert [run["run_id"] for run in mcusia("runs", tmp_path).out["runs"]] == ["a"]
    assert lists_of(current_lists(tmp_path)) == LISTS


def test_someone_elses_current_json_is_left_alone(publish, write):
    file = write('{"mine": 1}', "current.json")
    publish(status=2)
    assert file.read_text() == '{"mine": 1}'


def test_two_runs_at_once_leave_one_whole(spark, write, tmp_path):
    ratings = write(RATINGS)

    def publish_top(n):
        return run(ratings, config={"lists.top_n": n}, output=tmp_path, run_id="same", force=True)

    with ThreadPoolExecutor() as threads:
        list(threads.map(publish_top, (1, 2)))
    assert (
        len(pd.read_parquet(current(tmp_path)["recommendations"]))
        == current(tmp_path)["lists"]["rows"]
    )


def test_a_catalog_table_follows_the_current_run(publish, mcusia, spark, tmp_path):
    publish("--set", "output.table=lists")
    publish("--set", "output.table=lists", "--top-n", 1)
    assert spark.table("lists").count() == 3
    mcusia("rollback", tmp_path)
    assert lists_of(spark.table("lists")) == LISTS
    spark.sql("CREATE OR REPLACE VIEW theirs AS SELECT 1 AS x")
    assert "not written by" in publish("--set", "output.table=theirs", status=2).err
