import json
import shutil

import pandas as pd
import pytest

from mcusia_spark import InputError, current_lists, load
from tests.helpers import ROOT, as_pandas, lists_of

FORMAT_1 = ROOT / "tests" / "fixtures" / "format-1"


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
