"""Compare models, and other systems' lists, on the same splits."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import reduce
from statistics import mean
from typing import Any

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql import functions as F

from mcusia_spark.columns import ITEM, RANK, SCORE, USER
from mcusia_spark.config import MODEL_NAMES, Config, Settings, load_config
from mcusia_spark.data.dataset import Dataset
from mcusia_spark.data.loading import read_dataset
from mcusia_spark.data.requests import open_checked, rows_of
from mcusia_spark.engine.progress import Stopwatch, log
from mcusia_spark.errors import InputError
from mcusia_spark.evaluation.evaluator import Result, evaluators
from mcusia_spark.evaluation.metrics import EVERYONE, SEGMENT, ranks_from, summarise
from mcusia_spark.evaluation.splits import given_split, splits
from mcusia_spark.io import specs
from mcusia_spark.io.sources import Source, session_of

FILE = "evaluation.json"


def evaluate(
    ratings: Source,
    items: Source | None = None,
    users: Source | None = None,
    config: Settings = None,
    *,
    models: Sequence[str] = (),
    test: Source | None = None,
    lists: Mapping[str, Source] | None = None,
    spark: SparkSession | None = None,
) -> dict[str, Any]:
    """Measure `models` (by default the configured one; or `["all"]`), always beside `popular`.

    `lists` names other systems' lists. They need the `test` ratings that were kept from them.
    """
    settings, lists, watch = load_config(config), lists or {}, Stopwatch()
    if lists and test is None:
        raise InputError("other systems' lists need --test: the ratings that were kept from them")
    names = MODEL_NAMES if "all" in models else models or ([] if lists else [settings.model.name])
    configs = {name: load_config(settings, {"model.name": name}) for name in [*names, "popular"]}
    if clash := configs.keys() & lists.keys():
        raise InputError(f"{clash.pop()!r} names both a model and a set of lists")
    spark = spark or session_of(ratings)
    with watch.stage("read"):
        data, report = read_dataset(spark, ratings, items, users, settings.input)
        held = [data]
        if test is not None:
            tested, more = read_dataset(spark, test, None, None, settings.input, kind=specs.TEST)
            held.append(tested)
            report += more
            if held[1].schema.implicit != data.schema.implicit:
                raise InputError("the ratings and the test file must both have ratings, or neither")
        outside = {name: _ranked(data, source, settings) for name, source in lists.items()}

    verdicts, skipped, sides = defaultdict(list), {}, []
    every = splits(data, settings) if test is None else [given_split(data, held[1], settings)]
    for judge in evaluators(every, settings):
        train = judge.split.train
        sides.append(
            {"train": train.sizes.ratings, "test": judge.test.count(), "liked": train.scale.liked}
        )
        for name, model in configs.items():
            try:
                with watch.stage(name):
                    verdicts[name].append(judge.model(model))
            except InputError as refusal:
                if "all" not in models:
                    raise
                log.warning("%s is left out: %s", name, refusal)
                skipped[name] = str(refusal)
        for name, frame in outside.items():
            verdicts[name].append(judge.answers(frame))
    rows = {name: _row(found) for name, found in verdicts.items() if name not in skipped}
    for dataset in held:
        dataset.blocks.unpersist()
    return {
        "split": settings.evaluation.split if test is None else "test file",
        "k": settings.evaluation.k,
        "folds": sides,
        "models": rows,
        "skipped": skipped,
        "data": data.describe(),
        "inputs": report.inputs,
        "settings": settings.shareable(),
        "seconds": watch.seconds,
    }


def _ranked(data: Dataset, source: Source, config: Config) -> DataFrame:
    table = open_checked(data, source, specs.LISTS, config.input)
    by = RANK if table.has(RANK) else SCORE
    schema = pa.schema({USER: pa.string(), ITEM: pa.string(), by: pa.float64()})
    frame = rows_of(table).map(lambda rows: rows.select(schema.names)).to_frame(schema)
    return ranks_from(frame, F.col(RANK) if by == RANK else -F.col(SCORE))


def _row(verdicts: list[Result]) -> dict[str, Any]:
    summary = summarise(reduce(DataFrame.union, (verdict.terms for verdict in verdicts)), SEGMENT)
    for verdict in verdicts:
        verdict.terms.unpersist()
    served = summary.get(EVERYONE, {}).get("served", {"users": 0, "value": 0})
    for figures in summary.values():
        figures.pop("served", None)
    return {
        "metrics": summary.pop(EVERYONE, {}),
        "coverage": round(mean(verdict.coverage for verdict in verdicts), 6),
        "users_with_truth": served["users"],
        "users_with_truth_and_list": round(served["users"] * served["value"]),
        "segments": summary,
        **{key: round(mean(v.seconds[key] for v in verdicts), 2) for key in verdicts[0].seconds},
    }
