import json
import shutil

import numpy as np
import pandas as pd
import pytest

from mcusia_spark import InputError, current_lists, load, rollback, write_report
from tests.fixtures.make import answers
from tests.helpers import ROOT, as_pandas, lists_of

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"
FORMAT_2 = ROOT / "tests" / "fixtures" / "format-2"
THEN = json.loads((FORMAT_2 / "answers.json").read_text())


@pytest.fixture
def saved(spark, tmp_path):
    return shutil.copytree(FORMAT_1 / "mcusia-plus", tmp_path / "model")


@pytest.mark.core
@pytest.mark.parametrize("name", ["mcusia-plus", "mcusia", "bias", "als"])
def test_models_of_format_1_answer_as_they_did(spark, name):
    model, then = load(FORMAT_1 / name), json.loads((FORMAT_1 / "answers.json").read_text())[name]
    assert lists_of(model.recommend(3)) == then["lists"]
    expected = pd.DataFrame(then["predictions"])
    found = expected.merge(as_pandas(model.predict(expected)), on=["user_id", "item_id"])
    assert found.prediction_y.tolist() == pytest.approx(expected.prediction.tolist(), abs=1e-3)


def test_a_run_of_format_1_opens(spark, mcusia, tmp_path):
    then = json.loads((FORMAT_1 / "answers.json").read_text())["mcusia-plus"]
    assert lists_of(current_lists(FORMAT_1 / "output")) == then["lists"]
    assert mcusia("runs", FORMAT_1 / "output").out["current"] == "first"
    mcusia("report", FORMAT_1 / "output", "--output", tmp_path / "report.html")
    assert "Lists by mcusia-plus" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.core] * (name == "shop")) for name in THEN]
)
def test_models_of_format_2_answer_as_they_did(spark, name):
    for kind, rows in answers(name, load(FORMAT_2 / name)).items():
        assert np.array(rows) == pytest.approx(np.array(THEN[name][kind]), rel=1e-3, abs=1e-4), kind


@pytest.mark.parametrize(
    ("folder", "columns"),
    [
        ("lists", ["user_id", "item_id", "score"]),
        ("audiences", ["item_id", "user_id", "score"]),
        ("similar", ["item_id", "similar_item_id", "similarity"]),
    ],
)
def test_runs_of_format_2_open(spark, tmp_path, folder, columns):
    rows = sorted(as_pandas(current_lists(FORMAT_2 / folder))[columns].to_numpy().tolist())
    assert np.array(rows) == pytest.approx(np.array(THEN["shop"][folder]))
    write_report(FORMAT_2 / folder, tmp_path / "report.html")
    assert "mcusia-plus" in (tmp_path / "report.html").read_text()


def test_a_run_of_format_2_can_be_rolled_back_to(spark, tmp_path):
    output = shutil.copytree(FORMAT_2 / "lists", tmp_path / "lists")
    assert rollback(output)["run_id"] == "first"
    assert current_lists(output).count() == 5 * 10


def test_a_partial_folder_is_refused_by_name(saved):
    next(saved.glob("*/users-*")).unlink()
    with pytest.raises(InputError, match=r"users-00000\.parquet is missing"):
        load(saved)
    (saved / "model.json").unlink()
    with pytest.raises(InputError, match=r"no model\.json"):
        load(saved)


def test_a_newer_format_is_refused(saved):
    index = json.loads((saved / "model.json").read_text())
    (saved / "model.json").write_text(json.dumps(index | {"format": 3}))
    with pytest.raises(InputError, match="format 3"):
        load(saved)


def test_a_saved_models_own_settings_cannot_change(saved):
    with pytest.raises(InputError, match=r"model\.rank"):
        load(saved, {"model.rank": 3})


def test_saving_again_keeps_one_earlier_version_and_foreign_files(saved):
    (saved / "notes.txt").write_text("mine")
    for _ in range(3):
        load(saved).save(saved)
    assert len([path for path in saved.iterdir() if path.is_dir()]) == 2
    assert (saved / "notes.txt").read_text() == "mine"
    assert {path.suffix for path in saved.glob("*/*")} == {".parquet"}
