"""The Spark session of a command, and what the library asks of any session."""

import os
import re
import shutil
import sys
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib import import_module
from importlib.metadata import distributions
from pathlib import Path
from threading import Thread
from typing import Any, TypeAlias

import pyspark
from py4j.protocol import Py4JError
from pyspark.errors import PySparkRuntimeError
from pyspark.sql import SparkSession

from mcusia_spark.engine.failures import first_cause, without_secrets
from mcusia_spark.engine.java import require_java
from mcusia_spark.engine.submitter import submitted, submitter_jvm
from mcusia_spark.errors import InputError

Spark: TypeAlias = SparkSession | str | None
"""A session, or the master of one to start."""

# Any of these may give a session that is yet to start another default file system.
_CONFIGURING = (
    "HADOOP_CONF_DIR",
    "YARN_CONF_DIR",
    "SPARK_CONF_DIR",
    "SPARK_DIST_CLASSPATH",
    "SPARK_REMOTE",
    "PYSPARK_SUBMIT_ARGS",
)
_BATCH_BYTES = "spark.sql.execution.arrow.maxBytesPerBatch"
# A pass over the blocks takes twice as long in larger batches, which fault in new memory.
_A_FEW_BLOCKS = str(1 << 21)
_UNLIMITED = str(2**31 - 1)
# Settings that a command chooses unless whoever submitted it has.
_DEFAULTS = {
    "spark.ui.showConsoleProgress": "false",
    "spark.driver.maxResultSize": "0",
    "spark.sql.legacy.javaCharsets": "true",
    # pandas writes times in nanoseconds.
    "spark.sql.legacy.parquet.nanosAsLong": "true",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "32768",
    _BATCH_BYTES: _A_FEW_BLOCKS,
    # glibc would give each large array back to the system, and then fault its pages in again.
    "spark.executorEnv.MALLOC_MMAP_THRESHOLD_": str(32 << 20),
    "spark.executorEnv.MALLOC_TRIM_THRESHOLD_": str(256 << 20),
    "spark.python.sql.dataFrameDebugging.enabled": "false",
}
_IN_ONE_PROCESS = {
    "spark.sql.shuffle.partitions": str(4 * (os.cpu_count() or 1)),
    "spark.sql.adaptive.enabled": "false",
    # No other machine could be nearer to the data, so no task should wait for one.
    "spark.locality.wait": "0",
    # Nothing crosses a network, and compressing costs more than the disk does.
    "spark.shuffle.compress": "false",
    "spark.ui.enabled": "false",
}
_CORES_BEHIND_CONNECT = 8
_BLOCKS_IN_A_TASK = 8
_LEAST_DRIVER_MEGABYTES = 1024
# Where the system does not tell its memory, as on Windows.
_ASSUMED_MEGABYTES = 8 * 1024
EVERYTHING = "mcusia_spark.publishing.run"


def start_session(master: str | None = None) -> SparkSession:
    """The running session, the submitter's, a Connect one, or a local one sized to the machine."""
    with suppress(PySparkRuntimeError):
        return SparkSession.active()
    remote = master if master and master.startswith("sc://") else os.environ.get("SPARK_REMOTE")
    if remote:
        return SparkSession.builder.remote(remote).getOrCreate()
    stated = submitter_jvm().java.lang.System.getProperty if submitted() else dict[str, str]().get
    master = stated("spark.master") or master or "local[*]"
    local = bool(re.fullmatch(r"local(\[.*\])?", master))
    settings = _DEFAULTS | (_IN_ONE_PROCESS if local else {})
    if local and _workers_find_the_package():
        settings["spark.python.daemon.module"] = "mcusia_spark.engine.daemon"
    if not submitted():
        settings |= _launching(master, local)
    builder = SparkSession.builder.config(map={k: v for k, v in settings.items() if not stated(k)})
    # NumPy, SciPy and pandas load while the JVM starts, and again in a worker while it plans.
    loaders = [Thread(target=import_module, args=[EVERYTHING])]
    if submitted():
        loaders.append(Thread(target=_load_spark_sql))
    for loader in loaders:
        loader.start()
    try:
        spark = builder.getOrCreate()
    except Py4JError as error:
        cause = first_cause(str(error))
        raise InputError(f"cannot start Spark on {without_secrets(master)}: {cause}") from None
    for loader in loaders:
        loader.join()
    if local:
        Thread(target=_start_a_worker, args=[spark]).start()
    return spark


