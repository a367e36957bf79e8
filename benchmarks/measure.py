"""Time a whole process, and watch the memory of it and all its children."""

import json
import os
import subprocess
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import psutil
import pyspark

ROOT = Path(__file__).resolve().parent.parent
HEAP = os.environ.get("DRIVER_MEMORY", "8g")


@dataclass(order=True)
class Measurement:
    seconds: float
    gigabytes: float
    stages: dict[str, float] = field(compare=False)

    def __str__(self) -> str:
        stages = ", ".join(f"{name} {seconds:.1f}" for name, seconds in self.stages.items())
        return f"{self.seconds:.1f} s, {self.gigabytes:.1f} GB" + (f" ({stages})" if stages else "")


def submit(script: Path, *arguments: object, master: str = "local[2]") -> list[object]:
    options = ["--master", master, "--driver-memory", HEAP, "--conf", "spark.log.level=ERROR"]
    # MLlib's implicit ALS can overflow the default stack.
    options += ["--driver-java-options", "-Xss8m"]
    return ["spark-submit", *options, script, *arguments]


def job(name: str, *arguments: object, master: str = "local[2]") -> list[object]:
    return submit(ROOT / "jobs" / f"{name}.py", *arguments, "--json", master=master)


def measure(command: list[object]) -> Measurement:
    unpinned = {key: value for key, value in os.environ.items() if not key.startswith("OPENBLAS_")}
    # A local cluster starts its executors from these.
    unpinned |= {"SPARK_HOME": str(Path(pyspark.__file__).parent), "SPARK_SCALA_VERSION": "2.13"}
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        start, peak = time.perf_counter(), 0
        process = psutil.Popen(list(map(str, command)), stdout=out, stderr=err, env=unpinned)
        while process.returncode is None:
            with suppress(psutil.Error):
                family = [process, *process.children(recursive=True)]
                peak = max(peak, sum(member.memory_info().rss for member in family))
            with suppress(subprocess.TimeoutExpired, psutil.TimeoutExpired):
                process.wait(0.25)
        seconds = time.perf_counter() - start
        out.seek(0)
        err.seek(0)
        printed = out.read()
        if process.returncode:
            raise SystemExit(f"{command} failed:\n{printed[-2000:]}{err.read()[-2000:]}")
    stages = json.loads(printed).get("seconds", {}) if printed.startswith("{") else {}
    return Measurement(seconds, peak / 1e9, stages)


def medians(commands: dict[str, list[object]], repeats: int) -> dict[str, Measurement]:
    """The commands take turns, so that a slow minute falls on all alike."""
    rounds = []
    for number in range(1, repeats + 1):
        rounds.append({name: measure(call) for name, call in commands.items()})
        times = ", ".join(f"{name} {run.seconds:.1f} s" for name, run in rounds[-1].items())
        print(f"  round {number}: {times}", flush=True)
    found = {}
    for name in commands:
        runs = sorted(each[name] for each in rounds)
        middle, peak = runs[len(runs) // 2], max(run.gigabytes for run in runs)
        found[name] = Measurement(middle.seconds, peak, middle.stages)
        print(f"  {name}: {found[name]}", flush=True)
    return found
