"""A catalog table that follows the current lists."""

from pyspark.sql import SparkSession

from mcusia_spark.errors import InputError
from mcusia_spark.publishing.gates import Manifest
from mcusia_spark.publishing.store import RECOMMENDATIONS, Store

_MARK = "Lists published by mcusia-spark"


def check_table(spark: SparkSession, name: str) -> None:
    database = name.rpartition(".")[0]
    if database and not spark.catalog.databaseExists(database):
        raise InputError(f"output.table: there is no database {database}")
    if spark.catalog.tableExists(name) and spark.catalog.getTable(name).description != _MARK:
        raise InputError(f"output.table: {name} exists and was not written by mcusia-spark")


def follow(spark: SparkSession, name: str, store: Store, manifest: Manifest) -> None:
    """Point the view at a run. Replacing a view is one step, and copies nothing."""
    if RECOMMENDATIONS in manifest["tables"]:
        check_table(spark, name)
        quoted = ".".join(map(_identifier, name.split(".")))
        files = _identifier(store.table(manifest, RECOMMENDATIONS).uri)
        spark.sql(
            f"CREATE OR REPLACE VIEW {quoted} COMMENT '{_MARK}' AS SELECT * FROM parquet.{files}"
        )


def _identifier(text: str) -> str:
    return "`" + text.replace("`", "``") + "`"
