"""Turn Spark's long failures into short errors, and keep secrets out of every message."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from urllib.parse import unquote

from py4j.protocol import Py4JError, Py4JNetworkError
from pyspark.errors import PySparkException

from mcusia_spark.errors import InputError, McusiaError

_UNREADABLE = re.compile(
    r"\[(?:FAILED_READ_FILE|CANNOT_READ_FILE_FOOTER)[^\]]*\] (.*?)(?: SQLSTATE|$)"
    r"|(Encountered error while reading file .*|Could not read footer for file.*)"
    r"|(Unexpected end of input stream|Malformed records are detected.*)",
    re.MULTILINE,
)
_STOPPED = re.compile("SparkContext was shut down|stopped SparkContext")
_URL_START = re.compile(r"(?i)\bjdbc:\w+(?::\w+(?=://))?(?:://)?|\b[a-z][a-z0-9+.-]*://")
_HOST = r"(?:[\w.-]*|\[[0-9a-fA-F:]+\])(?::\d+(?=$|[/?;#]))?"
# Azure names a container, and no user, before the @.
_CONTAINER = re.compile(r"(?i)(?:abfs|wasb)s?://[a-z0-9-]+@")
_PUBLIC_OPTIONS = {"dbtable", "driver", "table", "query", "pathglobfilter"}
_WORD = re.compile(r"[^\W_]+")
_LONGEST_CAUSE = 400


@contextmanager
def explained_failures(
    reading: str | None = None, withheld: Collection[str] = (), writing: str | None = None
) -> Iterator[None]:
    """Any failure while `reading` or `writing` is explained; elsewhere only known ones are.

    No word of `withheld` is repeated from Spark's or a database driver's message.
    """

    def shown(text: str) -> str:
        return _WORD.sub(lambda word: "…" if word[0] in withheld else word[0], first_cause(text))

    try:
        yield
    except (PySparkException, Py4JError) as error:
        text = str(error)
        if "[FAILED_JDBC" in text:
            # Spark 4 keeps the database's own message only in the stack trace.
            trace = getattr(error, "_stackTrace", None) or getattr(error, "_stacktrace", None)
            text = (trace or "").partition("Caused by: ")[2].partition("\n")[0] or text
        if missing := re.search(r"ModuleNotFoundError: No module named '(\w+)", text):
            raise InputError(
                f"the executors' Python lacks {missing[1]}. Install mcusia-spark there, or ship it "
                "with --py-files and its dependencies with --archives (see docs/installing.md)"
            ) from None
        if "java.lang.OutOfMemoryError" in text:
            raise McusiaError(
                "Spark ran out of memory. Raise --driver-memory, and on a cluster "
                "--executor-memory (see docs/cluster.md)"
            ) from None
        if isinstance(error, Py4JNetworkError) or _STOPPED.search(text):
            raise McusiaError(
                "Spark stopped in the middle of a job, which is most often for want of memory. "
                "Its own log says why (see docs/cluster.md)"
            ) from None
        if ours := re.search(r"mcusia_spark\.errors\.InputError: (.*)", text):
            raise InputError(ours[1]) from None
        if unreadable := _UNREADABLE.search(text):
            cause = shown(next(filter(None, unreadable.groups())))
            raise InputError(f"{reading or 'an input'} is damaged or cut short: {cause}") from None
        if reading:
            raise InputError(f"cannot read {reading}: {shown(text)}") from None
        if writing and "PythonException" not in f"{type(error).__name__} {text}":
            innermost = text.rpartition("Caused by: ")[2]
            raise InputError(f"cannot write {writing}: {shown(innermost)}") from None
        if "SQLException" in text or without_secrets(str(error)) != str(error):
            raise McusiaError(f"Spark failed: {shown(text)}") from None
        raise


def without_secrets(text: str) -> str:
    """Of each URL in the text, keep only what is known to be safe: scheme, host, port and path.

    A password may hold any character, so whatever follows an unsafe URL on its line goes too.
    """
    return "\n".join(map(_safe_line, text.split("\n")))


def secret_words(url: str, options: Mapping[str, object]) -> set[str]:
    """The words of a source's URL and reader options that are not known to be safe."""
    public = [without_secrets(url)]
    private = [url, unquote(url)] if public != [url] else []
    for key, value in options.items():
        (public if key.lower() in _PUBLIC_OPTIONS else private).append(str(value))
    return set(_WORD.findall(" ".join(private))) - set(_WORD.findall(" ".join(public)))


def first_cause(text: str) -> str:
    lines = [line.strip(": ") for line in text.splitlines() if line.strip()]
    told = [line for line in lines if not line.startswith("An error occurred while calling")]
    first = (told or lines or ["no cause was given"])[0]
    return without_secrets(re.sub(r" SQLSTATE.*", "", first))[:_LONGEST_CAUSE]


def _safe_line(line: str) -> str:
    start = _CONTAINER.search(line) or _URL_START.search(line)
    if not start:
        return line
    kept = _safe_line(line[: start.start()]) + start[0]
    rest = line[start.end() :]
    is_jdbc = start[0].lower().startswith("jdbc:")
    if is_jdbc and not start[0].endswith("://"):
        return kept

    before, at, after = rest.rpartition("@")
    in_path = not is_jdbc and re.fullmatch(rf"{_HOST}/[^:?;#]*", before) and ":" not in before
    if at and not in_path:
        # The @ ends a user and password, or stands inside a parameter. Then no part is sure.
        if re.search(r"[?;=#,]", before):
            return kept
        rest = after
    path = r"(?:/[\w.-]+(?=$|[\s?;:]))?" if is_jdbc else r"(?:/(?:(?!\w+://|jdbc:)[^?;#])*)?"
    safe = re.match(_HOST + path, rest)
    address = safe[0] if safe else ""
    following = rest[len(address) :]
    goes_on = following[:1].isspace() or (address.endswith(" ") and _URL_START.match(following))
    return kept + address + (_safe_line(following) if goes_on else "")
