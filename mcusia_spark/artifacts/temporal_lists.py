"""The saved fields of the time-aware lists of `mcusia-plus`, by name: format 2."""

import numpy as np

from mcusia_spark.artifacts.arrays import Fields
from mcusia_spark.models.plus.clusters import UserClusters
from mcusia_spark.models.plus.temporal.lists import TemporalLists
from mcusia_spark.models.plus.temporal.ranker import Ranker
from mcusia_spark.models.plus.temporal.snapshot import Snapshot
from mcusia_spark.models.plus.temporal.taste import Audiences, Taste
from mcusia_spark.models.plus.temporal.trends import Trends


def temporal_fields(lists: TemporalLists) -> Fields:
    snapshot = lists.snapshot
    return {
        "now": snapshot.trends.now,
        "horizon": snapshot.trends.horizon,
        "trend_sums": snapshot.trends.sums,
        "first_seen": snapshot.trends.first_seen,
        "taste_items": snapshot.taste.items,
        "taste_factors": snapshot.taste.factors,
        "taste_weights": snapshot.taste.weights,
        "audience_items": snapshot.audiences.items,
        "audience_sums": snapshot.audiences.sums,
        "transitions": snapshot.transitions,
        "terms": snapshot.terms,
        "ranker": lists.ranker and _ranker_fields(lists.ranker),
        "cluster_centres": lists.clusters.centres,
        "newest_event": lists.newest_event,
    }


def temporal_from(saved: Fields) -> TemporalLists:
    snapshot = Snapshot(
        trends=Trends(saved["now"], saved["horizon"], saved["trend_sums"], saved["first_seen"]),
        taste=Taste(saved["taste_items"], saved["taste_factors"], saved["taste_weights"]),
        audiences=Audiences(saved["audience_items"], saved["audience_sums"]),
        transitions=saved["transitions"],
        terms=saved["terms"],
    )
    return TemporalLists(
        snapshot=snapshot,
        ranker=saved["ranker"] and _ranker_from(saved["ranker"]),
        clusters=UserClusters(saved["cluster_centres"], lift=np.zeros((0, 0), np.float32)),
        newest_event=saved["newest_event"],
    )


def _ranker_fields(ranker: Ranker) -> Fields:
    return {
        "features": ranker.names,
        "ranges": ranker.ranges,
        "hidden_weights": ranker.hidden_weights,
        "output_weights": ranker.output_weights,
        "linear_weights": ranker.linear_weights,
    }


def _ranker_from(saved: Fields) -> Ranker:
    return Ranker(
        names=saved["features"],
        ranges=saved["ranges"],
        hidden_weights=saved["hidden_weights"],
        output_weights=saved["output_weights"],
        linear_weights=saved["linear_weights"],
    )
