"""A good run is never lost, and what is published is what was asked for."""

import json
import logging
import os
import sys
from pathlib import Path

import pandas as pd
import pytest

import mcusia_spark
from tests.helpers import lists_of

RATINGS = "user,item,rating\nu,a,5\nv,a,4\nv,b,1\nw,b,2\nw,c,2\nx,a,1\nx,d,3\n"
POPULAR = {"model.name": "popular"}


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def publish(mcusia, write, out):
    def call(run_id, *more, status=0):
        options = ["--ratings", write(RATINGS), "--model", "popular", "--output", out]
        return mcusia("run", *options, "--run-id", run_id, *more, status=status)

    return call


@pytest.fixture
def fit(mcusia, write, tmp_path):
    def call(*more, status=0):
        options = ["--ratings", write(RATINGS), "--model-dir", tmp_path / "model"]
        return mcusia("fit", *options, "--model", "popular", *more, status=status)

    return call


@pytest.fixture
def statuses(mcusia, out):
    return lambda: {run["run_id"]: run["status"] for run in mcusia("runs", out).out["runs"]}


def listed(out):
    return set(
        pd.read_parquet(json.loads((out / "current.json").read_text())["recommendations"]).item_id
    )


def test_a_retry_with_other_filters_or_settings_is_refused(publish, write, out):
    blocked = ["--exclude-items", write("item_id\nd\n", "blocked.csv")]
    first = publish("day", *blocked).out
    assert publish("day", "--exclude-items", write('[{"item": "d"}]', "same.json")).out == first
    assert "lists.top_n was 10, and is 9" in publish("day", *blocked, "--top-n", 9, status=2).err
    assert "no longer given" in publish("day", status=2).err
    write("item_id\nc\n", "blocked.csv")
    assert "--exclude-items has other rows" in publish("day", *blocked, status=2).err
    assert listed(out) == {"a", "b", "c"}
    publish("day", *blocked, "--force")
    assert listed(out) == {"a", "b", "d"}
    publish("next", *blocked, "--set", "output.keep_runs=1")
    assert [path.name for path in (out / "runs").iterdir()] == ["next"]


def test_a_rolled_back_run_goes_first_and_is_no_default(publish, mcusia, statuses, out):
    keep = ["--set", "output.keep_runs=2"]
    publish("good", *keep)
    publish("bad", *keep)
    mcusia("rollback", out)
    publish("next", *keep)
    assert statuses() == {"good": "published", "next": "current"}
    publish("worse")
    mcusia("rollback", out)
    publish("last")
    assert mcusia("rollback", out).out["run_id"] == "next"
    assert mcusia("rollback", out, "--to", "worse").out["run_id"] == "worse"


def test_a_retry_of_a_deleted_run_changes_nothing(publish, statuses):
    for run_id in ("monday", "tuesday", "monday"):
        publish(run_id, "--set", "output.keep_runs=1")
    assert statuses() == {"tuesday": "current"}


def test_retention_keeps_the_last_run_that_no_gate_objected_to(publish, statuses, write):
    publish("good")
    one_user = ["--for-users", write("user_id\nu\n", "one.csv")]
    publish("forced", *one_user, "--force", "--set", "output.keep_runs=1")
    assert statuses() == {"good": "published", "forced": "current"}


@pytest.mark.skipif(sys.platform != "linux", reason="needs /proc")
def test_a_folder_that_the_tasks_do_not_share_is_refused(mcusia, write, tmp_path, monkeypatch):
    """/proc/self/fd/<n> is one folder for the driver, and none for any other process."""
    handle = os.dup2(os.open(tmp_path, os.O_RDONLY), 900)
    unshared = f"/proc/self/fd/{handle}/unshared"
    ratings = ["--ratings", write(RATINGS), "--model", "popular"]
    monkeypatch.chdir(tmp_path)
    for call in (["run", "--output"], ["fit", "--model-dir"]):
        refused = mcusia(*call, unshared, *ratings, status=2).err
        assert "do not see the driver's files" in refused
        assert "fit: done" not in refused
        assert "dbfs:" in mcusia(*call, "dbfs:/x", *ratings, status=2).err
    with pytest.raises(mcusia_spark.InputError, match="do not see"):
        mcusia_spark.fit(write(RATINGS), config=POPULAR).save(unshared)
    os.close(handle)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["table.csv"]


@pytest.mark.parametrize("harm", [Path.unlink, lambda part: part.write_bytes(b"PAR1")])
def test_a_part_that_is_lost_or_cut_short_stops_the_switch(publish, statuses, out, harm):
    def after_writing(record):
        if record.getMessage().startswith("recommend: done"):
            harm(next(out.glob("runs/harmed/*/recommendations/part-*")))
        return True

    publish("good")
    log = logging.getLogger("mcusia")
    log.addFilter(after_writing)
    try:
        assert "is not whole" in publish("harmed", "--set", "output.keep_runs=1", status=2).err
    finally:
        log.removeFilter(after_writing)
    assert statuses()["good"] == "current"


