"""Every reader and command beside a plain run, by command line and by Python API.

python benchmarks/features.py USERS [readers] [shop] [api]

With 140 ratings a user, 700 users make 100K ratings and 71000 make 10M. A second data set adds a
user with 100,000 ratings and an item that everyone rated.
"""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from generate import generate
from measure import measure

import mcusia_spark

Commands = dict[str, list[object]]


def prepare(folder: Path, users: int) -> None:
    generate(folder, users, per_user=140, items=20_000, seed=7)
    rows = pd.read_parquet(folder / "ratings")
    rows.to_csv(folder / "ratings.csv", index=False)
    rows.to_json(folder / "ratings.jsonl", orient="records", lines=True)
    rows.to_orc(folder / "ratings.orc")
    named = rows.assign(
        user_id="user-" + rows.user_id.astype(str), item_id="B00" + rows.item_id.astype(str)
    )
    named.to_parquet(folder / "text.parquet", row_group_size=1 << 20)
    glutton = pd.DataFrame({"user_id": -1, "item_id": np.arange(100_000), "rating": 4.0})
    classic = pd.DataFrame({"user_id": np.arange(users), "item_id": -1, "rating": 5.0})
    pd.concat([rows, glutton, classic]).to_parquet(
        folder / "skewed.parquet", row_group_size=1 << 20
    )
    rows.iloc[::10, :2].to_parquet(folder / "pairs.parquet")
    rng = np.random.default_rng(0)
    today = pd.read_parquet(folder / "items.parquet")
    today = pd.concat([today, today[:2_000].assign(item_id=np.arange(20_000, 22_000))])
    titles = [" ".join(map("word{}".format, row)) for row in rng.zipf(1.3, (len(today), 6))]
    today = today.assign(title=titles, price=rng.lognormal(2, 1, len(today)))
    today.to_parquet(folder / "today.parquet", index=False)
    pd.DataFrame({"item_id": range(0, 20_000, 7)}).to_csv(folder / "blocked.csv", index=False)
    prepare_rules(folder, rows)


