"""The score that a list would give one item, and what contributes most to it."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from mcusia_spark import columns as c
from mcusia_spark.config import ListSettings
from mcusia_spark.data.users import Users
from mcusia_spark.errors import InputError
from mcusia_spark.linalg.ranking import EMPTY
from mcusia_spark.models.base import Context, Scorer
from mcusia_spark.recommend.lists import Lister
from mcusia_spark.recommend.outputs import source_names
from mcusia_spark.recommend.reasons import Reasons

_EVIDENCE = 5


def explanations(
    context: Context, item: int, scorer: Scorer, user: Users
) -> Iterator[dict[str, Any]]:
    """One, if `user` is the one user who was asked about; none for an empty batch."""
    if not len(user):
        return
    catalogue = context.catalogue
    user_id, item_id = user.ids[0].as_py(), catalogue.ids[item].as_py()
    alone = np.arange(len(catalogue)) == item
    ranked = Lister(context, ListSettings(top_n=1, allow_rated=True), alone).lists(scorer, user)
    if ranked.items[0, 0] == EMPTY:
        raise InputError(f"item {item_id} is never listed: user {user_id} returned or disliked it")
    reasons = Reasons.of(context, scorer, user, ranked, _EVIDENCE)
    given = dict(zip(user.ratings.indices, user.ratings.data.tolist(), strict=True))
    rated_items = [
        {
            c.ITEM: catalogue.ids[rated].as_py(),
            c.TITLE: catalogue.label(rated),
            c.RATING: given[rated],
            "contribution": term,
        }
        for rated, term in reasons.rated.of(0)
    ]
    attributes = [
        {c.ATTRIBUTE: catalogue.attribute_names[attribute], "contribution": term}
        for attribute, term in reasons.attributes.of(0)
    ]
    yield {
        c.USER: user_id,
        c.ITEM: item_id,
        c.TITLE: catalogue.label(item),
        c.SCORE: float(ranked.scores[0, 0]),
        c.SOURCE: source_names(context, ranked.origins[0])[0].as_py(),
        c.REASON: reasons.texts(catalogue)[0].as_py(),
        "user_ratings": len(given),
        "rated_items": rated_items,
        "attributes": attributes,
    }
