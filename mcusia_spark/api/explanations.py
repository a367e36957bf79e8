"""An explanation as a table: a row for each contribution to a score."""

from pyspark.sql import DataFrame, SparkSession

from mcusia_spark import columns as c
from mcusia_spark.artifacts.records import Json

_OF_A_CONTRIBUTION = {
    "kind": "string",
    "id": "string",
    "name": "string",
    "contribution": "double",
    c.RATING: "double",
}
# The same in every row.
_OF_THE_SCORE = {
    c.TITLE: "string",
    c.SCORE: "double",
    c.SOURCE: "string",
    c.REASON: "string",
    "user_ratings": "long",
}


def explanation_table(spark: SparkSession, explanation: Json) -> DataFrame:
    """A score that no rated item or attribute adds to has one row, of the kind `source`."""
    items = [
        ("item", item[c.ITEM], item[c.TITLE], item["contribution"], item.get(c.RATING))
        for item in explanation["rated_items"]
    ]
    attributes = [
        ("attribute", None, attribute[c.ATTRIBUTE], attribute["contribution"], None)
        for attribute in explanation["attributes"]
    ]
    source = ("source", explanation[c.SOURCE], explanation[c.REASON], explanation[c.SCORE], None)
    shared = tuple(explanation[name] for name in _OF_THE_SCORE)
    rows = [row + shared for row in [*items, *attributes] or [source]]
    columns = _OF_A_CONTRIBUTION | _OF_THE_SCORE
    return spark.createDataFrame(rows, ", ".join(map(" ".join, columns.items())))
