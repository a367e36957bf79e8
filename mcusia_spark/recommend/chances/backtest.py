"""Fit a calibration: fit the model again without the last horizon, and see what then happened."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
from scipy.special import expit, logit

from mcusia_spark.columns import RATING
from mcusia_spark.config import Config
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.events import Events
from mcusia_spark.data.holdout import Split, draws, last_of_each, split_at, split_by, training_side
from mcusia_spark.data.requests import ASKED, listed_items
from mcusia_spark.data.timeline import as_iso
from mcusia_spark.data.users import KEY, Users
from mcusia_spark.engine.session import together
from mcusia_spark.linalg.additive import AdditiveLogistic
from mcusia_spark.linalg.hashing import hash_to_unit
from mcusia_spark.linalg.sparse import row_lengths
from mcusia_spark.models.base import Scorer
from mcusia_spark.recommend.chances.calibration import Calibration
from mcusia_spark.recommend.chances.examples import Examples, sample_pairs
from mcusia_spark.recommend.chances.features import Clock, PairFeatures
from mcusia_spark.recommend.scores import as_pairs

if TYPE_CHECKING:
    from mcusia_spark.recommend.fitted import Fitted

# The sample holds about this many of the users who came back, and as many of the others.
_USERS = 3_000
# Without times, this share of the events is held out.
_HELD_OUT = 0.1
# A horizon is shortened for the backtest until it leaves this share of the events before it.
_LEAST_PAST = 0.5
# This share of the sampled users checks a fit to the others.
_CHECKED = 1 / 3
# The edges of the report's bins: two for each power of ten.
_BINS = np.logspace(-6, -0.5, 12)
# Keeps these hashes apart from the others, which share the seed.
_SALT = 1 << 41


@dataclass(frozen=True)
class _Backtest:
    split: Split
    meaning: dict[str, Any]
    clock: Clock | None = None
    """As of the cut-off."""
    horizons: float = 1


def calibrate(whole: "Fitted") -> Calibration:
    data, config = whole.training, whole.config
    backtest = _backtest(data.with_own_items(), config)
    train = backtest.split.train
    try:
        raters = backtest.split.test.map(lambda block: int((row_lengths(block.ratings) > 0).sum()))
        fitted, active = together(
            partial(whole.fitted_to_past, train), partial(raters.reduce, operator.add, 0)
        )
        examples = _examples(fitted, backtest, active, config.seed + _SALT)
    finally:
        train.blocks.unpersist()
    held_out = max(data.sizes.events - train.sizes.events, 1)
    prior = float(logit(min(held_out / train.sizes.raters / len(train.catalogue), 1 / 2)))

    def regression(some: Examples) -> AdditiveLogistic:
        return AdditiveLogistic.fit(some.features, some.labels, some.weights, prior)

    checked = hash_to_unit(examples.user_keys, config.seed) < _CHECKED
    bins = []
    if not checked.all():
        bins = _reliability(regression(examples.take(~checked)), examples.take(checked))
    report = backtest.meaning | {"bins": bins}
    return Calibration(regression(examples), backtest.clock, backtest.horizons, report).as_of(data)


def _backtest(data: Dataset, config: Config) -> _Backtest:
    """By time where the log allows it, and else by chance."""
    if timeline := data.usable_timeline:
        horizon = timeline.horizon(config.model)
        if config.model.horizon == "next":
            if split := split_by(data, partial(last_of_each, config.seed), config, True):
                return _Backtest(split, {"of": "next event"}, Clock(timeline.now, horizon))
        else:
            longest = timeline.now - timeline.quantile(_LEAST_PAST)
            period = max(min(horizon, longest), timeline.resolution)
            cutoff = timeline.now - period
            start, end = np.nextafter([cutoff, timeline.now], np.inf).tolist()
            if split := split_at(data, start, end, config):
                meaning = {"of": "horizon", "horizon_seconds": horizon, "cutoff": as_iso(cutoff)}
                return _Backtest(split, meaning, Clock(cutoff, horizon), horizon / period)

    def by_chance(block: Block, events: Events) -> np.ndarray:
        """Repeats of a pair fall apart from each other, as they would in time."""
        in_history = np.arange(len(events)) - events.starts[events.owners]
        of_pair = draws(config.seed, block, events.owners, events.items)
        return hash_to_unit(of_pair.view(np.uint64) + in_history.astype(np.uint64), 0) < _HELD_OUT

    if split := split_by(data, by_chance, config, keeps_times=False):
        return _Backtest(split, {"of": "share of events", "share": _HELD_OUT})
    # So few events that none falls out. To the calibration, then, nothing followed them.
    train = training_side(data, data.blocks, config)
    assert train
    nothing = data.blocks.pipe(lambda _: list[Block]())
    return _Backtest(Split(train, nothing), {"of": "share of events", "share": 0})


def _examples(fitted: "Fitted", backtest: _Backtest, active: int, seed: int) -> Examples:
    """Of users who have a history, in an order that does not depend on the cluster.

    `active` users have an event after the cut-off.
    """
    context = fitted.context
    scale = context.scale
    clock = backtest.clock
    train = backtest.split.train

    def positives(block: Block) -> pa.Table:
        rows = block.rows()
        return rows if scale.implicit else rows.filter(scale.likes(np.asarray(rows[RATING])))

    shares = np.minimum(1, _USERS / np.array([train.sizes.raters, max(active, 1)]))

    def possible(block: Block) -> Block:
        """Only these users can be drawn, so no others are shuffled."""
        return block.take(hash_to_unit(np.asarray(block.table[KEY]), seed) < shares.max())

    def sampled(pair: tuple[Scorer, Users]) -> Iterator[Examples]:
        scorer, users = pair
        came_back = np.bincount(listed_items(users, ASKED)[0], minlength=len(users)) > 0
        share = shares[came_back.astype(int)]
        chosen = (hash_to_unit(users.keys, seed) < share) & (users.counts > 0)
        if not chosen.any():
            return
        users = users.take(chosen)
        rows, item_ids = listed_items(users, ASKED)
        items = context.catalogue.find(item_ids)
        happened, _ = as_pairs(users, rows[items >= 0], items[items >= 0])
        batch = PairFeatures(context, scorer, users, clock)
        yield sample_pairs(batch, happened, 1 / share[chosen], seed)

    test = backtest.split.test.map(possible).map(positives)
    scorers = fitted.scorers(
        replace(train, blocks=train.blocks.map(possible)), None, **{ASKED: test}
    )
    examples = scorers.flat_map(sampled).reduce(operator.add)
    return examples.take(np.argsort(examples.user_keys, kind="stable"))


def _reliability(regression: AdditiveLogistic, examples: Examples) -> list[dict[str, float]]:
    """For each range of chances: its pairs, their mean chance, and the share that happened."""
    chances = expit(regression.log_odds(examples.features))
    bins = np.searchsorted(_BINS, chances)
    found = []
    for number in np.unique(bins):
        some = examples.take(bins == number)
        row = {
            "pairs": round(some.weights.sum() / _CHECKED),
            "predicted": float(np.average(chances[bins == number], weights=some.weights)),
            "observed": float(np.average(some.labels, weights=some.weights)),
            "sampled_positives": int(some.labels.sum()),
        }
        found.append(row)
    return found
