"""How a command tells a platform or a scheduler that it has ended, and what it needs to start."""

import json
import os
import subprocess
import sys

import pyspark
import pytest

from mcusia_spark import InputError
from mcusia_spark.cli import main
from mcusia_spark.engine import session
from tests.helpers import ROOT


@pytest.fixture
def outcome(tmp_path):
    file = tmp_path / "outcome.json"
    file.write_text('{"status": "succeeded", "exit_status": 0}')
    return file


@pytest.mark.core
def test_a_success_returns_and_is_recorded(spark, demo_files, outcome):
    assert main(["check", *map(str, demo_files[:2]), "--outcome", str(outcome)]) is None
    record = json.loads(outcome.read_text())
    assert (record["status"], record["exit_status"], record["command"]) == ("succeeded", 0, "check")
    assert record["result"]["data"]["users"] > 0


@pytest.mark.parametrize(
    ("mistake", "cause"),
    [
        (["--ratings", "/nowhere.csv"], "nowhere.csv"),
        (["--set", "lists.top_n=0"], "top_n"),
        (["--no-such-option"], "--no-such-option"),
    ],
)
def test_a_failure_replaces_an_earlier_success(spark, outcome, mistake, cause):
    with pytest.raises(SystemExit, match="2"):
        main(["check", *mistake, f"--outcome={outcome}"])
    record = json.loads(outcome.read_text())
    assert (record["status"], record["exit_status"]) == ("failed", 2)
    assert cause in record["error"]


def test_a_killed_job_leaves_no_success(spark, outcome, monkeypatch):
    def killed(**_):
        raise KeyboardInterrupt

    monkeypatch.setattr("mcusia_spark.check", killed)
    with pytest.raises(SystemExit):
        main(["check", "--outcome", str(outcome)])
    record = json.loads(outcome.read_text())
    assert (record["status"], record["exit_status"]) == ("running", None)


@pytest.mark.parametrize("module", ["typer", "scipy", "pyspark"])
def test_a_library_that_the_driver_lacks_is_named(module):
    script = f"import runpy, sys; sys.modules['{module}'] = None; runpy.run_path('jobs/fit.py')"
    command = [sys.executable, "-c", script, "--model-dir", "model"]
    ended = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert ended.returncode == 2
    assert f"lacks {module}." in ended.stderr
    assert "Traceback" not in ended.stderr


@pytest.mark.parametrize(
    ("spark_version", "java", "fits"),
    [
        ("3.5.2", "1.8.0_402", True),
        ("3.5.2", "17.0.1", True),
        ("3.5.2", "21.0.2", False),
        ("4.0.0", "11.0.2", False),
        ("4.0.0", "21.0.2", True),
        ("4.1.4", "25.0.3", False),
        ("4.3.0", "25.0.3", True),
        ("4.3.0", "11.0.2", False),
    ],
)
def test_java_must_fit_spark(spark_version, java, fits, write, monkeypatch):
    program = write(f"#!/bin/sh\necho 'openjdk version \"{java}\"' >&2\n", "bin/java")
    program.chmod(0o755)
    monkeypatch.setenv("JAVA_HOME", str(program.parent.parent))
    monkeypatch.setattr(pyspark, "__version__", spark_version)
    if fits:
        assert session._launching("yarn", local=False)["spark.master"] == "yarn"
    else:
        with pytest.raises(InputError, match=f"finds Java {java[:2]}"):
            session._launching("yarn", local=False)


def test_a_system_without_sysconf_gets_a_driver_of_usual_size(monkeypatch):
    monkeypatch.delattr(os, "sysconf")
    assert session._launching("yarn", local=False)["spark.driver.memory"] == "2730m"
