"""The time-aware sources and their ranker, without Spark."""

from dataclasses import replace

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.special import logsumexp

from mcusia_spark.config import ModelSettings
from mcusia_spark.data.scale import Scale
from mcusia_spark.data.timeline import DAY, HOUR, TimeSample
from mcusia_spark.linalg.hashing import mix
from mcusia_spark.linalg.topk import keep_clear_top
from mcusia_spark.models.plus.config import Hyperparameters
from mcusia_spark.models.plus.temporal.content import similarities
from mcusia_spark.models.plus.temporal.cutoffs import LastEventsCutoff, TimeCutoff, time_cutoffs
from mcusia_spark.models.plus.temporal.evidence import times_are_noise
from mcusia_spark.models.plus.temporal.examples import Trainer
from mcusia_spark.models.plus.temporal.features import features
from mcusia_spark.models.plus.temporal.habits import Habits
from mcusia_spark.models.plus.temporal.history import History
from mcusia_spark.models.plus.temporal.ranker import loss_gradient
from mcusia_spark.models.plus.temporal.reasons import TrendReasons, attributions, habit
from mcusia_spark.models.plus.temporal.snapshot import Profiles, Snapshot
from mcusia_spark.models.plus.temporal.taste import Taste
from mcusia_spark.models.plus.temporal.transitions import Pairing, summed
from mcusia_spark.models.plus.temporal.trends import Contributions
from tests.helpers import matrix, shop_log

WEEK = 7 * DAY
START = 1_700_000_000


def history_of(rows, width):
    """From rows of a user, an item and a time."""
    users, items, times = np.array(rows, float).T
    order = np.lexsort((items, times, users))
    starts = np.append(0, np.cumsum(np.bincount(users.astype(int))))
    keys = mix(np.arange(len(starts) - 1))
    relevance = np.ones(len(order), np.float32)
    return History(starts, items[order].astype(np.int32), times[order], relevance, keys, width)


def trends_of(history, now, horizon):
    return Contributions.of(history, horizon).count_as_of([], now)[0]


def timeline_of(times):
    times = np.asarray(times, float)
    return TimeSample.of(times, np.arange(len(times), dtype=np.uint64)).timeline()


@pytest.mark.parametrize(
    "cutoff",
    [TimeCutoff(START + 50 * DAY, WEEK), LastEventsCutoff(START + 70 * DAY, 1, 2, 0)],
    ids=["a moment", "last events"],
)
def test_no_feature_sees_past_its_cutoff(cutoff):
    history = history_of(shop_log().values, 80)
    terms = sp.csr_array(np.hstack([np.eye(4)[np.arange(80) % 4], np.eye(7)[np.arange(80) % 7]]))
    terms = terms.astype("f4")
    scale = Scale(1, 1, 1, 1, 1, 0, implicit=True)
    hyper = Hyperparameters(ModelSettings().views, 16, 1, 0.25, 0, scale, terms, 80)
    trainer = Trainer(hyper, Pairing(1, 5), terms)

    def as_of_cutoff(log):
        trends, _ = Contributions.of(log, WEEK).count_as_of([cutoff], START + 70 * DAY)
        past = log.keep(cutoff.past(log))
        users = Profiles(trainer.snapshot(past, trends), past.take(np.flatnonzero(past.lengths)))
        (examples,) = trainer.examples(log, cutoff, trends, share=1)
        return features(users, np.tile(np.arange(80), (len(users), 1)), True), examples

    hidden = ~cutoff.past(history)
    other_future = replace(
        history,
        items=np.where(hidden, 79 - history.items, history.items),
        relevance=np.where(hidden, 8, 1).astype(np.float32),
    )
    expected, examples = as_of_cutoff(history)
    found, other_examples = as_of_cutoff(other_future)
    assert examples.names == list(expected)
    assert not np.array_equal(examples.labels > 0, other_examples.labels > 0)
    for name, values in expected.items():
        np.testing.assert_array_equal(found[name], values, err_msg=name)
    assert sum(values.std() > 0 for values in expected.values()) > 50


