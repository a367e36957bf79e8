"""Fit on the past and judge on what came next: nDCG@10 of the default beside three baselines.

python benchmarks/backtest.py DATA [TASK ...]

DATA holds the rating sets as they are published, and `events/<log>/events.parquet` for each event
log, with `items.parquet` beside it if there is one. docs/models.md describes the tasks.
"""

import sys
from pathlib import Path

from mcusia_spark import load_config
from mcusia_spark.data.loading import read_dataset
from mcusia_spark.engine.session import start_session
from mcusia_spark.evaluation.compare import Comparison
from mcusia_spark.evaluation.splits import splits

CONF = Path(__file__).resolve().parent.parent / "conf"
REPEATS = {"lists.allow_rated": True}
NEXT = {"model.horizon": "next"}
MODELS = {
    "mcusia-plus": {},
    "trending": {},
    "als": {"model.rank": 64, "model.confidence": 1},
}


def rounds(count: int, horizon: str, first_cutoff: str) -> dict:
    return {"model.horizon": horizon, "evaluation": {"rounds": count, "cutoff": first_cutoff}}


RETAIL = rounds(3, "14d", "2011-10-28")
TASKS = {
    "globo": ("events/globo", [rounds(2, "3h", "2017-10-16 15:00")]),
    "deskdrop": ("events/deskdrop", [rounds(4, "7d", "2016-10-04")]),
    "tweets": ("movietweetings-100k", [rounds(3, "7d", "2013-08-12")]),
    "retail-new": ("events/online-retail", [RETAIL]),
    "retail-again": ("events/online-retail", [RETAIL, REPEATS]),
    "tmall": (
        "events/tmall",
        [rounds(3, "14d", "2013-07-05"), REPEATS, {"evaluation.events": ["purchase"]}],
    ),
    "beauty": ("events/beauty", [NEXT]),
}


def measure(folder: Path, layers: list[dict]) -> dict[str, float]:
    published = CONF / f"{folder.name}.toml"
    config = load_config(published if published.exists() else None, *layers)
    events = folder / (config.input.ratings.file or "events.parquet")
    items = folder / (config.input.items.file or "items.parquet")
    data, _ = read_dataset(
        start_session(), events, items if items.exists() else None, None, config.input
    )
    models = {name: load_config(config, {"model.name": name}, own) for name, own in MODELS.items()}
    found = Comparison(config).run(splits(data, config), models, {})
    data.blocks.unpersist()
    return {name: row["metrics"]["ndcg"]["value"] for name, row in found["models"].items()}


if __name__ == "__main__":
    for task in sys.argv[2:] or TASKS:
        name, layers = TASKS[task]
        print(task, measure(Path(sys.argv[1]) / name, layers), flush=True)
