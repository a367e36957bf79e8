"""Score models and lists against one split. Both take the same path, and so get the same figure."""

import operator
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from time import perf_counter

import numpy as np
import pyarrow as pa

from mcusia_spark.columns import ITEM, RANK, USER
from mcusia_spark.config import Config
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.holdout import Split
from mcusia_spark.data.requests import Rows, join_by_user
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.evaluation.estimates import Estimate, UserTerms, estimate
from mcusia_spark.evaluation.metrics import ERRORS
from mcusia_spark.evaluation.scoring import HEADLINE, LISTS, PREDICTIONS, TEST, BlockScorer, Scored
from mcusia_spark.evaluation.splits import splits
from mcusia_spark.io import ids
from mcusia_spark.linalg.sparse import Array
from mcusia_spark.recommend.eligibility import of_types
from mcusia_spark.recommend.filters import Filters
from mcusia_spark.recommend.fitted import Fitted


@dataclass(frozen=True)
class Result:
    """One system on one split."""

    terms: Partitioned[UserTerms]
    """Computed and persisted."""
    listed: Array
    consumed: Array
    seconds: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Evaluator:
    split: Split
    config: Config

    @cached_property
    def test(self) -> Rows:
        """`user_id, item_id, rating`: the test events, merged."""
        types = self.config.evaluation.events

        def pairs(block: Block) -> pa.Table:
            if types and block.events is not None:
                counted = of_types(block.events, types) | (block.events.weights < 0)
                block = block.with_events(block.events.keep(counted))
            return block.rows()

        return self.split.test.map(pairs).persist()

    @cached_property
    def test_size(self) -> int:
        return self.test.map(len).reduce(operator.add, 0)

    def fit(self, config: Config) -> Fitted:
        return Fitted.fit(self.split.train, config)

    def model(self, config: Config) -> Result:
        rated = not self.split.train.schema.implicit
        start = perf_counter()
        fitted = self.fit(config).for_predictions() if rated else self.fit(config)
        middle = perf_counter()
        result = self.answers(self.lists(fitted), self.predictions(fitted) if rated else None)
        seconds = {"fit_seconds": middle - start, "scoring_seconds": perf_counter() - middle}
        return replace(result, seconds=seconds)

    def lists(self, fitted: Fitted) -> Rows:
        """For the test side's users. New users get one only where they are scored apart."""
        train = self.split.train
        whom = self.test.map(lambda rows: pa.table({USER: rows[USER].unique()}))
        if not self.split.in_time:
            whom = join_by_user(train, {USER: whom}, _known_users)
        settings = self.config.lists.model_copy(update={"top_n": self.config.evaluation.k})
        lists = fitted.lists(train, Filters(whom=whom), settings)
        return lists.map(lambda some: some.table(None).select([USER, ITEM, RANK]))

    def predictions(self, fitted: Fitted) -> Rows:
        pairs = self.test.map(lambda rows: rows.select([USER, ITEM]))
        return fitted.predictions(self.split.train, pairs)

    def answers(self, lists: Rows | None, predictions: Rows | None = None) -> Result:
        """`lists` has `user_id, item_id, rank`; ranks need only be in order."""
        train = self.split.train
        scorer = BlockScorer(
            self.config, train.catalogue, train.scale, train.sizes.raters, self.split.in_time
        )

        def scored(block: Block, rows: dict[str, pa.Table]) -> list[Scored]:
            return [scorer.score(block, rows)] if TEST in rows else []

        given = {TEST: self.test, LISTS: lists, PREDICTIONS: predictions}
        tables = {name: rows for name, rows in given.items() if rows}
        held = join_by_user(train, tables, scored).flat_map(iter).persist()
        counts = held.map(lambda some: np.concatenate([some.listed, some.consumed]))
        items = len(train.catalogue)
        listed, consumed = np.split(counts.reduce(np.add, np.zeros(2 * items + 1, int)), [items])
        return Result(held.map(lambda some: some.terms), listed, consumed)

    def for_metric(self, fitted: Fitted, metric: str) -> Result:
        """Only as much work as this metric needs."""
        if metric in ERRORS:
            return self.answers(None, self.predictions(fitted.for_predictions()))
        return self.answers(self.lists(fitted))

    def release(self) -> None:
        self.split.train.blocks.unpersist()
        self.test.unpersist()


def evaluators(every: Iterable[Split], config: Config) -> Generator[Evaluator, None, None]:
    """An evaluator for each split. What it holds in Spark is freed when the next is asked for."""
    for split in every:
        evaluator = Evaluator(split, config)
        try:
            yield evaluator
        finally:
            evaluator.release()


def validation_splits(data: Dataset, config: Config) -> Iterator[Split]:
    """Every round of a backtest, but only the first of several folds."""
    return islice(splits(data, config), 1 if config.evaluation.split == "k-fold" else None)


def headline(results: Sequence[Result], metric: str) -> Estimate | None:
    """One metric over several splits, whose terms are then freed. None if nothing bears on it."""
    found = estimate({"": [result.terms for result in results]}).of("")
    for result in results:
        result.terms.unpersist()
    return found.get(HEADLINE, {}).get(metric)


def _known_users(block: Block, rows: dict[str, pa.Table]) -> pa.Table:
    """Those for whom a run on the training side would publish a list."""
    named = rows[USER][USER] if USER in rows else pa.array([], pa.string())
    return block.table.select([USER]).filter(ids.positions(block.table[USER], named) >= 0)
