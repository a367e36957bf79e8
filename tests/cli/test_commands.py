import json

import pandas as pd
import pytest
from typer.testing import CliRunner

from mcusia_spark.cli import app
from tests.helpers import ROOT, SPARK_HOME, lists_of, start


def test_every_help_has_an_example():
    for command in app.registered_commands:
        shown = CliRunner().invoke(app, [command.name, "--help"]).stdout
        assert f"mcusia {command.name}" in shown.partition("Example:")[2]


def test_the_demo_prints_lists_with_titles(mcusia):
    printed = mcusia("demo", as_json=False).out
    assert printed.count("User ") == 3
    assert printed.count("because of The ") >= 10


@pytest.mark.core
def test_under_spark_submit_stdout_is_one_object_and_the_submitter_wins(
    mcusia, demo_files, tmp_path
):
    submit = [SPARK_HOME / "bin" / "spark-submit", "--master", "local[1]", ROOT / "jobs" / "run.py"]
    process = start(*submit, *demo_files, "--output", tmp_path, "--master", "unusable", "--json")
    printed, logged = process.communicate(timeout=150)
    assert "recommend: done" in logged
    assert len(logged.splitlines()) < 25
    again = mcusia("run", *demo_files, "--output", tmp_path).out
    assert lists_of(json.loads(printed)["recommendations"]) == lists_of(again["recommendations"])


def test_in_steps_it_answers_as_in_one(mcusia, demo_files, write, tmp_path):
    model, pairs = ["--model-dir", tmp_path / "model"], ["--pairs", write("user,item\n1,2\n3,4\n")]
    whole = mcusia("run", *demo_files, *pairs, "--model", "mcusia", "--output", tmp_path / "a").out
    mcusia("fit", *demo_files, *model, "--model", "mcusia")
    lists = mcusia("recommend", *model, "--output", tmp_path / "b").out
    predicted = mcusia("predict", *model, *pairs, "--output", tmp_path / "c").out
    for name, step in dict.fromkeys(
        ["recommendations", "user_clusters", "attribute_weights"], lists
    ).items():
        assert pd.read_parquet(step[name]).equals(pd.read_parquet(whole[name]))
    assert pd.read_parquet(predicted["predictions"]).equals(pd.read_parquet(whole["predictions"]))
    assert pd.read_parquet(whole["recommendations"]).user_id.dtype == "int64"
    assert (
        "not in the catalogue"
        in mcusia("explain", *model, "--user", 1, "--item", "x", status=2).err
    )


def test_similar_rows_are_shown_or_written_but_never_over_other_files(mcusia, demo_files, tmp_path):
    shown = mcusia("similar-users", *demo_files, "--user", 1, "--top-n", 3).out["rows"]
    written = mcusia("similar-users", *demo_files, "--top-n", 3, "--output", tmp_path).out
    table = pd.read_parquet(written["similar_users"]).query("user_id == 1").sort_values("rank")
    assert [row["similar_user_id"] for row in shown] == table.similar_user_id.tolist()
    mcusia("similar-items", *demo_files, "--output", tmp_path, status=2)
