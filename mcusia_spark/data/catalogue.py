"""The item index: the only ids that are ever mapped to numbers."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from mcusia_spark.data.items import Items
from mcusia_spark.io import ids
from mcusia_spark.linalg.sparse import Array, Sparse, divide, stack


@dataclass(frozen=True)
class Catalogue:
    """Items from most to least rated, then by id. So a tie always goes to the lower index."""

    ids: pa.Array
    titles: pa.Array
    counts: Array
    sums: Array
    """The sum of each item's ratings."""
    attributes: Sparse
    attribute_names: list[str]

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def rated(self) -> int:
        """How many items have a rating. They come first; the rest are cold."""
        return int(np.count_nonzero(self.counts))

    @property
    def popularity(self) -> Array:
        """For each rated item, its ratings over those of the most rated."""
        return self.counts[: self.rated] / self.counts[0]

    def means(self, overall: float, prior: float) -> Array:
        """Each item's mean rating, had it started with `prior` overall ones; NaN if it is cold."""
        return divide(
            self.sums + prior * overall, (self.counts + prior) * (self.counts > 0), np.nan
        )

    def find(self, item_ids: pa.Array) -> Array:
        return ids.positions(item_ids, self.ids)

    def label(self, item: int) -> str:
        return str(self.titles[item].as_py() or self.ids[item].as_py())

    @staticmethod
    def build(rated_ids: pa.Array, counts: Array, sums: Array, items: Items) -> "Catalogue":
        every = ids.sorted_distinct(rated_ids, items.ids)
        rated = ids.positions(every, rated_ids)
        counts, sums = np.append(counts, 0)[rated], np.append(sums, 0)[rated]
        order = np.lexsort((ids.natural_ranks(every), -counts))
        described = ids.positions(every, items.ids)[order]
        none = Sparse((1, len(items.attribute_names)), dtype=np.float32)
        return Catalogue(
            every.take(order),
            items.titles.take(pa.array(described, mask=described < 0)),
            counts[order],
            sums[order],
            stack([items.attributes, none])[described],
            items.attribute_names,
        )