def session_from(spark: Spark) -> SparkSession:
    return start_session(spark) if spark is None or isinstance(spark, str) else spark


def has_local_disk(spark: Spark) -> bool:
    """Whether Spark takes a path without a scheme to be on this machine's disk."""
    if spark is None and not _may_be_configured():
        return True
    session: Any = session_from(spark)
    if is_connect(session):
        return False
    default = session._jsparkSession.sessionState().newHadoopConf().get("fs.defaultFS")
    return default.startswith("file:")


def _may_be_configured() -> bool:
    with suppress(PySparkRuntimeError):
        return bool(SparkSession.active())
    home = Path(os.environ.get("SPARK_HOME", pyspark.__path__[0]))
    return submitted() or any(map(os.environ.get, _CONFIGURING)) or (home / "conf").is_dir()


def cores(spark: SparkSession) -> int:
    if is_connect(spark):
        return _CORES_BEHIND_CONNECT
    return spark.sparkContext.defaultParallelism


def task_count(spark: SparkSession, blocks: int) -> int:
    """A task for each core, and more where that would give one task too many blocks."""
    return min(blocks, max(cores(spark), blocks // _BLOCKS_IN_A_TASK))


def is_connect(spark: SparkSession) -> bool:
    return "connect" in type(spark).__module__.split(".")


def activate(spark: Any) -> None:
    """Make a session this thread's own. Some sources, such as Iceberg, read its settings so."""
    if not is_connect(spark):
        spark._jvm.org.apache.spark.sql.SparkSession.setActiveSession(spark._jsparkSession)


@contextmanager
def many_short_rows(spark: SparkSession) -> Iterator[None]:
    """Lifts our limit on a batch, under which Spark 4 adds up its size again after every row."""
    limited = spark.conf.get(_BATCH_BYTES, None) == _A_FEW_BLOCKS
    if limited:
        spark.conf.set(_BATCH_BYTES, _UNLIMITED)
    try:
        yield
    finally:
        if limited:
            spark.conf.set(_BATCH_BYTES, _A_FEW_BLOCKS)


def together(*jobs: Callable[[], Any]) -> list[Any]:
    """Run Spark actions side by side, so that their fixed costs overlap."""
    with ThreadPoolExecutor(max(len(jobs), 1)) as threads:
        return [future.result() for future in [threads.submit(job) for job in jobs]]


def _workers_find_the_package() -> bool:
    """Whether they run this Python, in which it is installed, and not only shipped with the job."""
    python = shutil.which(os.environ.get("PYSPARK_PYTHON", sys.executable))
    same_python = bool(python) and Path(str(python)).parent == Path(sys.executable).parent
    return same_python and any(distributions(name="mcusia-spark"))


def _load_spark_sql() -> None:
    """The first query would wait over a second for these classes. Another Spark may lack them."""
    sql = submitter_jvm().org.apache.spark.sql
    with suppress(Py4JError, TypeError):
        sql.internal.SQLConf.get()
        sql.catalyst.analysis.FunctionRegistry.builtin()
        sql.util.ArrowUtils.rootAllocator()
        sql.catalyst.expressions.UnsafeProjection.create(sql.types.StructType())


def _start_a_worker(spark: SparkSession) -> None:
    # Whatever fails here fails again, and is explained, in the first real job.
    with suppress(Exception):
        from mcusia_spark.engine.partitioned import Partitioned

        modules = Partitioned.of(spark, [EVERYTHING], 1)
        modules.map(lambda name: bool(import_module(name))).collect()


def _launching(master: str, local: bool) -> dict[str, str]:
    require_java()
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    if local:
        os.environ.setdefault("SPARK_LOCAL_IP", "127.0.0.1")
    quiet = Path(__file__).with_name("log4j2.properties").as_uri()
    return {
        "spark.app.name": "mcusia",
        "spark.master": master,
        "spark.driver.memory": f"{max(_LEAST_DRIVER_MEGABYTES, _megabytes() // 3)}m",
        "spark.log.level": "OFF",
        "spark.driver.extraJavaOptions": f"-Dlog4j2.configurationFile={quiet}",
    }


def _megabytes() -> int:
    """Of this machine's memory."""
    try:
        return os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") >> 20
    except (AttributeError, ValueError):
        return _ASSUMED_MEGABYTES
