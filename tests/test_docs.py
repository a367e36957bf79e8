"""The manual's commands and the notebooks work as written."""

import re
import shlex

import pytest

from mcusia_spark import limits
from tests.helpers import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_examples_run(page, mcusia, demo, tmp_path):
    """`console` and `python` blocks run, on the demo's tables; `sh` blocks need more than those."""
    for name, table in demo._asdict().items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    demo.ratings.iloc[::9].to_csv(tmp_path / "pairs.csv", index=False)
    demo.items.iloc[:5].to_csv(tmp_path / "blocked.csv", index=False)
    # Spark resolves a relative path against its own folder, which a test cannot change.
    paths = r"(\w+\.(csv|html|toml)|out|predicted|model)"
    for block in blocks(page, "console"):
        for line in block.replace("\\\n", " ").splitlines():
            words = shlex.split(line.removeprefix("$ mcusia "), comments=True)
            mcusia(*(tmp_path / w if re.fullmatch(paths, w) else w for w in words), as_json=False)
    scope = {}
    for block in blocks(page, "python"):
        exec(re.sub(f'"{paths}"', rf'"{tmp_path}/\1"', block), scope)
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists(), link


def test_the_limits_are_stated():
    stated = (ROOT / "docs" / "input.md").read_text("utf-8")
    for name, value in vars(limits).items():
        assert not isinstance(value, int) or f"{value:,}" in stated, name


@pytest.mark.parametrize("path", sorted(ROOT.glob("notebooks/*.ipynb")), ids=lambda path: path.stem)
def test_a_notebook_runs_and_draws(path, spark):
    """In this process, on the session that the other tests use."""
    from IPython.core.interactiveshell import InteractiveShell
    from nbformat import read

    shell = InteractiveShell(user_ns={})
    results = [
        shell.run_cell(cell.source) for cell in read(path, 4).cells if cell.cell_type == "code"
    ]
    for result in results:
        result.raise_error()
    charts = [result.result for result in results if hasattr(result.result, "to_html")]
    assert any("$schema" in chart.to_dict() for chart in charts)
