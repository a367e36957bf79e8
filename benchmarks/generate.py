"""Seeded ratings with a long tail of items and of user activity, and tastes to learn."""

from pathlib import Path

import numpy as np
import pandas as pd

NICHES = 60
USERS_IN_A_FILE = 8_000
WEEK = 604_800


def generate(
    folder: Path, users: int, per_user: int, items: int, timed: bool = False, seed: int = 1
) -> None:
    """Each item has a niche. A user draws most items from three niches, and the rest from all."""
    rng = np.random.default_rng(seed)
    fame = (np.arange(items) + 100.0) ** -1.5
    niche, quality = rng.integers(NICHES, size=items), rng.normal(0, 0.5, items)
    by_niche = np.argsort(niche, kind="stable")
    ladder = np.cumsum(fame[by_niche])
    edges = np.append(0, np.cumsum(np.bincount(niche, fame, NICHES)))
    liking = rng.integers(NICHES, size=(users, 3))
    (folder / "ratings").mkdir(parents=True)
    step = USERS_IN_A_FILE * max(1, 140 // per_user)
    for first in range(0, users, step):
        people = np.arange(first, min(first + step, users))
        draws = (0.75 * per_user * rng.lognormal(0, 1, len(people))).astype(int).clip(3, items)
        user = np.repeat(people, draws)
        own, chosen = rng.random(len(user)) < 0.6, liking[user, rng.integers(3, size=len(user))]
        spot = np.where(
            own, rng.uniform(edges[chosen], edges[chosen + 1]), rng.uniform(0, edges[-1], len(user))
        )
        item = by_niche[np.searchsorted(ladder, spot).clip(max=items - 1)]
        stars = (3.1 + 0.7 * own + quality[item] + rng.normal(0, 0.8, len(user))).round().clip(1, 5)
        rows = pd.DataFrame({"user_id": user, "item_id": item, "rating": stars})
        if timed:  # Each item sells in the weeks after its launch, and a user comes once a week.
            week = (item * 31 + rng.poisson(6, len(user))) % 52
            rows["timestamp"] = 1_700_000_000 + week * WEEK + user * 7_919 % WEEK
        rows = rows.drop_duplicates(["user_id", "item_id"]).sample(frac=1, random_state=seed)
        rows.to_parquet(folder / "ratings" / f"{first:09}.parquet", index=False)
    genres = [f"genre {n % 20}|genre {rng.integers(20)}" for n in niche]
    pd.DataFrame({"item_id": range(items), "genres": genres}).to_parquet(folder / "items.parquet")
    people = {
        "user_id": range(users),
        "age": 18 + liking[:, 0] // 2 + rng.integers(25, size=users),
        "occupation": [f"job {n}" for n in liking[:, 1] % 20],
    }
    pd.DataFrame(people).to_parquet(folder / "users.parquet")
