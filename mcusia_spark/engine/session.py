"""The Spark session of a command, and what the library asks of any session."""

import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from pyspark.sql import SparkSession

from mcusia_spark.errors import InputError

# Settings that a command chooses unless whoever submitted it has.
_DEFAULTS = {
    "spark.log.level": "OFF",
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.maxResultSize": "0",
    "spark.sql.legacy.javaCharsets": "true",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "65536",
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
_CORES_BEHIND_CONNECT = 8


def submitted() -> bool:
    """Whether `spark-submit` started this process."""
    return "PYSPARK_GATEWAY_PORT" in os.environ


def start_session(master: str | None = None) -> SparkSession:
    """The running session, the submitter's, a Connect one, or a local one sized to the machine."""
    if running := SparkSession.getActiveSession():
        return running
    remote = master if master and master.startswith("sc://") else os.environ.get("SPARK_REMOTE")
    if remote:
        return SparkSession.builder.remote(remote).getOrCreate()
    settings = _unless_submitted(_DEFAULTS) if submitted() else _DEFAULTS | _standalone(master)
    try:
        return SparkSession.builder.config(map=dict(settings)).getOrCreate()
    except Exception as error:
        if master:
            raise InputError(f"cannot start Spark with --master {master}") from error
        raise


def submitter_jvm() -> Any:
    from pyspark import SparkContext

    SparkContext._ensure_initialized()
    return SparkContext._jvm


def cores(spark: SparkSession) -> int:
    if is_connect(spark):
        return _CORES_BEHIND_CONNECT
    return spark.sparkContext.defaultParallelism


def is_connect(spark: SparkSession) -> bool:
    return "connect" in type(spark).__module__.split(".")


def together(*jobs: Callable[[], Any]) -> list[Any]:
    """Run Spark actions side by side, so that their fixed costs overlap."""
    with ThreadPoolExecutor(max(len(jobs), 1)) as threads:
        return [future.result() for future in [threads.submit(job) for job in jobs]]


def _unless_submitted(settings: dict[str, str]) -> dict[str, str]:
    stated = submitter_jvm().java.lang.System.getProperty
    return {key: value for key, value in settings.items() if stated(key) is None}


def _standalone(master: str | None) -> dict[str, str]:
    _require_java()
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    settings = {"spark.app.name": "mcusia", "spark.master": master or "local[*]"}
    if not settings["spark.master"].startswith("local"):
        return settings
    os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20
    quiet = Path(__file__).with_name("log4j2.properties").as_uri()
    return settings | {
        "spark.driver.memory": f"{max(1024, memory // 3)}m",
        "spark.driver.extraJavaOptions": f"-Dlog4j2.configurationFile={quiet}",
        "spark.sql.shuffle.partitions": str(2 * (os.cpu_count() or 1)),
        "spark.ui.enabled": "false",
    }


def _require_java() -> None:
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=f"{home}/bin" if home else None)
    said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    version = re.search(r'version "(\d+)', said)
    if not version or int(version[1]) < 17:
        mac = sys.platform == "darwin"
        install = "brew install --cask temurin@17" if mac else "sudo apt-get install default-jre"
        raise InputError(f"Spark needs Java 17 or newer. Install it with: {install}")
