"""Turn Spark's long failures into short errors, where the caller can mend the cause."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from py4j.protocol import Py4JError
from pyspark.errors import PySparkException

from mcusia_spark.errors import InputError

_UNREADABLE = re.compile(
    r"\[(?:FAILED_READ_FILE|CANNOT_READ_FILE_FOOTER)[^\]]*\] (.*?)(?: SQLSTATE|$)"
    r"|(Encountered error while reading file .*|Could not read footer for file.*)"
    r"|(Unexpected end of input stream|Malformed records are detected.*)",
    re.MULTILINE,
)


@contextmanager
def explained_failures(reading: str | None = None) -> Iterator[None]:
    """Any failure while `reading` an input is that input's; elsewhere only known ones are."""
    try:
        yield
    except (PySparkException, Py4JError) as error:
        text = str(error)
        if missing := re.search(r"ModuleNotFoundError: No module named '(\w+)", text):
            raise InputError(
                f"the executors' Python lacks {missing[1]}. Install mcusia-spark there, or ship it "
                "with --py-files and its dependencies with --archives (see docs/cluster.md)"
            ) from None
        if ours := re.search(r"mcusia_spark\.errors\.InputError: (.*)", text):
            raise InputError(ours[1]) from None
        if unreadable := _UNREADABLE.search(text):
            cause = next(filter(None, unreadable.groups()))[:400]
            raise InputError(f"{reading or 'an input'} is damaged or cut short: {cause}") from None
        if reading:
            raise InputError(f"cannot read {reading}: {first_cause(text)}") from None
        raise


def without_secrets(text: str) -> str:
    """Hide the passwords and tokens that a URI may hold."""
    text = re.sub(r"(://[^/:@\s]+:)[^@\s]+@", r"\1***@", text)
    text = re.sub(r"(jdbc:oracle:\w+:[^/@\s]+/)[^@\s]+@", r"\1***@", text)
    return re.sub(r"(?i)((?:password|pwd|secret|token|sig|key)=)[^&;\s]+", r"\1***", text)


def first_cause(text: str) -> str:
    lines = [line.strip(": ") for line in text.splitlines() if line.strip()]
    told = [line for line in lines if not line.startswith("An error occurred while calling")]
    return without_secrets(re.sub(r" SQLSTATE.*", "", (told or lines)[0]))[:400]
