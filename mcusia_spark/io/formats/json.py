"""JSON: an object or an array of objects on each line, or one array over many lines."""

import json
from dataclasses import replace

from pyspark.sql import DataFrame
from pyspark.sql import functions as F
from pyspark.sql.pandas.types import from_arrow_schema

from mcusia_spark.engine.failures import without_secrets
from mcusia_spark.errors import InputError
from mcusia_spark.io.formats.columnar import open_parts
from mcusia_spark.io.formats.flat_json import FlatJson, flat_json
from mcusia_spark.io.formats.request import Request
from mcusia_spark.io.listing import FILE_PATH, name_of
from mcusia_spark.io.opened import MALFORMED, Opened, Survey

# Spark reads the first value of a line, or of a file, and passes over the rest. Within brackets,
# text that starts with a whole value is an array of one only if nothing follows that value.
_SEVERAL_VALUES = r"""
    value RLIKE '[}\\]]\\s*,?\\s*[{\\[]'
    AND (json_object_keys(value) IS NOT NULL OR json_array_length(value) IS NOT NULL)
    AND NOT json_array_length(concat('[', regexp_replace(value, ',\\s*$', ''), ']')) <=> 1
"""


def open_json(request: Request) -> Opened:
    multiline = _spans_lines(request.first_text())
    flat = None if multiline else flat_json(request)
    return _open_flat(request, flat) if flat else _open_any(request, multiline)


def _open_flat(request: Request, flat: FlatJson) -> Opened:
    def load(paths: list[str]) -> DataFrame:
        return request.reader().schema(from_arrow_schema(flat.schema)).json(paths)

    opened = open_parts("json", request.files, load, spelling=str)

    def survey(needed: list[int]) -> Survey:
        if any(map(opened.in_folder_names, needed)):
            return opened.survey(needed)
        # Only Spark gives the rows their folders' values.
        return Survey(flat.survey.rows) if request.files.folder_values else flat.survey

    return replace(opened, survey=survey)


def _open_any(request: Request, multiline: bool) -> Opened:
    files = request.files
    options = {} if request.charset == "utf-8" else {"encoding": request.charset, "lineSep": "\n"}

    def load(paths: list[str]) -> DataFrame:
        return request.reader(multiLine=multiline, **options).json(paths)

    opened = open_parts("json", files, load, spelling=str)
    if not opened.names:
        raise InputError(f'{files.label} holds no JSON objects, such as {{"item_id": 7}}')

    if MALFORMED in opened.frame.columns:
        # Spark keeps a broken line's raw bytes. A pattern makes Java decode them, with U+FFFD.
        decoded = F.regexp_replace(MALFORMED, "\ufffd", "\ufffd")
        opened = replace(opened, frame=opened.frame.withColumn(MALFORMED, decoded))

    def survey(needed: list[int]) -> Survey:
        texts = files.reader().text(files.paths, wholetext=multiline)
        texts = texts.select(
            F.regexp_replace("value", "^\ufeff", "").alias("value"),
            F.col("value").contains("\ufffd").alias("replacement"),
            F.col(FILE_PATH).alias("file"),
        )
        crowded, spells_replacement = texts.select(
            F.min(F.when(F.expr(_SEVERAL_VALUES), F.col("file"))), F.max("replacement")
        ).collect()[0]
        if crowded:
            raise InputError(
                f"{without_secrets(name_of(crowded))} has several JSON values "
                f"{'in one file' if multiline else 'on one line'}, and only the first could be "
                "read. Write one object on each line"
            )
        garbled = request.may_be_garbled(spells_replacement)
        return replace(opened.survey(needed), may_be_garbled=garbled)

    return replace(opened, survey=survey)


def _spans_lines(head: str) -> bool:
    first_line = head.lstrip().partition("\n")[0].strip()
    try:
        json.loads(first_line)
    except ValueError:
        return first_line.startswith("[") or first_line == "{"
    return False
