"""A user whom the report shows. A task takes the sample, and the driver adds the titles."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mcusia_spark import columns as c
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.linalg.ranking import EMPTY
from mcusia_spark.linalg.sparse import Array
from mcusia_spark.recommend.outputs import Lists, source_names
from mcusia_spark.recommend.reasons import Reasons

_SHOWN_ITEMS = 10


@dataclass(frozen=True)
class Sample:
    user_id: str
    rating_count: int
    history: list[tuple[int, float]]
    """The items that they rated highest."""
    listed: Array
    sources: list[str]
    reasons: Reasons

    @staticmethod
    def of(lists: Lists, row: int) -> "Sample":
        user, ranked = lists.users.take([row]), lists.ranked.take([row]).first(_SHOWN_ITEMS)
        reasons = Lists(lists.context, lists.scorer, user, ranked).reasons()
        ratings = user.ratings
        best = np.lexsort((ratings.indices, -ratings.data))[:_SHOWN_ITEMS]
        return Sample(
            user_id=user.ids[0].as_py(),
            rating_count=ratings.nnz,
            history=[(ratings.indices[at], float(str(ratings.data[at]))) for at in best],
            listed=ranked.items[ranked.items != EMPTY],
            sources=source_names(lists.context, reasons.origins).to_pylist(),
            reasons=reasons,
        )

    def shown(self, catalogue: Catalogue) -> dict[str, Any]:
        texts = self.reasons.texts(catalogue).to_pylist()
        return {
            c.USER: self.user_id,
            "ratings": self.rating_count,
            "history": [
                {c.TITLE: catalogue.label(item), c.RATING: rating} for item, rating in self.history
            ],
            "list": [
                {c.TITLE: catalogue.label(item), c.SOURCE: source, c.REASON: text}
                for item, source, text in zip(self.listed, self.sources, texts, strict=True)
            ],
        }
