import json
import os
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from mcusia_spark.cli import app
from mcusia_spark.data.demo import demo_tables
from mcusia_spark.engine.session import start_session

# No test may look for cloud credentials on the network.
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# These run many whole jobs each. `scripts/test -m ''` includes them.
SLOW = (
    "tests/faults/",
    "tests/report/",
    "tests/evaluation/test_backtest.py",
    "tests/evaluation/test_commands.py",
    "tests/io/test_spellings.py",
    "tests/models/test_comparisons.py",
    "tests/models/test_mcusia.py",
    "tests/models/test_new_items.py",
    "tests/publishing/test_forgetting.py",
    "tests/publishing/test_week.py",
    "tests/test_docs.py",
    "tests/test_ml.py",
)


def pytest_itemcollected(item):
    if item.nodeid.startswith(SLOW):
        item.add_marker(pytest.mark.slow)


@pytest.fixture(scope="session")
def spark(tmp_path_factory):
    warehouse = tmp_path_factory.mktemp("warehouse")
    with pytest.MonkeyPatch.context() as patch:
        arguments = f"--conf spark.sql.warehouse.dir={warehouse} pyspark-shell"
        patch.setenv("PYSPARK_SUBMIT_ARGS", arguments)
        session = start_session("local[2]")
    session.conf.set("spark.sql.shuffle.partitions", "2")
    return session


@pytest.fixture(scope="session")
def demo():
    return demo_tables(users=120)


@pytest.fixture(scope="session")
def demo_files(demo, tmp_path_factory):
    """The options that name the demo's three tables."""
    folder, options = tmp_path_factory.mktemp("demo"), []
    for name, table in demo._asdict().items():
        table.to_parquet(folder / f"{name}.parquet")
        options += [f"--{name}", folder / f"{name}.parquet"]
    return options


@pytest.fixture(scope="session")
def mcusia(spark):
    """Call the command in this process, and check its exit status."""

    def call(*arguments, status=0, as_json=True):
        words = [*map(str, arguments), *(["--json"] if as_json else [])]
        result = CliRunner().invoke(app, words, catch_exceptions=False)
        assert result.exit_code == status, result.output
        printed = json.loads(result.stdout) if as_json else result.stdout
        return SimpleNamespace(out=printed, err=result.stderr)

    return call


@pytest.fixture
def write(tmp_path):
    def written(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return written
