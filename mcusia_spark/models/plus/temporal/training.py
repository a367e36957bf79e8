"""Fit and refresh the time-aware lists on Spark.

The ranker learns from a sample. It takes longest, so all the sources but the trends, which it
needs, are fitted beside it.
"""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from mcusia_spark.config import ModelSettings
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.sampling import samples
from mcusia_spark.data.statistics import Sizes
from mcusia_spark.data.timeline import Timeline
from mcusia_spark.data.users import Users
from mcusia_spark.engine.partitioned import Partitioned, ShuffleKey
from mcusia_spark.engine.session import cores, together
from mcusia_spark.linalg.sparse import select_columns, unit_rows
from mcusia_spark.models.plus.clusters import UserClusters
from mcusia_spark.models.plus.config import Hyperparameters
from mcusia_spark.models.plus.temporal.content import describe_items
from mcusia_spark.models.plus.temporal.counting import (
    count_fresh_trends,
    count_trends,
)
from mcusia_spark.models.plus.temporal.cutoffs import (
    FEWEST_CUTOFFS,
    Cutoff,
    last_events_cutoffs,
    shortest_horizon,
    time_cutoffs,
)
from mcusia_spark.models.plus.temporal.evidence import times_are_noise
from mcusia_spark.models.plus.temporal.examples import Trainer
from mcusia_spark.models.plus.temporal.history import History
from mcusia_spark.models.plus.temporal.lists import TemporalLists
from mcusia_spark.models.plus.temporal.ranker import Examples, Ranker
from mcusia_spark.models.plus.temporal.sources import fit_and_study, fit_snapshot, share_with
from mcusia_spark.models.plus.temporal.taste import Taste
from mcusia_spark.models.plus.temporal.transitions import Pairing
from mcusia_spark.models.plus.temporal.trends import Contributions, Trends

# With more items, the trends of all cut-offs are too large to pass through the driver. Those of
# the present are still counted over all blocks, but the earlier ones over the ranker's sample.
_WIDE_CATALOGUE = 100_000
# Fresh events that leave less than this share of the recent activity are a few users' and not
# the whole log's, so they do not move the clock.
_LEAST_FRESH_ACTIVITY = 0.1
# Fresh data with this share of all the pairs that were ever counted is taken for the whole log.
_LEAST_OF_A_WHOLE_LOG = 0.5


def fit_temporal_lists(
    data: Dataset, timeline: Timeline, settings: ModelSettings, hyper: Hyperparameters
) -> TemporalLists | None:
    """None if the times turn out to be noise, which the lists without times handle better."""
    share = share_with(data, hyper, min(hyper.caps.ranker_events, hyper.caps.sample_events))
    events = share * data.sizes.events
    horizon = max(timeline.horizon(settings), shortest_horizon(timeline, events))
    if settings.horizon == "next":
        cutoffs = last_events_cutoffs(timeline.now, events, share * data.sizes.raters, hyper.seed)
    else:
        cutoffs = time_cutoffs(timeline, horizon, events)
    wide = len(data.catalogue) > _WIDE_CATALOGUE
    if wide:
        cutoffs = cutoffs[:FEWEST_CUTOFFS]

    (*earlier, trends), terms = together(
        lambda: count_trends(data, [] if wide else cutoffs, timeline.now, horizon),
        lambda: describe_items(data.catalogue, data.items.content, hyper),
    )
    trainer = Trainer(hyper, _pairing(data, hyper), terms)

    def trends_at(turn: int, history: History) -> Trends:
        if not wide:
            return earlier[turn]
        sampled, _ = Contributions.of(history, horizon).count_as_of([cutoffs[turn]], timeline.now)
        return replace(sampled, sums=sampled.sums / share).rounded()

    ranker, (snapshot, (clusters, noise)) = together(
        lambda: _fit_ranker(data, share, trainer, cutoffs, trends_at),
        lambda: fit_and_study(data, trainer, trends, partial(_study, data.sizes, hyper.seed)),
    )
    return None if noise else TemporalLists(snapshot, ranker, clusters, timeline.now)


