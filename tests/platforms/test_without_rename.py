import json
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

from mcusia_spark.errors import InputError
from mcusia_spark.io.storage import Location
from tests.helpers import SPARK_HOME, lists_of
from tests.platforms.support import Driver, program, two_nights_and_a_rollback

pytestmark = pytest.mark.platform


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    folder = tmp_path_factory.mktemp("flat")
    source = Path(__file__).with_name("FlatFileSystem.java")
    # Spark 3.5 runs on an older Java than the compiler's.
    options = ["--release", "17", "-proc:none", "-cp", SPARK_HOME / "jars" / "*", "-d", folder]
    subprocess.run([program("javac"), *options, source], check=True)
    with Driver(folder, {"spark.hadoop.fs.flat.impl": "FlatFileSystem"}, [str(folder)]) as started:
        yield started


def test_two_nights(driver, tmp_path):
    def lists():
        current = json.loads((tmp_path / "out" / "current.json").read_text())
        return lists_of(current["recommendations"].removeprefix("flat://"))

    def append(rows):
        rows.to_parquet(tmp_path / "ratings" / f"{len(rows)}.parquet")

    (tmp_path / "ratings").mkdir()
    ratings, model, out = (f"flat://{tmp_path}/{name}" for name in ("ratings", "model", "out"))
    two_nights_and_a_rollback(driver, ratings, append, model, out, lists)


@pytest.mark.core
def test_a_file_is_old_or_new_wherever_its_writer_dies(driver, tmp_path):
    def die_at_each_step(spark):
        file, seen = Location.of(f"flat://{tmp_path}/current.json", spark), []
        for changes in range(8):
            file.write_text("old")
            spark._jvm.System.setProperty("changes", str(changes))
            with suppress(InputError):
                file.write_text("new")
            spark._jvm.System.clearProperty("changes")
            seen.append((file.exists() and file.read_bytes(), (tmp_path / file.name).exists()))
        return seen

    assert set(driver.call(die_at_each_step)) == {(b"old", True), (b"old", False), (b"new", True)}
