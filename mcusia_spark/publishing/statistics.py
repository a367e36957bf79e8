"""What a run learns about its answers while it writes them, for the gates and the report."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark import columns as c
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.kernels.attributes import weight_shares
from mcusia_spark.linalg.hashing import hash_to_unit
from mcusia_spark.linalg.ranking import EMPTY
from mcusia_spark.linalg.sparse import Array, Sparse
from mcusia_spark.recommend.outputs import Lists

_SAMPLE_USERS = 6
_SHOWN_ITEMS = 10
_SHOWN_CLUSTERS = 60
_FAVOURITES = 4
_USERS_FOR_FAVOURITES = 2_000
_MOST_CLUSTERS = 10_001


@dataclass(frozen=True)
class Counts:
    """Rows by their source, and rows whose value is not finite."""

    sources: Counter[str] = field(default_factory=Counter)
    not_finite: int = 0

    @staticmethod
    def of(table: pa.Table, value: str) -> "Counts":
        found = pc.value_counts(table[c.SOURCE]).to_pylist()
        not_finite = int(np.count_nonzero(~np.isfinite(np.asarray(table[value]))))
        return Counts(Counter({row["values"]: row["counts"] for row in found}), not_finite)

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(self.sources + other.sources, self.not_finite + other.not_finite)

    def summary(self, model: str) -> dict[str, Any]:
        rows = self.sources.total()
        return {
            "rows": rows,
            "sources": dict(sorted(self.sources.items())),
            "fallback_share": round(1 - self.sources[model] / rows, 6) if rows else 0,
            "not_finite": self.not_finite,
        }


@dataclass(frozen=True)
class OutputStatistics:
    counts: Counts
    users: Counter[str]
    exposure: Array
    """How many lists hold each item."""
    cluster_sizes: Counter[int]
    cluster_tastes: Sparse
    """Clusters × attributes: the summed weights of some members."""
    samples: list[tuple[float, dict[str, Any]]]

    @staticmethod
    def nothing(catalogue: Catalogue) -> "OutputStatistics":
        tastes = Sparse((_MOST_CLUSTERS, len(catalogue.attribute_names)))
        return OutputStatistics(
            Counts(), Counter(), np.zeros(len(catalogue), int), Counter(), tastes, []
        )

    @staticmethod
    def of(lists: Lists, table: pa.Table, top_n: int, all_users: int) -> "OutputStatistics":
        users, items, clusters = lists.users, lists.ranked.items, lists.clusters
        lengths = (items != EMPTY).sum(axis=1)
        tally = Counter(
            served=int(np.count_nonzero(lengths)),
            short=int(np.count_nonzero((lengths > 0) & (lengths < top_n))),
            without=int(np.count_nonzero(lengths == 0)),
        )
        luck = hash_to_unit(users.keys, 0)
        members = np.flatnonzero(clusters >= 0)
        some = members[np.argsort(luck[members])[:_USERS_FOR_FAVOURITES]]
        ones = (np.ones(len(some)), (clusters[some], np.arange(len(some))))
        shares = weight_shares(lists.context.attribute_weights(users.take(some)))
        # The same users come up every night, so two reports can be compared.
        lucky = np.flatnonzero((luck < 4 * _SAMPLE_USERS / all_users) & (lengths > 0))
        lucky = lucky[np.argsort(luck[lucky])[:_SAMPLE_USERS]]
        return OutputStatistics(
            Counts.of(table, c.SCORE),
            tally,
            np.bincount(items[items != EMPTY], minlength=len(lists.context.catalogue)),
            Counter(
                dict(
                    zip(
                        *(a.tolist() for a in np.unique(clusters[members], return_counts=True)),
                        strict=True,
                    )
                )
            ),
            Sparse(ones, (_MOST_CLUSTERS, len(some))) @ shares,
            [(luck[row], _sample(lists, row)) for row in lucky.tolist()],
        )

    def __add__(self, other: "OutputStatistics") -> "OutputStatistics":
        return OutputStatistics(
            self.counts + other.counts,
            self.users + other.users,
            self.exposure + other.exposure,
            self.cluster_sizes + other.cluster_sizes,
            self.cluster_tastes + other.cluster_tastes,
            sorted(self.samples + other.samples, key=lambda sample: sample[0])[:_SAMPLE_USERS],
        )

    def summary(self, model: str) -> dict[str, Any]:
        return {
            "users_served": self.users["served"],
            "users_with_short_lists": self.users["short"],
            "users_without_lists": self.users["without"],
            "coverage": round(np.count_nonzero(self.exposure) / len(self.exposure), 6),
            **self.counts.summary(model),
        }

    def overview(self, catalogue: Catalogue) -> dict[str, Any]:
        ends = np.unique(np.geomspace(1, len(catalogue), 60).round().astype(int))
        shares = {"ratings": catalogue.counts, "lists": self.exposure}
        leaders = np.argsort(-self.exposure, kind="stable")[:_SHOWN_ITEMS]
        return {
            "skew": {"items": ends.tolist()}
            | {
                k: (v.cumsum()[ends - 1] / max(v.sum(), 1)).round(4).tolist()
                for k, v in shares.items()
            },
            "most_listed": [
                {c.TITLE: catalogue.label(item), "lists": int(self.exposure[item])}
                | {"ratings": int(catalogue.counts[item])}
                for item in leaders[self.exposure[leaders] > 0]
            ],
            "cluster_count": len(self.cluster_sizes),
            "clusters": self._clusters(catalogue.attribute_names),
            "samples": [sample for _, sample in self.samples],
        }

    def _clusters(self, names: list[str]) -> list[dict[str, Any]]:
        """A cluster's favourites are the attributes that weigh more with it than with everyone."""
        overall = self.cluster_tastes.sum(axis=0)
        found = []
        for cluster, size in sorted(self.cluster_sizes.items(), key=lambda p: (-p[1], p[0]))[
            :_SHOWN_CLUSTERS
        ]:
            own = self.cluster_tastes[[cluster]].toarray()[0]
            excess = own / (own.sum() or 1) - overall / (overall.sum() or 1) * 0.999
            best = np.argsort(-excess, kind="stable")[:_FAVOURITES]
            favourites = [names[at] for at in best if excess[at] > 0]
            found.append({c.CLUSTER: cluster, "users": size, "favourites": favourites})
        return found


def _sample(lists: Lists, row: int) -> dict[str, Any]:
    catalogue = lists.context.catalogue
    one = Lists(
        lists.context,
        lists.scorer,
        lists.users.take([row]),
        lists.ranked.take([row]).first(_SHOWN_ITEMS),
    )
    history = one.users.ratings
    best = np.lexsort((history.indices, -history.data))[:_SHOWN_ITEMS]
    listed = one.table(with_reasons=True).select([c.SOURCE, c.REASON]).to_pylist()
    return {
        c.USER: one.users.ids[0].as_py(),
        "ratings": history.nnz,
        "history": [
            {c.TITLE: catalogue.label(history.indices[at]), c.RATING: float(str(history.data[at]))}
            for at in best
        ],
        "list": [
            {c.TITLE: catalogue.label(item)} | entry
            for item, entry in zip(one.ranked.items[0], listed, strict=False)
        ],
    }
