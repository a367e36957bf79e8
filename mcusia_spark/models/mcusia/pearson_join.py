"""Eq. 3 as a DataFrame join on co-rated items."""

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from mcusia_spark import limits
from mcusia_spark.columns import CO_RATED, ITEM, RANK, RATING, SIMILAR_USER, SIMILARITY, USER
from mcusia_spark.errors import InputError
from mcusia_spark.kernels.similarity import MEAN_TOLERANCE

_MINE, _THEIRS = "mine", "theirs"


def pearson_by_join(ratings: DataFrame, for_users: DataFrame | None = None) -> DataFrame:
    """A row for each two users with an item in common."""
    mean = F.avg(RATING).over(Window.partitionBy(USER))
    deviation = F.col(RATING) - mean
    centred = F.when(F.abs(deviation) > MEAN_TOLERANCE * F.abs(mean), deviation).otherwise(0.0)
    everyone = ratings.select(USER, ITEM, centred.alias(_MINE))
    mine = everyone if for_users is None else everyone.join(for_users, USER, "left_semi")
    theirs = everyone.toDF(SIMILAR_USER, ITEM, _THEIRS)

    def total(left: str, right: str) -> Column:
        return F.sum(F.col(left) * F.col(right))

    norms = F.sqrt(total(_MINE, _MINE) * total(_THEIRS, _THEIRS))
    similarity = F.when(norms > 0, total(_MINE, _THEIRS) / norms).otherwise(0.0)
    pairs = mine.join(theirs, ITEM, "inner").where(F.col(USER) != F.col(SIMILAR_USER))
    return pairs.groupBy(USER, SIMILAR_USER).agg(
        similarity.alias(SIMILARITY), F.count("*").alias(CO_RATED)
    )


def most_similar(similarities: DataFrame, n: int) -> DataFrame:
    """Each user's n most similar. Ties go to more items in common, then to the lower id."""
    order = (F.round(SIMILARITY, 9).desc(), F.col(CO_RATED).desc(), F.col(SIMILAR_USER))
    rank = F.row_number().over(Window.partitionBy(USER).orderBy(*order))
    ranked = similarities.select(USER, SIMILAR_USER, rank.alias(RANK), SIMILARITY, CO_RATED)
    return ranked.where(F.col(RANK) <= n)


def refuse_huge_join(pairs: float) -> None:
    if pairs > limits.JOINED_PAIRS:
        raise InputError(
            f"comparing these users would join {pairs:,.0f} pairs of ratings; the limit is "
            f"{limits.JOINED_PAIRS:,}. Name the users that you need with --for-users"
        )