def test_trends_halve_with_each_half_life_and_count_a_user_once():
    history = history_of([(0, 0, 0), (0, 0, 20), (1, 0, 40), (1, 1, 20), (2, 1, 1e9)], 3)
    earlier, present = Contributions.of(history, 10).count_as_of([TimeCutoff(20, 10)], 40)
    np.testing.assert_allclose(present.sum("adoptions", 2), [1.25, 0.5, 0])
    np.testing.assert_allclose(present.sum("repeats", 1 / 2), [1 / 16, 0, 0])
    np.testing.assert_allclose(earlier.sum("adoptions", 2), [0.5, 1, 0])
    assert present.counts.tolist() == [2, 2, 0]
    assert earlier.first_seen.tolist() == [0, 20, np.inf]


def test_trends_and_transitions_add_up_over_users():
    history = history_of(shop_log().values, 80)
    now = history.times.max()
    parts = [history.take(slice(0, 70)), history.take(slice(70, None))]
    added = trends_of(parts[0], now, WEEK) + trends_of(parts[1], now, WEEK)
    np.testing.assert_allclose(added.sums, trends_of(history, now, WEEK).sums, atol=1e-9)
    pairing = Pairing(0.5, 4)
    pairs = summed([pairing.count(part, now, WEEK) for part in parts])
    np.testing.assert_array_equal(pairs.toarray(), pairing.count(history, now, WEEK).toarray())


def test_a_transition_has_a_direction_unless_its_times_tie():
    history = history_of([(0, 0, 1), (0, 1, 2), (1, 2, 2), (1, 3, 2)], 4)
    pairs = Pairing(1, 3).count(history, 2, DAY).toarray()
    assert pairs[0, 1] == pytest.approx(2 * pairs[1, 0], rel=0.01)
    assert pairs[2, 3] == pairs[3, 2] > 0
    assert np.count_nonzero(pairs) == 4


def test_entries_that_tie_for_the_last_place_are_dropped():
    kept = keep_clear_top(matrix([[3, 1, 2, 5], [2, 2, 9, 1], [4, 4, None, None]]), 2)
    assert kept.toarray().tolist() == [[3, 0, 0, 5], [0, 0, 9, 0], [4, 4, 0, 0]]


def test_a_habit_is_due_after_its_usual_interval():
    rows = [(0, 0, day * DAY) for day in (0, 10, 20)] + [(0, 1, day * DAY) for day in (23, 28)]
    history = history_of(rows, 2)
    habits = Habits.of(history, trends_of(history, 30 * DAY, DAY))
    np.testing.assert_allclose(habits.features["own_due_for_user"], [0, np.log(2 / 5)], atol=0.01)


def test_content_is_the_cosine_with_the_users_items():
    half = 0.5**0.5
    terms = matrix([[1, None], [half, half], [None, 1], [None, None], [None, None]])
    (found,) = similarities(terms, [matrix([[1, None, None, None, None]])], np.arange(5)[None])
    np.testing.assert_allclose(found, [[1, 0.5**0.5, 0, 0, 0]], rtol=1e-6)


def test_the_last_of_tied_events_is_not_always_the_highest_item():
    history = history_of([(user, item, 5) for user in range(400) for item in range(4)], 4)
    history = history.with_ties_shuffled()
    hidden = history.items[~LastEventsCutoff(5, 1, 0, 0).past(history)]
    assert len(hidden) == 400
    assert np.bincount(hidden).min() > 70


def test_cutoffs_of_a_log_of_dates_are_whole_days_apart():
    timeline = timeline_of(START + DAY * (np.arange(3_000) % 100))
    cutoffs = time_cutoffs(timeline, 3 * HOUR, 3_000)
    assert [timeline.now - cutoff.time for cutoff in cutoffs[:3]] == [DAY, 2 * DAY, 3 * DAY]
    assert {cutoff.horizon for cutoff in cutoffs} == {DAY}


@pytest.mark.parametrize(
    ("times", "usable"),
    [
        (START + np.arange(1_000) * HOUR, True),
        (np.arange(1_000) % 20, True),
        (np.full(1_000, START), False),
        (START + np.arange(1_000) / 2, False),
        (START + np.append(np.arange(950), np.arange(50) * DAY), False),
        (START + np.append(np.arange(500), np.arange(500) * HOUR), True),
    ],
    ids=["hourly", "counters", "equal", "an import", "an import and a few", "an import and many"],
)
def test_the_times_of_a_bulk_import_are_not_usable(times, usable):
    assert timeline_of(times).usable == usable


