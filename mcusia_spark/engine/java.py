"""Refuse a Java that this Spark cannot run on, before it fails with a stack trace."""

import os
import re
import shutil
import subprocess
import sys

import pyspark

from mcusia_spark.errors import InputError


def require_java() -> None:
    spark = tuple(map(int, pyspark.__version__.split(".")[:2]))
    version = _java_version()
    if spark < (4, 0):
        # Its Arrow cannot allocate a buffer from Java 21 on.
        wanted, best, fits = "Java 8, 11 or 17", 17, 8 <= version < 21
    elif spark < (4, 2):
        # Its Hadoop calls `Subject.getSubject`, which fails from Java 23 on.
        wanted, best, fits = "Java 17 or 21", 21, 17 <= version < 23
    else:
        wanted, best, fits = "Java 17 or newer", 25, version >= 17
    if fits:
        return
    install = {
        "darwin": f"brew install --cask temurin@{best}",
        "win32": f"winget install EclipseAdoptium.Temurin.{best}.JRE",
    }.get(sys.platform, f"sudo apt-get install openjdk-{best}-jre-headless")
    found = f"Java {version}" if version else "none"
    raise InputError(
        f"Spark {pyspark.__version__} needs {wanted}, and finds {found}. "
        f"Point JAVA_HOME at one, or install it with: {install}"
    )


def _java_version() -> int:
    """The major version of the Java that Spark would start; 0 if there is none."""
    home = os.environ.get("JAVA_HOME")
    java = shutil.which("java", path=f"{home}/bin" if home else None)
    said = subprocess.run([java, "-version"], capture_output=True, text=True).stderr if java else ""
    # Java 8 calls itself 1.8.
    version = re.search(r'version "(?:1\.)?(\d+)', said)
    return int(version[1]) if version else 0
