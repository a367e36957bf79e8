"""Real servers on loopback: a standalone Spark cluster, Spark Connect, and an S3 store."""

import json
import os
import shutil
import signal
import subprocess
import sys
import sysconfig
import venv
from contextlib import ExitStack, suppress
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from pyarrow import fs

from mcusia_spark.data.demo import demo_tables
from tests.helpers import (
    ROOT,
    SPARK_HOME,
    free_port,
    listening,
    lists_of,
    spark_environment,
    start,
    wait_for,
)

QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


@pytest.fixture
def server():
    def stop(process):
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()

    with ExitStack() as stack:

        def started(*command, **options):
            stack.callback(stop, process := start(*command, **QUIET, **options))
            return process

        yield started


def python_without_the_package(folder):
    """It sees our dependencies, but not the .pth file by which the package is installed."""
    venv.create(folder)
    (site,) = folder.glob("lib/*/site-packages")
    (site / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    return folder / "bin" / "python"


def test_a_standalone_cluster_survives_a_lost_executor(mcusia, server, tmp_path):
    psutil = pytest.importorskip("psutil")
    demo_tables(users=4_000).ratings.to_parquet(tmp_path / "ratings.parquet")
    options = ["--ratings", tmp_path / "ratings.parquet", "--output", tmp_path / "out"]
    expected = lists_of(mcusia("run", *options).out["recommendations"])

    port, env = free_port(), spark_environment(python_without_the_package(tmp_path / "bare"))
    url, daemon = f"spark://127.0.0.1:{port}", [SPARK_HOME / "bin" / "spark-class"]
    places = {"env": env, "cwd": tmp_path}
    on_loopback = ["--host", "127.0.0.1", "--webui-port", 0]
    server(*daemon, "org.apache.spark.deploy.master.Master", *on_loopback, "--port", port, **places)
    wait_for(lambda: listening(port))
    worker = [*daemon, "org.apache.spark.deploy.worker.Worker", *on_loopback, "-c", 1, "-m", "1g"]
    workers = [server(*worker, "-d", tmp_path / name, url, **places) for name in "ab"]
    submit = [
        SPARK_HOME / "bin" / "spark-submit",
        "--master",
        url,
        "--conf",
        "spark.ui.enabled=false",
    ]
    job = [ROOT / "jobs" / "run.py", *options, "--json"]

    unshipped = start(*submit, *job, **places)
    assert "executors' Python lacks mcusia_spark" in unshipped.communicate(timeout=150)[1]
    assert unshipped.returncode == 2

    package = shutil.make_archive(tmp_path / "mcusia_spark", "zip", ROOT, "mcusia_spark")
    process = start(*submit, "--py-files", package, *job, **places)
    assert any(line.startswith("read: done") for line in process.stderr)
    executors = [child for each in workers for child in psutil.Process(each.pid).children()]
    executors[0].kill()
    printed, _ = process.communicate(timeout=150)
    assert process.returncode == 0
    assert lists_of(json.loads(printed)["recommendations"]) == expected


CONNECT = """
import sys
from pyspark.sql import SparkSession
import mcusia_spark
from mcusia_spark.cli import app

output, *files = sys.argv[1:]
builder = SparkSession.builder.config("spark.connect.grpc.binding.address", "127.0.0.1")
spark = builder.config("spark.sql.shuffle.partitions", 2).remote("local[2]").getOrCreate()
assert "connect" in type(spark).__module__
app(["run", *files, "--output", output], standalone_mode=False)
ratings = spark.read.parquet(files[1])
model = mcusia_spark.fit(ratings, config={"model.name": "mcusia"})
assert model.predict(ratings.limit(7)).count() == 7
assert mcusia_spark.evaluate(ratings, models=["popular"])["models"]["popular"]["metrics"]["ndcg"]
"""


def test_spark_connect(mcusia, demo, demo_files, tmp_path):
    pytest.importorskip("grpc")
    demo.items.to_csv(tmp_path / "items.csv", index=False)
    files = [*demo_files, "--items", tmp_path / "items.csv"]
    process = start(sys.executable, "-c", CONNECT, tmp_path / "remote", *files, cwd=tmp_path)
    _, errors = process.communicate(timeout=150)
    assert process.returncode == 0, errors[-3000:]
    remote = json.loads((tmp_path / "remote" / "current.json").read_text())
    local = mcusia("run", *files, "--output", tmp_path / "local").out
    assert lists_of(remote["recommendations"]) == lists_of(local["recommendations"])


ON_S3 = """
import contextlib, os, sys
from mcusia_spark.cli import app
from mcusia_spark.io.storage import Location

part = Location.of("s3://bucket/part")
part.write_text("the first attempt")
with contextlib.suppress(MemoryError), part.create() as second_attempt:
    second_attempt.write(b"the sec")
    raise MemoryError
assert part.read_bytes() == b"the first attempt"
assert part.parent.names() == ["part"]

def call(*words):
    return app([*words, "--json"], standalone_mode=False)

call("fit", *sys.argv[1:], "--model-dir", "s3a://bucket/model")
nightly = ["recommend", "--model-dir", "s3a://bucket/model", "--output", "s3a://bucket/out"]
for name in "abc":
    call(*nightly, "--run-id", name, "--set", "output.keep_runs=2")
assert call(*nightly, "--run-id", "d", "--for-users", "one.csv") == 3
call("rollback", "s3a://bucket/out")
keys = "{AWS_ACCESS_KEY_ID}:{AWS_SECRET_ACCESS_KEY}".format_map(os.environ)
server = f"region=us-east-1&endpoint_override={os.environ['AWS_ENDPOINT_URL']}"
assert call(*nightly[:-1], f"s3://{keys}@bucket/keyed?{server}") is None
"""


def test_publishing_on_an_object_store(mcusia, demo_files, server, write, tmp_path):
    if not shutil.which("minio"):
        pytest.skip("minio is not installed")
    port, user, secret = free_port(), "tester", "not-a-secret"
    env = spark_environment() | {
        "MINIO_ROOT_USER": user,
        "MINIO_ROOT_PASSWORD": secret,
        "MINIO_UPDATE": "off",
        "MINIO_BROWSER": "off",
        "AWS_ACCESS_KEY_ID": user,
        "AWS_SECRET_ACCESS_KEY": secret,
        "AWS_REGION": "us-east-1",
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{port}",
    }
    (tmp_path / "store" / "bucket").mkdir(parents=True)
    server(
        "minio",
        "server",
        "--address",
        f"127.0.0.1:{port}",
        tmp_path / "store",
        env=env | {"HOME": str(tmp_path)},
    )
    wait_for(lambda: listening(port))
    write("user_id\n1\n", "one.csv")
    process = start(sys.executable, "-c", ON_S3, *demo_files, env=env, cwd=tmp_path)
    printed, errors = process.communicate(timeout=240)
    assert process.returncode == 0, errors[-3000:]
    assert '"s3://bucket/keyed/runs/' in printed
    assert secret not in printed + errors

    s3 = fs.S3FileSystem(
        access_key=user,
        secret_key=secret,
        region="us-east-1",
        endpoint_override=env["AWS_ENDPOINT_URL"],
    )
    current = json.loads(s3.open_input_stream("bucket/out/current.json").read())
    stored = pq.read_table(current["recommendations"].removeprefix("s3a://"), filesystem=s3)
    local = mcusia("run", *demo_files, "--output", tmp_path / "local").out
    assert current["run_id"] == "b"
    assert lists_of(stored.to_pandas()) == lists_of(local["recommendations"])
    runs = s3.get_file_info(fs.FileSelector("bucket/out/runs"))
    assert sorted(Path(run.path).name for run in runs) == ["b", "c", "d"]