@pytest.mark.parametrize(
    ("days", "expected"),
    [
        ([10, 39, 70, 99], "you buy this every month"),
        ([86, 93, 93.1, 100], "you buy this every week"),
        ([70, 100], None),
        ([10, 12, 60, 100], None),
        ([10, 17, 24, 31], None),
    ],
    ids=["monthly", "weekly", "twice", "irregular", "lapsed"],
)
def test_a_habit_is_named_only_if_it_is_one(days, expected):
    assert habit(np.array(days, float) * DAY, 100 * DAY, "buy") == expected


def test_only_a_rising_item_is_called_rising():
    days = {
        0: np.linspace(0, 100, 900),
        1: np.append(np.linspace(0, 100, 20), np.linspace(95, 100, 30)),
        2: np.linspace(97, 100, 3),
        3: np.append(0, np.linspace(70, 85, 200)),
    }
    events = [(item, day * DAY) for item, some in days.items() for day in some]
    history = history_of([(user, *event) for user, event in enumerate(events)], 5)
    reasons = TrendReasons(trends_of(history, 100 * DAY, WEEK))
    assert reasons.of_items.tolist() == [
        None,
        "rising this week",
        "new this week",
        None,
        None,
    ]


@pytest.mark.parametrize(("cosine", "named"), [(0.4, [True, False]), (0.6, [True, True])])
def test_a_rising_item_must_be_more_alike_to_be_explained_by_another(cosine, named):
    days = [np.linspace(0, 100, 900)] * 2 + [np.append(0, np.linspace(95, 100, 30))]
    events = [(item, day * DAY) for item, some in enumerate(days) for day in some]
    log = history_of([(user, *event) for user, event in enumerate(events)], 3)
    alike = [cosine, np.sqrt(1 - cosine**2)]
    taste = Taste(np.arange(3), np.array([[1, 0], alike, alike], np.float32), np.ones(3))
    nothing = sp.csr_array((3, 3), dtype=np.float32)
    snapshot = Snapshot(trends_of(log, 100 * DAY, WEEK), taste, None, nothing, nothing)
    user = history_of([(0, 0, 99 * DAY)], 3)
    terms = attributions(
        snapshot, TrendReasons(snapshot.trends).rising, user, user.confidence, np.array([[1, 2]])
    )
    assert (terms[0] > 0).tolist() == named


def test_times_are_noise_until_an_item_bursts_or_events_follow_each_other():
    rng = np.random.default_rng(0)
    users = np.repeat(np.arange(300), 10)
    items = (rng.integers(200, size=300)[:, None] + np.arange(10)).ravel()
    times = rng.uniform(0, 100, (300, 10))
    rows = np.column_stack([users, items, times.ravel()])
    assert times_are_noise(history_of(rows, 210), 0)
    burst = [(user, 209, 50 + user / 100) for user in range(25)]
    assert not times_are_noise(history_of([*rows, *burst], 210), 0)
    rows[:, 2] = np.sort(times).ravel()
    assert not times_are_noise(history_of(rows, 210), 0)


def test_the_rankers_gradient_is_that_of_its_two_losses():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(1, 6, 3))
    weights = rng.normal(0, 0.3, 3 * 32 + 3 + 32)
    own = np.array([[True, True, False, False, False, False]])
    labels = np.array([[1.0, 0, 1, 0, 0, 0]])

    def loss(weights):
        hidden = np.maximum(inputs[0] @ weights[:96].reshape(3, 32), 0)
        scores = inputs[0] @ weights[96:99] + hidden @ weights[99:]
        among_all = (2 * logsumexp(scores) - scores[0] - scores[2]) / np.sqrt(2)
        among_new = logsumexp(scores[2:]) - scores[2]
        return (among_all + among_new) / 2

    expected = [(loss(weights + h) - loss(weights - h)) / 2e-6 for h in 1e-6 * np.eye(len(weights))]
    found = loss_gradient(weights, inputs, np.zeros((1, 6)), own, labels)
    np.testing.assert_allclose(found, expected, atol=1e-6)
