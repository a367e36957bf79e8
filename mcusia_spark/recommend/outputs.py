"""A task's answers for some users, and the tables that they become."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa

from mcusia_spark import columns as c
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.data.users import Users
from mcusia_spark.io import ids
from mcusia_spark.linalg.ranking import EMPTY, Origin, Ranked
from mcusia_spark.linalg.sparse import Array, entry_rows
from mcusia_spark.models.base import Context, Scorer
from mcusia_spark.recommend.reasons import Reasons
from mcusia_spark.recommend.rules import Rules

_FALLBACK_NAMES = {
    Origin.GROUP: "demographic-group",
    Origin.TRENDING: "trending",
    Origin.POPULAR: "popular",
    Origin.ATTRIBUTES: "item-attributes",
    Origin.USER_MEAN: "user-mean",
    Origin.ITEM_MEAN: "item-mean",
    Origin.GLOBAL_MEAN: "global-mean",
    Origin.BASE_RATE: "base-rate",
}
_EVIDENCE_IN_A_REASON = 2


@dataclass(frozen=True)
class OutputSchemas:
    """The tables that come out, with ids in the types in which they went in."""

    user_type: str
    item_type: str

    def lists(self, with_reasons: bool, rules: Rules) -> pa.Schema:
        rest = {c.RANK: pa.int32(), c.SCORE: pa.float64(), c.SOURCE: pa.string()}
        own = pa.schema(self._pair | rest | ({c.REASON: pa.string()} if with_reasons else {}))
        return pa.schema([*own, *rules.extra_fields()])

    def predictions(self) -> pa.Schema:
        return pa.schema(self._pair | {c.PREDICTION: pa.float64(), c.SOURCE: pa.string()})

    def audiences(self) -> pa.Schema:
        pair = {name: self._pair[name] for name in (c.ITEM, c.USER)}
        return pa.schema(pair | {c.RANK: pa.int32(), c.SCORE: pa.float64()})

    def ratings(self) -> pa.Schema:
        return pa.schema(self._pair | {c.RATING: pa.float64()})

    def clusters(self) -> pa.Schema:
        return pa.schema({c.USER: self._pair[c.USER], c.CLUSTER: pa.int32()})

    def attribute_weights(self) -> pa.Schema:
        rest = {c.ATTRIBUTE: pa.string(), c.WEIGHT: pa.float64()}
        return pa.schema({c.USER: self._pair[c.USER]} | rest)

    def similar_items(self, rules: Rules) -> pa.Schema:
        both = dict.fromkeys((c.ITEM, c.SIMILAR_ITEM), self._pair[c.ITEM])
        own = pa.schema(both | {c.RANK: pa.int32(), c.SIMILARITY: pa.float64()})
        return pa.schema([*own, *rules.extra_fields()])

    @property
    def _pair(self) -> dict[str, pa.DataType]:
        return {c.USER: ids.TYPES[self.user_type], c.ITEM: ids.TYPES[self.item_type]}


@dataclass(frozen=True)
class Lists:
    context: Context
    scorer: Scorer
    users: Users
    ranked: Ranked
    rules: Rules = field(default_factory=Rules)

    def table(self, titled: Catalogue | None) -> pa.Table:
        """With reasons if a catalogue is given that has the titles for them."""
        rows, items, rest = self.rules.placed(self.ranked)
        columns = {
            c.USER: self.users.ids.take(rows),
            c.ITEM: self.context.catalogue.ids.take(items),
            c.RANK: rest.pop(c.RANK),
            c.SCORE: rest.pop(c.SCORE),
            c.SOURCE: source_names(self.context, self.ranked.origins[self.ranked.items != EMPTY]),
        }
        if titled:
            columns[c.REASON] = self.reasons().texts(titled)
        return pa.table(columns | rest)

    def reasons(self) -> Reasons:
        return Reasons.of(self.context, self.scorer, self.users, self.ranked, _EVIDENCE_IN_A_REASON)

    @cached_property
    def clusters(self) -> Array:
        return clusters_of(self.scorer, self.users)


def clusters_of(scorer: Scorer, users: Users) -> Array:
    """-1 for a user without ratings, and for all where the model has no clusters."""
    clusters = scorer.clusters(users)
    return np.where(users.counts > 0, -1 if clusters is None else clusters, -1)


def cluster_table(users: Users, clusters: Array) -> pa.Table:
    return pa.table({c.USER: users.ids, c.CLUSTER: clusters}).filter(clusters >= 0)


def weight_table(context: Context, users: Users) -> pa.Table:
    weights = context.attribute_weights(users)
    names = pa.array(context.catalogue.attribute_names, pa.string()).take(weights.indices)
    owners = users.ids.take(entry_rows(weights))
    return pa.table({c.USER: owners, c.ATTRIBUTE: names, c.WEIGHT: weights.data})


def source_names(context: Context, origins: Array) -> pa.Array:
    names = [_FALLBACK_NAMES.get(origin, context.config.model.name) for origin in Origin]
    return pa.array(names).take(origins)
