import os
import re
import shutil
import subprocess

import pytest

ATTACK = "<script>document.title='run'</script><img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def page(mcusia, demo, tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    items = demo.items.assign(title=ATTACK + demo.items.title, genres="<b>" + demo.items.genres)
    users = demo.users.assign(occupation="secret-" + demo.users.occupation)
    options = ["--output", folder]
    for name, table in {"ratings": demo.ratings, "items": items, "users": users}.items():
        table.to_parquet(folder / f"{name}.parquet")
        options += [f"--{name}", folder / f"{name}.parquet"]
    mcusia("run", *options, "--top-n", 2)
    mcusia("run", *options, "--top-n", 8)
    mcusia("evaluate", *options, "--set", "evaluation.split=time")
    mcusia("report", folder, "--output", folder / "report.html")
    return folder / "report.html"


def test_the_page_has_every_section_and_no_demographics(page):
    text = page.read_text()
    assert len(re.findall("<h2>", text)) == 8
    assert "<b>25.0%</b>of a list is as last time" in text
    assert "secret-" not in text
    assert not re.search(r"<[^>]*\b(src|href)=", text)


def test_in_a_browser_users_text_stays_text(page, tmp_path):
    if not (browser := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    flags = "headless dump-dom disable-gpu disable-quic no-first-run disable-sync"
    flags += " disable-background-networking disable-component-update"
    flags = [f"--{flag}" for flag in flags.split()] + ["--no-sandbox"] * (os.geteuid() == 0)
    command = [browser, *flags, f"--user-data-dir={tmp_path}", page.as_uri()]
    dom = subprocess.run(command, capture_output=True, text=True, check=True, timeout=120).stdout
    assert "<title>mcusia report" in dom
    assert "&lt;script&gt;" in dom
    assert not re.search("<script|<img", dom)
    assert dom.count("<svg") == 5


def test_a_folder_without_results_is_refused(mcusia, tmp_path):
    assert (
        "holds no published run"
        in mcusia("report", tmp_path, "--output", tmp_path / "a.html", status=2).err
    )


def test_a_log_of_events_leads_with_its_backtest_and_has_no_empty_column(mcusia, demo, tmp_path):
    demo.ratings.drop(columns="rating").to_parquet(tmp_path / "events.parquet")
    options = ["--events", tmp_path / "events.parquet", "--model", "bias", "--output", tmp_path]
    options += ["--set", "model.horizon=30d"]
    mcusia("run", *options)
    result = mcusia("evaluate", *options).out
    mcusia("report", tmp_path, "--output", tmp_path / "report.html")
    page = (tmp_path / "report.html").read_text().partition("<body>")[2]
    assert re.findall("<h2>(.*)</h2>", page)[:2] == [
        "Backtest against the baselines",
        "How old the listed items are",
    ]
    assert f"bias against {result['best_baseline']}, the best baseline" in page
    assert f"<td>{result['models']['trending']['metrics']['ndcg']['value']:.3f}</td>" in page
    assert not re.search("RMSE|MAE|ratings|Rated", page)
