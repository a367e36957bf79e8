"""Accuracy on public data: the fixed split, each view's worth, and cold users and items.

python benchmarks/quality.py DATA [accuracy] [views] [cold]

DATA holds a folder for each set, named as in conf/.
"""

import sys
import zlib
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from mcusia_spark import evaluate, load_config
from mcusia_spark.data.blocks import Block
from mcusia_spark.data.loading import read_dataset
from mcusia_spark.engine.session import start_session
from mcusia_spark.evaluation.evaluator import Evaluator, headline
from mcusia_spark.evaluation.splits import splits

CONF = Path(__file__).resolve().parent.parent / "conf"
SETS = ("ml-100k", "ml-1m", "ml-latest-small", "anime", "movietweetings-100k")


class Public:
    """A data set, with a fifth of its ratings held out by a hash of the user and the item."""

    def __init__(self, folder: Path) -> None:
        self.config = load_config(CONF / f"{folder.name}.toml")
        stated = self.config.input
        ratings, self.items, self.users = (
            table.file and folder / table.file
            for table in (stated.ratings, stated.items, stated.users)
        )
        data, _ = read_dataset(start_session(), ratings, self.items, None, stated)
        self.catalogue = data.catalogue
        self.rows = pa.concat_tables(data.blocks.map(Block.rows).collect()).to_pandas()
        self.held = self.one_in(5, self.rows.user_id + "\t" + self.rows.item_id)
        data.blocks.unpersist()

    @staticmethod
    def one_in(count: int, keys: pd.Series) -> np.ndarray:
        return np.array([zlib.crc32(key.encode()) % count == 0 for key in keys])

    def figures(self, held: np.ndarray, settings: dict | None = None, **more: object) -> dict:
        config = load_config(self.config, settings)
        # As in use, users without training ratings are in the users table, and so get a list.
        users = self.users or self.rows[["user_id"]].drop_duplicates()
        found = evaluate(
            self.rows[~held], self.items, users, config, **{"test": self.rows[held]} | more
        )
        return {
            name: [row["metrics"][m]["value"] for m in ("ndcg", "rmse") if m in row["metrics"]]
            for name, row in found["models"].items()
        }


def accuracy(data: Public) -> dict:
    return data.figures(data.held, models=["mcusia-plus", "bias"])


def views(data: Public) -> dict:
    """nDCG@10 on a split of the training side, with each view switched the other way."""
    default = data.config.model.views
    variants = {"default": default, "with clusters": [*default, "clusters"], "taste alone": []}
    variants |= {f"no {view}": [other for other in default if other != view] for view in default}
    train, _ = read_dataset(
        start_session(), data.rows[~data.held], data.items, data.users, data.config.input
    )
    evaluator, found = Evaluator(next(splits(train, data.config)), data.config), {}
    for name, chosen in variants.items():
        fitted = evaluator.fit(load_config(data.config, {"model.views": chosen}))
        found[name] = headline([evaluator.for_metric(fitted, "ndcg")], "ndcg")["value"]
    evaluator.release()
    return found


def cold(data: Public) -> dict:
    rows, found = data.rows, {}
    if data.users:
        hidden = data.one_in(5, rows.user_id)
        order = rows.sample(frac=1, random_state=0).groupby("user_id").cumcount().sort_index()
        for known in (0, 1, 3):
            found[f"users with {known} ratings"] = data.figures(
                hidden & (order >= known).to_numpy()
            )

    hidden, catalogue = data.one_in(10, rows.item_id), data.catalogue
    ids, genres = catalogue.ids.to_numpy(False), catalogue.attributes.toarray()
    unrated = ~np.isin(ids, rows.item_id[~hidden].unique())
    # Genre popularity: the mean number of ratings of the items in an item's genres.
    of_genre = catalogue.counts[~unrated] @ genres[~unrated] / genres[~unrated].sum(0).clip(1)
    by_genre = np.argsort(-(genres @ of_genre / genres.sum(1).clip(1))[unrated], kind="stable")
    users, rng = rows.user_id.unique(), np.random.default_rng(0)
    picks = {
        "random": [rng.choice(unrated.sum(), 10, replace=False) for _ in users],
        "genre popularity": [by_genre[:10]] * len(users),
    }
    lists = {
        name: pd.DataFrame(
            {
                "user_id": users.repeat(10),
                "item_id": ids[unrated][np.ravel(chosen)],
                "rank": [*range(10)] * len(users),
            }
        )
        for name, chosen in picks.items()
    }
    slots = {"lists.cold_item_slots": 10}
    return found | {"items": data.figures(hidden, slots, models=["mcusia-plus"], lists=lists)}


if __name__ == "__main__":
    for study in sys.argv[2:] or ("accuracy", "views", "cold"):
        for name in SETS[:2] if study == "cold" else SETS:
            print(study, name, globals()[study](Public(Path(sys.argv[1]) / name)), flush=True)