def prepare_rules(folder: Path, rows: pd.DataFrame) -> None:
    """Ten countries, five departments, 50 candidates a user, and a boost for one item in ten."""
    rng = np.random.default_rng(7)
    items = pd.read_parquet(folder / "items.parquet")
    ships_to = np.where(items.item_id % 5 < 3, None, (items.item_id // 5 % 10).astype(str))
    items.assign(
        title="item " + items.item_id.astype(str),
        department=items.item_id % 5,
        shelf=items.item_id % 20,
        ships_to=ships_to,
    ).to_parquet(folder / "shop_items.parquet")
    users = pd.read_parquet(folder / "users.parquet")
    users.assign(country=users.user_id % 10).to_parquet(folder / "shop_users.parquet")
    candidates = users[["user_id"]].loc[users.index.repeat(50)]
    candidates["item_id"] = rng.choice(rows.item_id.to_numpy(), len(candidates))
    candidates.to_parquet(folder / "candidates.parquet", index=False)
    pd.DataFrame({"item_id": range(0, 20_000, 10), "factor": 2}).to_parquet(
        folder / "boost.parquet"
    )
    users[["user_id"]].head(3).to_csv(folder / "three_users.csv", index=False)
    pd.DataFrame({"item_id": range(0, 20_000, 400)}).to_csv(folder / "offers.csv", index=False)
    # Each item sells in the weeks after its launch, and a user comes once a week.
    week = (rows.item_id * 31 + rng.poisson(6, len(rows))) % 52
    events = rows[["user_id", "item_id"]].assign(basket_id=rows.user_id * 52 + week)
    times = 1_700_000_000 + week * 604_800 + rows.user_id * 7_919 % 604_800
    events.assign(timestamp=times).to_parquet(folder / "visits.parquet")


def readers(folder: Path) -> Commands:
    plain = ["--ratings", folder / "ratings", "--items", folder / "items.parquet"]
    out = ["--output", folder / "out", "--force"]
    saved = ["--model-dir", folder / "model"]
    filters = [
        *("--exclude-items", folder / "blocked.csv"),
        *("--exclude-pairs", folder / "pairs.parquet"),
    ]
    others = ("ratings.csv", "ratings.jsonl", "ratings.orc", "text.parquet", "skewed.parquet")
    return {
        "run": ["run", *plain, *out],
        "run with filters": ["run", *plain, *out, *filters, "--set", "lists.max_per_attribute=3"],
        "report": ["report", folder / "out", "--output", folder / "report.html"],
        **{f"run on {name}": ["run", "--ratings", folder / name, *out] for name in others},
        "run with reasons": ["run", *plain, *out, "--reasons"],
        "run with predictions": ["run", *plain, *out, "--pairs", folder / "pairs.parquet"],
        "check": ["check", *plain],
        "fit": ["fit", *plain, *saved],
        "explain": ["explain", *saved, "--user", 1, "--item", 1],
        "similar-users": ["similar-users", *saved, "--user", 1],
        "evaluate": ["evaluate", *plain],
    }


def shop(folder: Path) -> Commands:
    """On a log of events with times and baskets."""
    events = ["--events", folder / "visits.parquet"]
    plain = [*events, "--items", folder / "shop_items.parquet"]
    out = ["--output", folder / "lists", "--force"]
    saved = ["--model-dir", folder / "shop"]
    match = ["--users", folder / "shop_users.parquet", "--match", "country=ships_to"]
    three = folder / "three_users.csv"

    def to(name: str) -> list[object]:
        return ["--output", folder / name]

    return {
        "run": ["run", *plain, *out],
        "run with a boost and item columns": [
            *("run", *plain, *out),
            *("--boost", folder / "boost.parquet", "--item-columns", "title,department"),
        ],
        "run with a match": ["run", *plain, *out, *match],
        "run that demotes three runs' items": [
            *("run", *plain, *out),
            *("--shown-runs", 3, "--shown-factor", 0.5),
        ],
        "run with candidates": ["run", *plain, *out, "--candidates", folder / "candidates.parquet"],
        "run with five categories": ["run", *plain, *to("categories"), "--per", "department"],
        "run with twenty categories": ["run", *plain, *to("shelves"), "--per", "shelf"],
        "run with twenty categories and a cap": [
            *("run", *plain, *to("capped"), "--per", "shelf"),
            *("--set", "lists.max_per_attribute=3"),
        ],
        "run with chances": ["run", *plain, *to("both"), "--pairs", folder / "pairs.parquet"],
        "fit with a calibration": ["fit", *plain, *saved, "--predictions"],
        "predict": ["predict", *saved, *to("chances"), "--pairs", folder / "pairs.parquet"],
        "audiences of 50 items": [
            *("audience", *saved, *to("audiences")),
            *("--for-items", folder / "offers.csv"),
        ],
        "audiences of all items": ["audience", *saved, *to("all-audiences")],
        "recommend with today's items": [
            *("recommend", *saved, *to("today")),
            *("--items", folder / "today.parquet"),
        ],
        "recommend for three users": ["recommend", *saved, *to("three"), "--for-users", three],
        "similar-items": ["similar-items", *plain, *to("similar")],
        "bought together": ["similar-items", "--together", *events, *to("together")],
        "bought together with one item": ["similar-items", "--together", *saved, "--item", 1],
        "export": ["export", *saved, *to("vectors")],
        "forget": ["forget", "--users", three, *saved, *to("today")],
    }


def by_command_line(commands: Commands) -> None:
    """Each command's time, as a multiple of the first one's."""
    first = None
    for name, words in commands.items():
        found = measure([sys.executable, "-m", "mcusia_spark", *words, "--json"])
        first = first or found
        print(f"{name}: {found.seconds / first.seconds:.2f}x, {found}", flush=True)


def by_api(folder: Path) -> None:
    def timed(name, action):
        start, result = time.perf_counter(), action()
        if hasattr(result, "write"):
            result.write.format("noop").mode("overwrite").save()
        print(f"API {name}: {time.perf_counter() - start:.1f} s", flush=True)
        return result

    tables, frame = (
        (folder / "ratings", folder / "items.parquet"),
        pd.read_parquet(folder / "ratings"),
    )
    timed("first fit", lambda: mcusia_spark.fit(*tables)).release()
    timed("fit from pandas", lambda: mcusia_spark.fit(frame)).release()
    model = timed("fit", lambda: mcusia_spark.fit(*tables))
    timed("recommend", model.recommend)
    timed("recommend with filters", lambda: model.recommend(exclude_pairs=folder / "pairs.parquet"))
    timed("first predict", lambda: model.predict(folder / "pairs.parquet"))
    timed("predict", lambda: model.predict(folder / "pairs.parquet"))
    timed("explain", lambda: model.explain(1, 1))
    timed("similar_items", model.similar_items)
    timed("recommend with a boost", lambda: model.recommend(boost=folder / "boost.parquet"))
    timed("recommend candidates", lambda: model.recommend(candidates=folder / "candidates.parquet"))
    timed("similar_users", lambda: model.similar_users(for_users=pd.DataFrame({"user_id": [1]})))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        prepare(Path(scratch), int(sys.argv[1]))
        for part in sys.argv[2:] or ("readers", "shop", "api"):
            if part == "api":
                by_api(Path(scratch))
            else:
                by_command_line({"readers": readers, "shop": shop}[part](Path(scratch)))
