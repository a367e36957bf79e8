"""The first stage: each retriever proposes a few items for each user.

To add one, write a `Retriever` in a file of this folder, and append it in `choose_retrievers`.
The ranker is trained on the same retrievers that serve, so it learns to order the new candidates.
"""

import numpy as np

from mcusia_spark.linalg.sparse import Array
from mcusia_spark.models.plus.item_index import ItemIndex
from mcusia_spark.models.plus.retrievers.base import Retriever
from mcusia_spark.models.plus.retrievers.exhaustive import ExhaustiveRetriever
from mcusia_spark.models.plus.retrievers.tail import TailRetriever

# Bounds the time for each user, where filters leave little of the head.
_MOST_SCORED_IN_FULL = 65_536


def choose_retrievers(index: ItemIndex, categories: Array, depth: int) -> list[Retriever]:
    """Of the items in any row of categories × items. No two may propose the same item."""
    rated = index.hyper.rated_items
    parts = [_scored_in_full(index, own, len(categories)) for own in categories]
    retrievers: list[Retriever] = [ExhaustiveRetriever(index, parts, depth // len(categories))]
    tail = np.logical_or.reduce(categories)
    tail[np.concatenate(parts)] = False
    if (by_neighbours := TailRetriever(index, np.flatnonzero(tail[:rated]), depth)).reaches_any:
        retrievers.append(by_neighbours)
    return retrievers


def _scored_in_full(index: ItemIndex, allowed: Array, lists: int) -> Array:
    """The items to score for every user, for one of so many lists."""
    rated = index.hyper.rated_items
    items = np.flatnonzero(allowed[:rated])
    scored = int(np.count_nonzero(items < index.head))
    if 2 * scored * lists < index.head:  # Other items take the place of those that filters removed.
        scored = (_MOST_SCORED_IN_FULL if lists == 1 else index.head) // lists
    unrated = rated + np.flatnonzero(allowed[rated:][: index.parameters.ranked_unrated])
    return np.append(items[:scored], unrated)
