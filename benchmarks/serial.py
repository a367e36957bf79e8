"""The share of a run that more cores would not shorten, from Spark's event log.

python benchmarks/serial.py ARGUMENTS OF `mcusia run`

A moment is serial if no task runs, as while Spark starts or the driver works, or if a stage of
a single task does, even beside others.
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
from measure import job, measure

# In seconds. A shorter task, such as the one that ends a result, does not make its stage parallel.
LEAST_WORK = 0.1


def duration(events: list[dict]) -> float:
    """Of the application, in seconds."""
    times = {event["Event"]: event.get("Timestamp") for event in events}
    return (times["SparkListenerApplicationEnd"] - times["SparkListenerApplicationStart"]) / 1000


def tasks_in(events: list[dict]) -> pd.DataFrame:
    ended = [event for event in events if event["Event"] == "SparkListenerTaskEnd"]
    rows = [
        (end["Stage ID"], end["Task Info"]["Launch Time"], end["Task Info"]["Finish Time"])
        for end in ended
    ]
    tasks = pd.DataFrame(rows, columns=["stage", "start", "end"]).sort_values("start")
    tasks[["start", "end"]] /= 1000
    has_work = tasks.end - tasks.start > LEAST_WORK
    return tasks.assign(in_stage=has_work.groupby(tasks.stage).transform("sum").clip(lower=1))


def covered(tasks: pd.DataFrame) -> float:
    """The seconds in which any of them ran."""
    before = tasks.end.cummax().shift(fill_value=0)
    return (tasks.end - tasks.start.clip(lower=before)).clip(lower=0).sum()


def report(name: str, *arguments: object) -> None:
    with tempfile.TemporaryDirectory() as folder:
        settings = {
            "enabled": "true",
            "dir": folder,
            "compress": "false",
            "rolling.enabled": "false",
        }
        logging = [f"--conf=spark.eventLog.{key}={value}" for key, value in settings.items()]
        submit, *rest = job(name, *arguments)
        run = measure([submit, *logging, *rest])
        (log,) = Path(folder).glob("[!.]*")
        events = list(map(json.loads, log.read_text().splitlines()))
    tasks, seconds = tasks_in(events), duration(events)
    driver = seconds - covered(tasks)
    single = covered(tasks[tasks.in_stage == 1])
    spread = tasks[tasks.in_stage > 1]
    print(run)
    print(f"before and after the application {run.seconds - seconds:.1f} s")
    print(f"start and driver {driver:.1f} s, single tasks {single:.1f} s")
    print(f"serial share {(driver + single) / seconds:.1%}")
    print("core-seconds, by the tasks in a stage:")
    print((spread.end - spread.start).groupby(spread.in_stage).sum().round(1).to_dict())


if __name__ == "__main__":
    report("run", *sys.argv[1:])
