"""Metrics, as DataFrame steps.

Each step gives terms: rows of `user_id, metric, total, weight`. A metric is the sum of its totals
over the sum of its weights, so one formula gives every mean and every confidence interval.
"""

import math
from itertools import accumulate
from typing import Any

from pyspark.sql import Column, DataFrame, Window
from pyspark.sql import functions as F

from mcusia_spark.columns import ATTRIBUTE, ITEM, PREDICTION, RANK, RATING, USER, WEIGHT

METRIC, TOTAL, SEGMENT, NOVELTY = "metric", "total", "segment", "novelty"
EVERYONE = "all"
RANKING = ("ndcg", "precision", "recall", "map", "mrr", "hit_rate")
ERRORS = ("mae", "rmse")
_Z_95 = 1.959964
_HITS, _LIKED, _LISTED = "hits", "liked", "listed"


def ranking_terms(lists: DataFrame, liked: DataFrame, k: int) -> DataFrame:
    """Over every user with a liked test item. One without a list scores 0."""
    lists = lists.where(F.col(RANK) <= k).select(USER, ITEM, RANK)
    found = liked.join(lists, [USER, ITEM], "left").groupBy(USER)
    found_by_user = found.agg(
        F.sort_array(F.collect_list(RANK)).alias(_HITS), F.count("*").alias(_LIKED)
    )
    listed = lists.select(USER).distinct().withColumn(_LISTED, F.lit(1.0))
    ranks, hits, possible = F.col(_HITS), F.size(_HITS), F.least(F.col(_LIKED), F.lit(k))
    ideals = list(accumulate(1 / math.log2(rank + 1) for rank in range(1, k + 1)))
    ideal = F.element_at(F.lit(ideals), possible.cast("int"))
    values = {
        "ndcg": _sum(F.transform(ranks, lambda rank: 1 / F.log2(rank + 1))) / ideal,
        "precision": hits / k,
        "recall": hits / F.col(_LIKED),
        "map": _sum(F.transform(ranks, lambda rank, before: (before + 1) / rank)) / possible,
        "mrr": F.coalesce(1 / F.array_min(ranks), F.lit(0.0)),
        "hit_rate": (hits > 0).cast("double"),
        "served": F.coalesce(F.col(_LISTED), F.lit(0.0)),
    }
    return _terms(found_by_user.join(listed, USER, "left"), values, F.lit(1))


def error_terms(predictions: DataFrame, test: DataFrame, *keys: str) -> DataFrame:
    """Absolute and squared errors, apart for each value of `keys`."""
    error = F.col(PREDICTION) - F.col(RATING)
    by_user = predictions.join(test, [USER, ITEM], "inner").groupBy(USER, *keys)
    sums = by_user.agg(
        F.sum(F.abs(error)).alias("mae"), F.sum(error**2).alias("rmse"), F.count("*").alias(WEIGHT)
    )
    return _terms(sums, {name: F.col(name) for name in ERRORS}, F.col(WEIGHT), *keys)


def variety_terms(lists: DataFrame, items: DataFrame) -> DataFrame:
    """Novelty, and diversity: 1 less the mean cosine between the attributes of two listed items.

    `items` has each item's novelty and its array of attributes.
    """
    listed = lists.join(F.broadcast(items), ITEM, "inner")
    novelty = listed.groupBy(USER).agg(F.avg(NOVELTY).alias(NOVELTY))
    share = (1 / F.sqrt(F.size(ATTRIBUTE))).alias(WEIGHT)
    mentions = listed.where(F.size(ATTRIBUTE) > 0).select(
        USER, share, F.explode(ATTRIBUTE).alias(ATTRIBUTE)
    )
    # The squared length of a sum of unit vectors is the sum of all their cosines.
    axes = mentions.groupBy(USER, ATTRIBUTE).agg(
        (F.sum(WEIGHT) ** 2).alias(TOTAL), F.sum(F.col(WEIGHT) ** 2).alias(_LISTED)
    )
    sums = axes.groupBy(USER).agg(F.sum(TOTAL).alias(TOTAL), F.round(F.sum(_LISTED)).alias(_LISTED))
    count = F.col(_LISTED)
    diversity = 1 - (F.col(TOTAL) - count) / (count * (count - 1))
    return _terms(novelty, {NOVELTY: F.col(NOVELTY)}, F.lit(1)).union(
        _terms(sums.where(count > 1), {"diversity": diversity}, F.lit(1))
    )


def summarise(terms: DataFrame, key: str) -> dict[Any, dict[str, dict[str, Any]]]:
    """For each value of `key`, and for all together: every metric with its 95% interval.

    Users are the independent units, so one user's terms from several folds count as one.
    """
    by_user = terms.groupBy(key, METRIC, USER).agg(
        F.sum(TOTAL).alias(TOTAL), F.sum(WEIGHT).alias(WEIGHT)
    )
    total, weight = F.col(TOTAL), F.col(WEIGHT)
    moments = (total, weight, total * total, total * weight, weight * weight, F.lit(1))
    rows = by_user.rollup(METRIC, key).agg(*map(F.sum, moments)).collect()
    summary: dict[Any, dict[str, dict[str, Any]]] = {}
    for metric, part, *sums in rows:
        if metric:
            summary.setdefault(EVERYONE if part is None else part, {})[metric] = _estimate(
                metric, *sums
            )
    return summary


def ranks_from(lists: DataFrame, order: Column) -> DataFrame:
    """Another system's lists, with each item once and ranks from 1."""
    best = lists.groupBy(USER, ITEM).agg(F.min(order).alias(RANK))
    return best.withColumn(RANK, F.row_number().over(Window.partitionBy(USER).orderBy(RANK, ITEM)))


def _estimate(
    metric: str, total: float, weight: float, tt: float, tw: float, ww: float, users: int
) -> dict[str, Any]:
    mean = total / weight
    variance = max(tt - 2 * mean * tw + mean**2 * ww, 0) / weight**2 * users / max(users - 1, 1)
    margin = _Z_95 * math.sqrt(variance)
    figures = [mean, max(mean - margin, 0), mean + margin]
    if metric in RANKING:
        figures[2] = min(figures[2], 1)
    value, low, high = (round(math.sqrt(x) if metric == "rmse" else x, 6) for x in figures)
    interval = [low, high] if users > 1 else None
    return {"value": value, "interval": interval, "users": users}


def _terms(by_user: DataFrame, totals: dict[str, Column], weight: Column, *keys: str) -> DataFrame:
    named = F.create_map(*(part for name, total in totals.items() for part in (F.lit(name), total)))
    exploded = F.explode(named).alias(METRIC, TOTAL)
    return by_user.select(USER, *keys, exploded, weight.cast("double").alias(WEIGHT))


def _sum(values: Column) -> Column:
    return F.aggregate(values, F.lit(0.0), lambda total, value: total + value)