def refreshed_lists(lists: TemporalLists, data: Dataset, hyper: Hyperparameters) -> TemporalLists:
    """With the events that came since. `data` has the catalogue that the snapshot is for.

    It may be the whole log, its new part or a few users' events. Trends take in any of these. The
    other sources are fitted anew from a whole log, and else kept. The ranker is always kept.
    """
    if data.timeline is None:
        return lists
    old = lists.snapshot
    newest = max(lists.newest_event, data.timeline.now)
    fresh = count_fresh_trends(data, hyper.scale, old.trends, lists.newest_event, newest)
    if not fresh.counts.any() and newest == lists.newest_event:
        return lists
    if (old.trends + fresh).activity < _LEAST_FRESH_ACTIVITY * old.trends.activity:
        fresh = fresh.moved_to(old.trends.now)
    trends = (old.trends + fresh).rounded()
    if data.sizes.ratings + data.sizes.guest_events < _LEAST_OF_A_WHOLE_LOG * trends.counts.sum():
        return replace(lists, snapshot=replace(old, trends=trends), newest_event=newest)
    snapshot = fit_snapshot(data, Trainer(hyper, _pairing(data, hyper), old.terms), trends)
    taste = snapshot.taste
    clusters = lists.clusters.rotated(old.factors(taste.items), taste.factors)
    clusters = replace(clusters, centres=unit_rows(clusters.centres))
    return TemporalLists(snapshot, lists.ranker, clusters, newest)


def lists_of_past(lists: TemporalLists, past: Dataset, hyper: Hyperparameters) -> TemporalLists:
    """For scores alone: the sources of an earlier part of the log, under the same ranker."""
    assert past.timeline
    now = past.timeline.now
    (trends,), terms = together(
        lambda: count_trends(past, [], now, lists.snapshot.trends.horizon),
        lambda: describe_items(past.catalogue, past.items.content, hyper),
    )
    snapshot = fit_snapshot(past, Trainer(hyper, _pairing(past, hyper), terms), trends)
    return replace(lists, snapshot=snapshot, newest_event=now)


def temporal_caps(data: Dataset, hyper: Hyperparameters) -> dict[str, bool]:
    """For each setting that bounds these lists, whether it applies to this data."""
    caps, sizes = hyper.caps, data.sizes
    most_events = sizes.events * min(1, caps.sample_users / sizes.raters)
    return {
        "sample_events": caps.sample_events < most_events,
        "sample_users": most_events < min(sizes.events, caps.sample_events),
        "ranker_events": caps.ranker_events < most_events,
        "transition_events": _pairing(data, hyper).share < 1,
        "candidate_items": data.catalogue.rated > caps.candidate_items,
        "trending_items": data.catalogue.rated > caps.trending_items,
    }


def _pairing(data: Dataset, hyper: Hyperparameters) -> Pairing:
    return Pairing.for_log(
        data.sizes.events, hyper.caps.transition_events, "neighbours" in hyper.views
    )


def _fit_ranker(
    data: Dataset,
    share: float,
    trainer: Trainer,
    cutoffs: list[Cutoff],
    trends_at: Callable[[int, History], Trends],
) -> Ranker | None:
    """The cut-offs' examples are made side by side, and meet in one task."""
    hyper = trainer.hyper
    jobs = min(len(cutoffs), cores(data.blocks.spark))
    if not jobs:
        return None

    def examples(sampled: tuple[int, Users]) -> Iterator[tuple[ShuffleKey, list[Examples]]]:
        job, sample = sampled
        history = History.of(sample, hyper.scale).with_ties_shuffled()
        for turn in range(job, len(cutoffs), jobs):
            trends = trends_at(turn, history)
            yield (
                (0, turn),
                list(trainer.examples(history, cutoffs[turn], trends, 1 / len(cutoffs))),
            )

    def train(_: int, parts: Iterator[list[Examples]]) -> list[Ranker | None]:
        return [trainer.ranker(list(chain.from_iterable(parts)))]

    made = samples(data, share, hyper.seed, jobs, with_events=True).flat_map(examples)
    return Partitioned.grouped([made], 1, train).collect()[0]


def _study(sizes: Sizes, seed: int, history: History, taste: Taste) -> tuple[UserClusters, bool]:
    """Clusters, and whether the times are noise. Habits and guests always need times."""
    known = select_columns(history.confidence, taste.items)
    raters = np.arange(len(history))
    clusters = UserClusters.fit(known, raters, taste.weighted_factors, seed, False)
    may_be_noise = sizes.positive_events == sizes.ratings and not sizes.guest_events
    return clusters, may_be_noise and times_are_noise(history, seed)
