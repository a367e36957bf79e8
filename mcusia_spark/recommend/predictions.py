"""A finite prediction for every pair: the model's, or else a mean of past ratings."""

import numpy as np

from mcusia_spark.data.users import Users
from mcusia_spark.linalg.ranking import Origin
from mcusia_spark.linalg.sparse import Array, row_means
from mcusia_spark.models.base import Context, Scorer


def predict(
    context: Context, scorer: Scorer, users: Users, rows: Array, items: Array
) -> tuple[Array, Array]:
    """Predictions and their origins. An unknown item is -1."""
    values = np.full(len(rows), np.nan)
    if (known := items >= 0).any():
        values[known] = scorer.predict(users, rows[known], items[known])
    return complete(context, users, rows, items, values)


def complete(
    context: Context, users: Users, rows: Array, items: Array, values: Array
) -> tuple[Array, Array]:
    scale = context.scale
    item_means = context.catalogue.means(scale.mean, context.config.model.prior)
    fallbacks = {
        Origin.USER_MEAN: row_means(users.ratings)[rows],
        Origin.ITEM_MEAN: np.where(items >= 0, item_means[items], np.nan),
        Origin.GLOBAL_MEAN: np.full(len(rows), scale.mean),
    }
    origins = np.full(len(rows), Origin.MODEL, np.int8)
    for origin, means in fallbacks.items():
        unanswered = np.isnan(values)
        values = np.where(unanswered, means, values)
        origins[unanswered] = origin
    return scale.clip(values), origins