def test_a_trial_elsewhere_leaves_the_production_view_alone(fit, mcusia, spark, write, tmp_path):
    view = ["--set", "output.table=production"]
    model = ["recommend", "--model-dir", tmp_path / "model"]
    trial = [*model, "--for-users", write("user_id\nu\n", "one.csv"), "--output", tmp_path / "try"]
    fit(*view)
    mcusia(*model, *view, "--output", tmp_path / "out")
    mcusia(*trial)
    assert len(lists_of(spark.table("production"))) == 4
    assert "another output folder" in mcusia(*trial, *view, status=2).err
    mcusia(*model, "--top-n", 1, "--output", tmp_path / "out", "--set", "output.keep_runs=1")
    assert spark.table("production").count() == 4


def test_a_source_that_changes_after_the_fit_leaves_the_model_as_it_was(spark, tmp_path):
    path = str(tmp_path / "ratings")
    columns = "user string, item string, rating int"
    spark.createDataFrame(
        [("u", "a", 5), ("v", "a", 4), ("v", "b", 3), ("w", "c", 3)], columns
    ).write.parquet(path)
    models = [
        mcusia_spark.fit(source, config=POPULAR) for source in (path, spark.read.parquet(path))
    ]
    spark.createDataFrame([("z", "b", 1)], columns).write.mode("overwrite").parquet(path)
    models[1].release()
    for model in models:
        assert lists_of(model.recommend(1)) == {"u": ["b"], "v": ["c"], "w": ["a"]}


def test_csv_is_safe_by_default_and_raw_on_request(mcusia, write, out):
    ratings = ["--ratings", write("user,item\n-Nx7,a\n+15550100,b\n-5,b\n"), "--output", out]
    run = ["run", *ratings, "--model", "popular", "--set", "output.formats=csv,csv-raw"]
    manifest = mcusia(*run).out

    def users(table):
        return set(pd.read_csv(f"{manifest[table]}/part-00000.csv", dtype=str).user_id)

    assert users("recommendations_csv") == {"'-Nx7", "'+15550100", "-5"}
    assert users("recommendations_csv_raw") == {"-Nx7", "+15550100", "-5"}
    assert manifest["lists"]["csv_escaped_cells"] == 2


def test_a_report_shows_an_evaluation_only_of_the_runs_data_and_model(mcusia, demo, out, tmp_path):
    def page_after_evaluating(ratings, *more):
        ratings.to_csv(tmp_path / "other.csv", index=False)
        evaluated = ["--ratings", tmp_path / "other.csv", "--split", "random", "--model", "popular"]
        mcusia("evaluate", *evaluated, *more, "--output", out)
        mcusia("report", out, "--output", tmp_path / "report.html")
        return (tmp_path / "report.html").read_text()

    demo.ratings.to_csv(tmp_path / "ratings.csv", index=False)
    mcusia("run", "--ratings", tmp_path / "ratings.csv", "--model", "popular", "--output", out)
    shuffled = demo.ratings.assign(rating=demo.ratings.rating[::-1].to_numpy())
    assert "hit rate" not in page_after_evaluating(shuffled)
    assert "hit rate" not in page_after_evaluating(demo.ratings, "--set", "model.prior=50")
    assert "hit rate" in page_after_evaluating(demo.ratings)


@pytest.mark.parametrize("damage", ["", '{"product": "mcusia-spark", "format": 1}', "[]"])
def test_a_damaged_current_json_is_named_and_mended_by_rollback(publish, mcusia, out, damage):
    publish("a")
    (out / "current.json").write_text(damage)
    assert "mcusia rollback" in publish("b", status=2).out["error"]
    assert mcusia("runs", out).out["current"] is None
    assert mcusia("rollback", out, "--to", "a").out["run_id"] == "a"
    (out / "current.json").write_text(damage)
    assert mcusia("rollback", out).out["run_id"] == "a"
    assert listed(out) == {"a", "b", "c", "d"}


def test_a_damaged_manifest_is_passed_over(publish, mcusia, statuses, out):
    for run_id in "abc":
        publish(run_id)
    (out / "runs" / "b" / "manifest.json").write_text('{"product": "mcusia-spark", "format": 1}')
    assert statuses()["b"] == "damaged"
    assert "--force" in publish("b", status=2).out["error"]
    assert mcusia("rollback", out).out["run_id"] == "a"
    publish("b", "--force")
    assert statuses() == {"a": "published", "c": "rolled back", "b": "current"}


@pytest.mark.parametrize("lost", ["settings", "model", None])
def test_a_damaged_model_is_named_and_mended_by_a_fit(fit, mcusia, out, tmp_path, lost):
    fit()
    file = tmp_path / "model" / "model.json"
    index = json.loads(file.read_text())
    file.write_text(json.dumps(index | {lost: 7}) if lost else file.read_text()[:99])
    recommend = ["recommend", "--model-dir", file.parent, "--output", out]
    assert "model.json is damaged" in mcusia(*recommend, status=2).out["error"]
    fit()
    mcusia(*recommend)


def test_a_disk_that_takes_no_more_is_one_line_and_leaves_nothing(publish, fit, out, tmp_path):
    resource = pytest.importorskip("resource")
    publish("good")
    before = sorted(path for path in tmp_path.rglob("*") if path.is_file())
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (300, limits[1]))
    try:
        failures = [publish("next", status=2), fit(status=2)]
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    for failure in failures:
        assert failure.out["error"].endswith("File too large")
        assert "Traceback" not in failure.err
    assert sorted(path for path in tmp_path.rglob("*") if path.is_file()) == before


def test_a_wrong_call_gives_json_too(mcusia):
    assert "--output" in mcusia("run", status=2).out["error"]
