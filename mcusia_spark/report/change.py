"""How two runs' lists differ, aggregated in Spark."""

from typing import Any

from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mcusia_spark.columns import ITEM, RANK, USER


def change_between(before: DataFrame, after: DataFrame) -> dict[str, Any]:
    """The shares are over users who have a list in both; None if there are none."""

    def by_user(lists: DataFrame, name: str) -> DataFrame:
        item = F.col(ITEM).cast("string")
        return lists.groupBy(F.col(USER).cast("string").alias(USER)).agg(
            F.collect_list(item).alias(name), F.min_by(item, RANK).alias(f"{name}_first")
        )

    both = by_user(before, "old").join(by_user(after, "new"), USER, "full")
    old, new = F.col("old"), F.col("new")
    kept = F.size(F.array_intersect(old, new)) / F.size(new)
    (row,) = both.select(
        F.count_if(old.isNull()).alias("new_users"),
        F.count_if(new.isNull()).alias("lost_users"),
        F.avg(F.when(old.isNotNull() & new.isNotNull(), kept)).alias("kept"),
        F.avg((F.col("old_first") == F.col("new_first")).cast("double")).alias("same_first"),
    ).collect()
    return row.asDict()
