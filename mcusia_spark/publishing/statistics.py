"""What a run learns about its answers while it writes them, for the gates and the report."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from mcusia_spark import columns as c
from mcusia_spark.artifacts.baseline import SAMPLE_SIZE
from mcusia_spark.data.catalogue import Catalogue
from mcusia_spark.kernels.attributes import weight_shares
from mcusia_spark.linalg.hashing import hash_to_unit
from mcusia_spark.linalg.ranking import EMPTY
from mcusia_spark.linalg.sparse import Array, Sparse
from mcusia_spark.publishing.samples import Sample
from mcusia_spark.recommend.outputs import Lists

# What the report has room for.
_SAMPLE_USERS = 6
_SHOWN_ITEMS = 10
_SHOWN_CLUSTERS = 60
_FAVOURITES = 4
_CURVE_POINTS = 60
# Of each batch of users. More would not change a cluster's favourite attributes.
_USERS_FOR_FAVOURITES = 2_000
# Draw this many times the users that are needed, so that the sample is seldom short.
_OVERSAMPLING = 4
# With one cluster, its weights equal everyone's; this keeps its heaviest as favourites.
_ALMOST_ONE = 0.999


@dataclass(frozen=True)
class SourceCounts:
    """Rows by their source, and rows whose value is not finite."""

    sources: Counter[str] = field(default_factory=Counter)
    not_finite: int = 0

    @staticmethod
    def of(table: pa.Table, value: str) -> "SourceCounts":
        found = pc.value_counts(table[c.SOURCE]).to_pylist()
        not_finite = int(np.count_nonzero(~np.isfinite(np.asarray(table[value]))))
        return SourceCounts(Counter({row["values"]: row["counts"] for row in found}), not_finite)

    def __add__(self, other: "SourceCounts") -> "SourceCounts":
        return SourceCounts(self.sources + other.sources, self.not_finite + other.not_finite)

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
    counts: SourceCounts
    users: Counter[str]
    exposure: Array
    """How many lists hold each item."""
    cluster_sizes: Counter[int]
    cluster_weights: Sparse
    """Clusters × attributes: the summed weights of some members, up to the last cluster seen."""
    samples: list[tuple[float, Sample]]
    """Users to show, each after their hash."""
    user_hashes: list[float]
    """The lowest hashes of the users served."""

    @staticmethod
    def zero(catalogue: Catalogue) -> "OutputStatistics":
        return OutputStatistics(
            counts=SourceCounts(),
            users=Counter(),
            exposure=np.zeros(len(catalogue), int),
            cluster_sizes=Counter(),
            cluster_weights=Sparse((1, len(catalogue.attribute_names))),
            samples=[],
            user_hashes=[],
        )

    @staticmethod
    def of(lists: Lists, table: pa.Table, top_n: int, all_users: int) -> "OutputStatistics":
        items = lists.ranked.items
        lengths = (items != EMPTY).sum(axis=1)
        users = Counter(
            served=int(np.count_nonzero(lengths)),
            short=int(np.count_nonzero((lengths > 0) & (lengths < top_n * lists.rules.lists_each))),
            without=int(np.count_nonzero(lengths == 0)),
        )
        # The same users have the lowest hashes every night, so two runs can be compared.
        hashes = hash_to_unit(lists.users.keys, 0)
        by_hash = np.argsort(hashes)
        served = by_hash[lengths[by_hash] > 0]
        shown = served[hashes[served] < _OVERSAMPLING * _SAMPLE_USERS / all_users][:_SAMPLE_USERS]
        clustered = by_hash[lists.clusters[by_hash] >= 0]
        return OutputStatistics(
            counts=SourceCounts.of(table, c.SCORE),
            users=users,
            exposure=np.bincount(items[items != EMPTY], minlength=len(lists.context.catalogue)),
            cluster_sizes=Counter(lists.clusters[clustered].tolist()),
            cluster_weights=_cluster_weights(lists, clustered[:_USERS_FOR_FAVOURITES]),
            samples=[(hashes[row], Sample.of(lists, row)) for row in shown.tolist()],
            user_hashes=hashes[served[:SAMPLE_SIZE]].tolist(),
        )

    def __add__(self, other: "OutputStatistics") -> "OutputStatistics":
        clusters = max(self.cluster_weights.shape[0], other.cluster_weights.shape[0])
        samples = sorted(self.samples + other.samples, key=lambda sample: sample[0])
        return OutputStatistics(
            counts=self.counts + other.counts,
            users=self.users + other.users,
            exposure=self.exposure + other.exposure,
            cluster_sizes=self.cluster_sizes + other.cluster_sizes,
            cluster_weights=_padded(self.cluster_weights, clusters)
            + _padded(other.cluster_weights, clusters),
            samples=samples[:_SAMPLE_USERS],
            user_hashes=sorted(self.user_hashes + other.user_hashes)[:SAMPLE_SIZE],
        )

    def summary(self, model: str) -> dict[str, Any]:
        listed_items = int(np.count_nonzero(self.exposure))
        return {
            "users_served": self.users["served"],
            "users_with_short_lists": self.users["short"],
            "users_without_lists": self.users["without"],
            "listed_items": listed_items,
            "coverage": round(listed_items / len(self.exposure), 6),
            **self.counts.summary(model),
        }

    def overview(self, catalogue: Catalogue) -> dict[str, Any]:
        ends = np.unique(np.geomspace(1, len(catalogue), _CURVE_POINTS).round().astype(int))
        leaders = np.argsort(-self.exposure, kind="stable")[:_SHOWN_ITEMS]

        def cumulative_shares(counts: Array) -> list[float]:
            return (counts.cumsum()[ends - 1] / max(counts.sum(), 1)).round(4).tolist()

        return {
            "skew": {
                "items": ends.tolist(),
                "ratings": cumulative_shares(catalogue.counts),
                "lists": cumulative_shares(self.exposure),
            },
            "most_listed": [
                {c.TITLE: catalogue.label(item), "lists": int(self.exposure[item])}
                | {"ratings": int(catalogue.counts[item])}
                for item in leaders[self.exposure[leaders] > 0]
            ],
            "cluster_count": len(self.cluster_sizes),
            "clusters": self._clusters(catalogue.attribute_names),
            "samples": [sample.shown(catalogue) for _, sample in self.samples],
        }

    def _clusters(self, names: list[str]) -> list[dict[str, Any]]:
        """A cluster's favourites are the attributes that weigh more with it than with everyone."""
        overall = self.cluster_weights.sum(axis=0)
        overall_shares = overall / (overall.sum() or 1)
        by_size = sorted(self.cluster_sizes.items(), key=lambda pair: (-pair[1], pair[0]))
        found = []
        for cluster, size in by_size[:_SHOWN_CLUSTERS]:
            own = self.cluster_weights[[cluster]].toarray()[0]
            excess = own / (own.sum() or 1) - _ALMOST_ONE * overall_shares
            best = np.argsort(-excess, kind="stable")[:_FAVOURITES]
            favourites = [names[at] for at in best if excess[at] > 0]
            found.append({c.CLUSTER: cluster, "users": size, "favourites": favourites})
        return found


def _cluster_weights(lists: Lists, members: Array) -> Sparse:
    shape = (int(lists.clusters.max(initial=0)) + 1, len(members))
    cells = (lists.clusters[members], np.arange(len(members)))
    membership = Sparse((np.ones(len(members)), cells), shape)
    return membership @ weight_shares(lists.context.attribute_weights(lists.users.take(members)))


def _padded(matrix: Sparse, rows: int) -> Sparse:
    padded = matrix.copy()
    padded.resize((rows, matrix.shape[1]))
    return padded
