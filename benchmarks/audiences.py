"""Audiences and chances on a shop's log, fitted on the past and judged on the next 14 days.

python benchmarks/audiences.py FOLDER [FIRST_CUTOFF]

FOLDER holds `events.parquet` and `items.parquet`. docs/chances.md describes the method.
"""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

import mcusia_spark as mcusia

PAIR = ["user_id", "item_id"]
DAYS = 14
DAY = 86_400
ROUNDS = 3
SIZE = 100
ITEMS = 500
# The baselines count the events of so many last days, and the best of these is reported.
WINDOWS = (30, 90, 365, 10_000)
BINS = [0, 0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1]


def precision(ranked: pd.DataFrame, bought: pd.DataFrame) -> float:
    """The share of the audiences' places whose customer went on to buy the item."""
    first = ranked.groupby("item_id").head(SIZE)
    return len(first[PAIR].merge(bought)) / (SIZE * ITEMS)


def baselines(past: pd.DataFrame, items: pd.DataFrame, days: int) -> dict[str, pd.DataFrame]:
    """All pairs, best first. Whoever never bought the item follows in order of activity."""
    recent = past[past.timestamp >= past.timestamp.max() - days * DAY]
    users = past[["user_id"]].drop_duplicates()
    active = recent.groupby("user_id").size().rename("active")
    own = recent.groupby(PAIR).size().rename("own")
    ever = past.groupby(PAIR).size().rename("ever")
    pairs = users.merge(items, how="cross").join(active, "user_id").join(own, PAIR).join(ever, PAIR)
    pairs = pairs.fillna(0).eval("had = ever > 0")
    by_activity = pairs.sort_values("active", ascending=False, kind="stable")
    return {
        "new: most active": by_activity[~by_activity.had],
        "repeats: most active": by_activity,
        "repeats: bought it before": by_activity.sort_values(["own", "had"], ascending=False),
    }


def one_round(log: pd.DataFrame, catalogue: pd.DataFrame, cutoff: int) -> tuple[dict, pd.DataFrame]:
    past = log[log.timestamp < cutoff]
    bought = log[log.timestamp.between(cutoff, cutoff + DAYS * DAY - 1)][PAIR].drop_duplicates()
    on_sale = past[past.timestamp >= cutoff - 2 * DAYS * DAY][["item_id"]].drop_duplicates()
    items = on_sale.sample(ITEMS, random_state=0)
    known = catalogue[catalogue.item_id.isin(past.item_id)]
    model = mcusia.fit(events=past, items=known, config={"model.horizon": f"{DAYS}d"})

    found = {}
    for name, repeats in (("new", False), ("repeats", True)):
        ours = model.audiences(SIZE, for_items=items, allow_rated=repeats).toPandas()
        found[f"{name}: mcusia-plus", 0] = precision(ours, bought)
    for days in WINDOWS:
        for name, ranked in baselines(past, items, days).items():
            found[name, days] = precision(ranked, bought)

    pairs = past[["user_id"]].drop_duplicates().merge(items.head(ITEMS // 5), how="cross")
    chances = model.predict(pairs).toPandas().merge(bought.assign(bought=1), "left").fillna(0)
    model.release()
    return found, chances[["prediction", "bought"]]


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    first = int(pd.Timestamp(sys.argv[2] if sys.argv[2:] else "2011-10-28").timestamp())
    log, catalogue = (pd.read_parquet(folder / f"{name}.parquet") for name in ("events", "items"))
    cutoffs = first + np.arange(ROUNDS) * DAYS * DAY
    precisions, chances = zip(*(one_round(log, catalogue, at) for at in cutoffs), strict=True)
    print(f"precision@{SIZE}")
    means = pd.concat(map(pd.Series, precisions), axis=1).mean(axis=1)
    print(means.groupby(level=0).max().round(4).to_string())
    pairs = pd.concat(chances)
    bins = pairs.groupby(pd.cut(pairs.prediction, BINS), observed=True)
    print(bins.mean().round(4).assign(pairs=bins.size()), pairs.mean().to_string(), sep="\n")
    of_outcome = pairs.prediction.where(pairs.bought > 0, 1 - pairs.prediction)
    print(f"log loss {-np.log(of_outcome).mean():.5f}")
