"""Score models and lists against one split's test ratings."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property, reduce
from itertools import islice
from time import perf_counter
from typing import Any

import numpy as np
import pyarrow as pa
from pyspark.sql import DataFrame
from pyspark.sql import functions as F

from mcusia_spark.columns import ATTRIBUTE, ITEM, RANK, RATING, USER
from mcusia_spark.config import Config
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.engine.partitioned import Partitioned
from mcusia_spark.evaluation import metrics
from mcusia_spark.evaluation.metrics import EVERYONE, NOVELTY, SEGMENT
from mcusia_spark.evaluation.splits import Split, splits
from mcusia_spark.linalg.sparse import row_lengths
from mcusia_spark.recommend.filters import Filters
from mcusia_spark.recommend.fitted import Fitted
from mcusia_spark.recommend.outputs import AS_TEXT

_SEGMENTS = pa.array(["cold", "light", "heavy"])


@dataclass(frozen=True)
class Result:
    terms: DataFrame
    """Computed and held, with each user's segment."""
    coverage: float
    seconds: dict[str, float] = field(default_factory=dict)


@dataclass(frozen=True)
class Evaluator:
    split: Split
    config: Config

    @cached_property
    def test(self) -> DataFrame:
        return self.split.test.to_frame(AS_TEXT.ratings()).persist()

    def fit(self, config: Config) -> Fitted:
        return Fitted.fit(self.split.train, config)

    def lists(self, fitted: Fitted) -> DataFrame:
        settings = fitted.config.lists.model_copy(update={"top_n": self.config.evaluation.k})
        lists = fitted.lists(self.split.train, Filters(), settings)
        return lists.map(lambda some: some.table(False)).to_frame(AS_TEXT.lists(False))

    def predictions(self, fitted: Fitted) -> DataFrame:
        pairs = self.split.test.map(lambda rows: rows.select([USER, ITEM]))
        return fitted.predictions(self.split.train, pairs).to_frame(AS_TEXT.predictions())

    def ranking_terms(self, lists: DataFrame) -> DataFrame:
        liked = self.test.where(F.col(RATING) >= float(np.float32(self.split.train.scale.liked)))
        return metrics.ranking_terms(lists, liked, self.config.evaluation.k)

    def model(self, config: Config) -> Result:
        rated = not self.split.train.schema.implicit
        start = perf_counter()
        fitted = self.fit(config).for_predictions() if rated else self.fit(config)
        middle = perf_counter()
        answers = [self.lists(fitted), *([self.predictions(fitted)] if rated else [])]
        for frame in answers:
            frame.persist().count()
        seconds = {"fit_seconds": middle - start, "scoring_seconds": perf_counter() - middle}
        verdict = self.answers(*answers)
        for frame in answers:
            frame.unpersist()
        return Result(verdict.terms, verdict.coverage, seconds)

    def answers(self, lists: DataFrame, predictions: DataFrame | None = None) -> Result:
        lists = lists.where(F.col(RANK) <= self.config.evaluation.k)
        terms = [self.ranking_terms(lists), metrics.variety_terms(lists, self._items)]
        if predictions is not None:
            terms.append(metrics.error_terms(predictions, self.test))
        every = reduce(DataFrame.union, terms).join(self._segments, USER, "left")
        held = every.fillna("cold", [SEGMENT]).persist()
        held.count()
        shown = lists.select(ITEM).distinct().join(self._items, ITEM, "left_semi").count()
        return Result(held, shown / len(self.split.train.catalogue))

    def one_metric(self, config: Config, metric: str) -> dict[str, Any] | None:
        """Only as much work as this metric needs. None if no test rating bears on it."""
        fitted = self.fit(config)
        if metric in metrics.ERRORS:
            terms = metrics.error_terms(self.predictions(fitted.for_predictions()), self.test)
        else:
            terms = self.ranking_terms(self.lists(fitted))
        summary = metrics.summarise(terms.withColumn(SEGMENT, F.lit("")), SEGMENT)
        return summary.get(EVERYONE, {}).get(metric)

    def release(self) -> None:
        self.split.train.blocks.unpersist()
        for frame in self.__dict__.values():
            if hasattr(frame, "unpersist"):
                frame.unpersist()

    @cached_property
    def _segments(self) -> DataFrame:
        edges = [1, self.config.evaluation.heavy_from]

        def segments(block: Block) -> pa.Table:
            at = np.searchsorted(edges, row_lengths(block.ratings), side="right")
            return pa.table({USER: block.table[USER], SEGMENT: _SEGMENTS.take(at)})

        schema = pa.schema({USER: pa.string(), SEGMENT: pa.string()})
        return self.split.train.blocks.map(segments).to_frame(schema).persist()

    @cached_property
    def _items(self) -> DataFrame:
        train = self.split.train
        catalogue, held = train.catalogue, train.catalogue.attributes
        table = pa.table(
            {
                ITEM: catalogue.ids,
                NOVELTY: -np.log2((catalogue.counts + 1) / (train.sizes.raters + 1)),
                ATTRIBUTE: pa.ListArray.from_arrays(held.indptr, held.indices.astype(np.int32)),
            }
        )
        return (
            Partitioned[pa.Table]
            .of(train.blocks.spark, [table], 1)
            .to_frame(table.schema)
            .persist()
        )


def evaluators(splits: Iterable[Split], config: Config) -> Iterator[Evaluator]:
    """A judge for each split. What it holds in Spark is freed when the next is asked for."""
    for split in splits:
        judge = Evaluator(split, config)
        try:
            yield judge
        finally:
            judge.release()


@contextmanager
def first_evaluator(data: Dataset, config: Config) -> Iterator[Evaluator]:
    """The judge of the configured split; of the first fold if there are several."""
    yield from evaluators(islice(splits(data, config), 1), config)
