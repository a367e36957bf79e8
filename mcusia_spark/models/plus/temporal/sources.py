"""Fit a snapshot's sources on Spark: taste on a sample, and the others over all blocks."""

from collections.abc import Callable
from typing import TypeVar

from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.sampling import on_sample, sample_share
from mcusia_spark.data.users import Users
from mcusia_spark.engine.session import together
from mcusia_spark.models.plus.config import Hyperparameters
from mcusia_spark.models.plus.temporal.counting import count_audiences, count_transitions
from mcusia_spark.models.plus.temporal.examples import Trainer
from mcusia_spark.models.plus.temporal.history import History
from mcusia_spark.models.plus.temporal.snapshot import Snapshot
from mcusia_spark.models.plus.temporal.taste import Audiences, Taste
from mcusia_spark.models.plus.temporal.trends import Trends

T = TypeVar("T")

# One task counts so many in less time than more jobs would take to start.
_EVENTS_FOR_ONE_TASK = 300_000


def fit_snapshot(data: Dataset, trainer: Trainer, trends: Trends) -> Snapshot:
    return fit_and_study(data, trainer, trends, lambda *_: None)[0]


def fit_and_study(
    data: Dataset, trainer: Trainer, trends: Trends, study: Callable[[History, Taste], T]
) -> tuple[Snapshot, T]:
    """`study` runs in the task that fits the taste, on the same sample."""
    hyper = trainer.hyper
    share = share_with(data, hyper, hyper.caps.sample_events)

    def fit_all(_: int, everyone: Users) -> tuple[Snapshot, T]:
        history = History.of(everyone, hyper.scale)
        snapshot = trainer.snapshot(history, trends)
        return snapshot, study(history, snapshot.taste)

    def fit_taste(_: int, sample: Users) -> tuple[Taste, T]:
        history = History.of(sample, hyper.scale)
        taste = Taste.fit(history.confidence, hyper)
        return taste, study(history, taste)

    def taste_and_audiences() -> tuple[Taste, Audiences, T]:
        ((taste, studied),) = on_sample(data, share, hyper.seed, 1, fit_taste, with_events=True)
        return taste, count_audiences(data, hyper, taste, trends), studied

    if share == 1 and data.sizes.events <= _EVENTS_FOR_ONE_TASK:
        return on_sample(data, 1, hyper.seed, 1, fit_all, with_events=True)[0]
    (taste, audiences, studied), transitions = together(
        taste_and_audiences, lambda: count_transitions(data, hyper.scale, trainer.pairing, trends)
    )
    return Snapshot(trends, taste, audiences, transitions, trainer.terms), studied


def share_with(data: Dataset, hyper: Hyperparameters, events: int) -> float:
    """Of the users, for a sample of at most so many events."""
    sizes = data.sizes
    return sample_share(data, events * sizes.ratings / sizes.events, hyper.caps.sample_users)
