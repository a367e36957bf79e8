import pandas as pd
import pytest

from mcusia_spark import load_config
from mcusia_spark.evaluation import papers


def test_the_first_papers_sweep_writes_tables_and_plots(mcusia, demo_files, tmp_path, monkeypatch):
    monkeypatch.setattr(papers, "CLUSTERS", (30,))
    tables = mcusia("reproduce", "mcusia", *demo_files, "--output", tmp_path).out["tables"]
    assert pd.read_csv(tmp_path / "mcusia-alpha.csv").to_dict("records") == tables["alpha"]
    assert "<svg" in (tmp_path / "mcusia-clusters.svg").read_text()
    maes = [row["mae"] for row in tables["alpha"]]
    assert maes[0] != maes[-1]
    assert all(0.1 < mae < 0.3 for mae in maes)
    mcusia("report", tmp_path, "--output", tmp_path / "report.html")
    assert "5-fold" in (tmp_path / "report.html").read_text()


def test_the_second_papers_sweep_matches_a_plain_evaluation(
    mcusia, demo_files, tmp_path, monkeypatch
):
    for name, points in {"KNN_BASELINES": ("pcc",), "LAMBDAS": (0.5,), "GROUPS": (50,)}.items():
        monkeypatch.setattr(papers, name, points)
    tables = mcusia("reproduce", "smcug", *demo_files, "--output", tmp_path).out["tables"]
    swept = next(
        row for row in tables["neighbours"] if (row["model"], row["neighbours"]) == ("pcc", 5)
    )
    protocol = [
        "--split",
        "per-user",
        "--set",
        "evaluation.test_share=0.1",
        "--set",
        "model.neighbours=5",
    ]
    plain = mcusia("evaluate", *demo_files, "--model", "pcc", *protocol).out["models"]
    assert swept["mae"] == pytest.approx(plain["pcc"]["metrics"]["mae"]["value"], abs=1e-5)
    assert list(plain) == ["pcc", "popular"]


def test_tuning_mends_a_bad_setting_and_writes_it(mcusia, demo_files, tmp_path):
    call = ["--model", "bias", "--metric", "rmse", "--trials", 2, "--set", "model.prior=5000"]
    found = mcusia("tune", *demo_files, *call, "--output", tmp_path / "best.toml").out
    assert found["gain"] > 0.03
    assert found["test"]["tuned"]["value"] != found["validation"]["tuned"]
    tuned = load_config(tmp_path / "best.toml").model
    assert (tuned.name, tuned.prior) == ("bias", found["best"]["prior"])
