"""The item index: the only ids that are ever mapped to numbers."""

from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark.columns import ITEM, TITLE
from mcusia_spark.data.items import Items
from mcusia_spark.io import ids
from mcusia_spark.io.ids import Index
from mcusia_spark.linalg.sparse import (
    Array,
    Sparse,
    divide,
    move_columns,
    padded_to,
    row_lengths,
    stack,
)


@dataclass(frozen=True)
class Catalogue:
    """Items from most to least rated, then by id. So a tie always goes to the lower index.

    Items that are appended after a fit come last, and no index changes.
    """

    ids: pa.Array
    titles: pa.Array
    counts: Array
    sums: Array
    """The sum of each item's ratings."""
    attributes: Sparse
    attribute_names: list[str]
    appended: int = 0
    """How many items are new since the fit."""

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

    @property
    def index(self) -> Index:
        return Index(self.ids)

    def find(self, item_ids: pa.Array) -> Array:
        return ids.positions(item_ids, self.ids)

    def label(self, item: int) -> str:
        return self.labels(np.array([item]))[0].as_py()

    def labels(self, items: Array) -> pa.Array:
        """Each one's title, or else its id; null for -1."""
        places = pa.array(items, mask=items < 0)
        titles = self.titles.take(places)
        return pc.coalesce(pc.if_else(pc.equal(titles, ""), None, titles), self.ids.take(places))

    def without_titles(self) -> "Catalogue":
        return replace(self, titles=pa.array([], pa.string()))

    def in_type(self, type_name: str) -> "Catalogue":
        return replace(self, ids=ids.in_type(self.ids, type_name))

    def with_titles(self, titles: pa.Table) -> "Catalogue":
        """Fill the missing titles from a table of `item_id, title`."""
        if not len(titles):
            return self
        places = ids.positions(self.ids, titles[ITEM])
        found = ids.combine_chunks(titles[TITLE]).take(pa.array(places, mask=places < 0))
        return replace(self, titles=pc.coalesce(self.titles, found))

    def extended(self, other: "Catalogue") -> "Catalogue":
        """With the other's new items appended, as items without ratings.

        Of their attributes, only those that this catalogue knows are kept.
        """
        new = np.flatnonzero(self.find(other.ids) < 0)
        return Catalogue(
            pa.concat_arrays([self.ids, other.ids.take(new)]),
            pa.concat_arrays([self.titles, other.titles.take(new)]),
            np.pad(self.counts, (0, len(new))),
            np.pad(self.sums, (0, len(new))),
            stack([self.attributes, self._in_own_columns(other)[new]]),
            self.attribute_names,
            self.appended + len(new),
        )

    def updated(self, today: Items) -> "Catalogue":
        """With today's new items and attributes appended, and its titles and attributes.

        An item keeps the title or the attributes that it had if today's table gives it none.
        """
        nothing = np.zeros(0, self.counts.dtype)
        listed = Catalogue.build(today.ids[:0], nothing, nothing, today)
        names = list(dict.fromkeys([*self.attribute_names, *today.attribute_names]))
        attributes = padded_to(self.attributes, len(self), len(names))
        whole = replace(self, attributes=attributes, attribute_names=names).extended(listed)
        rows = ids.positions(whole.ids, listed.ids)
        titles = listed.titles.take(pa.array(rows, mask=rows < 0))
        described = (rows >= 0) & (row_lengths(listed.attributes)[rows] > 0)
        both = stack([whole.attributes, whole._in_own_columns(listed)])
        attributes = both[np.where(described, len(whole) + rows, np.arange(len(whole)))]
        return replace(whole, titles=pc.coalesce(titles, whole.titles), attributes=attributes)

    def _in_own_columns(self, other: "Catalogue") -> Sparse:
        """The other's attributes, less those that this catalogue does not know."""
        known = {name: at for at, name in enumerate(self.attribute_names)}
        places = np.array([known.get(name, -1) for name in other.attribute_names], np.int32)
        return move_columns(other.attributes, places, len(known))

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
