"""Only what is needed is stored or printed."""

import sys

import pandas as pd
import pytest

import mcusia_spark
from tests.helpers import lists_of, start

SECRET = "hunter2"

KILLED_WHILE_SAVING = """
import os, signal, sys, threading
from pathlib import Path
from mcusia_spark.cli import main

def kill_once_ratings_are_written():
    while not any(Path(sys.argv[-1]).glob("*/users-*")):
        pass
    os.killpg(0, signal.SIGKILL)

threading.Thread(target=kill_once_ratings_are_written, daemon=True).start()
main(sys.argv[1:])
"""


def everything_in(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return "".join(
        pd.read_parquet(path).to_csv() if path.suffix == ".parquet" else path.read_text()
        for path in files
    )


def test_only_the_users_columns_that_the_model_uses_are_saved(mcusia, demo, tmp_path):
    number = demo.users.user_id.astype(str)
    users = demo.users.assign(
        name="Private " + number, phone="555-01" + number, ssn="078-05-" + number
    )
    (tmp_path / "users.csv").write_text(
        users.to_csv(index=False) + ",30,nurse,Private 0,555-010,078-05-0\n"
    )
    demo.ratings.to_csv(tmp_path / "ratings.csv", index=False)
    tables = ["--ratings", tmp_path / "ratings.csv", "--users", tmp_path / "users.csv"]
    tables += ["--model", "smcug", "--set", "input.bad_rows=skip"]
    mcusia("fit", *tables, "--model-dir", tmp_path / "kept" / "model")
    in_one = mcusia("run", *tables, "--output", tmp_path / "kept" / "out").out
    kept = everything_in(tmp_path / "kept")
    assert "nurse" in kept
    assert not [private for private in ("Private", "555-01", "078-05") if private in kept]
    saved = mcusia_spark.load(tmp_path / "kept" / "model")
    assert saved.inputs["users"]["attributes"] == ["age", "occupation"]
    assert lists_of(saved.recommend()) == lists_of(in_one["recommendations"])


def test_the_ratings_of_a_killed_fit_go_with_the_next(mcusia, write, tmp_path):
    def fit(user):
        ratings = write(f"user,item\n{user},a\nv,b\n")
        return ["fit", "--ratings", ratings, "--model", "popular", "--model-dir", tmp_path / "m"]

    process = start(sys.executable, "-c", KILLED_WHILE_SAVING, *fit("forgotten"))
    process.communicate(timeout=150)
    assert not (tmp_path / "m" / "model.json").exists()
    assert "forgotten" in everything_in(tmp_path / "m")
    mcusia(*fit("u"))
    assert "forgotten" not in everything_in(tmp_path / "m")


@pytest.mark.parametrize(
    "url", [f"nowhere://key:{SECRET}@bucket/x", f"nowhere://key:a/{SECRET}@bucket/x?token={SECRET}"]
)
def test_an_output_or_model_url_is_never_printed_with_its_secret(mcusia, write, url):
    ratings = ["--ratings", write("user,item\nu,a\nv,b\n")]
    calls = [
        ["run", *ratings, "--output", url],
        ["fit", *ratings, "--model-dir", url],
        ["recommend", "--model-dir", url, "--output", url],
        ["runs", url],
        ["report", ".", "--output", url],
    ]
    for call in calls:
        refused = mcusia(*call, status=2)
        assert "nowhere://bucket/x" in refused.err
        assert SECRET not in refused.err + str(refused.out)


def test_a_readers_options_and_stray_words_are_kept_out(mcusia, write, tmp_path):
    ratings = ["--ratings", write("user,item\nu,a\nv,b\n"), "--model", "popular"]
    option = ["--set", f"input.ratings.options.password={SECRET}"]
    printed = mcusia("run", *ratings, *option, "--output", tmp_path / "kept" / "out")
    mcusia("fit", *ratings, *option, "--model-dir", tmp_path / "kept" / "model")
    assert SECRET not in str(printed) + everything_in(tmp_path / "kept")
    stray = mcusia("check", *ratings, "--set", "input.ratings.options.password=", SECRET, status=2)
    assert SECRET not in str(stray)
