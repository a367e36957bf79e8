"""Whole jobs beside their peers, from process start to top-10 lists on disk.

python benchmarks/compare.py --data /tmp/bench [--movielens data] [--news FILE] [ROW ...]
"""

import argparse
import json
import subprocess
import tempfile
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
from generate import generate
from measure import ROOT, job, measure, medians, submit

SHAPES = {
    "10m": (71_000, 140, 20_000),
    "10m-timed": (71_000, 140, 20_000, True),
    "100m-timed": (710_000, 140, 20_000, True),
    "wide": (1_000_000, 10, 200_000),
}
MOVIELENS = {"ml-100k": ("u.data", "\t"), "ml-1m": ("ratings.dat", "::")}


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch = options, scratch

    def tables(self, name: str) -> list[object]:
        if name in MOVIELENS:
            return ["--preset", name, "--data", self.options.movielens / name]
        folder = self.options.data / name
        sides = ["--items", folder / "items.parquet", "--users", folder / "users.parquet"]
        return ["--ratings", self.ratings(name), *sides]

    def ratings(self, name: str) -> Path:
        """The ratings alone, as Parquet with integer ids, which is all that the peers take."""
        if name not in MOVIELENS:
            if not (self.options.data / name).exists():
                generate(self.options.data / name, *SHAPES[name])
            return self.options.data / name / "ratings"
        file, mark = MOVIELENS[name]
        names, path = ["user_id", "item_id", "rating", "time"], self.scratch / f"{name}.parquet"
        rows = pd.read_csv(
            self.options.movielens / name / file, sep=mark, names=names, engine="python"
        )
        rows[names[:3]].to_parquet(path)
        return path

    def ours(self, name: str, *more: object, master: str = "local[2]") -> list[object]:
        output = self.scratch / f"out-{name}"
        return job("run", *self.tables(name), "--output", output, *more, master=master)

    def als(self, ratings: Path, *more: object) -> list[object]:
        return submit(self.options.peer, ratings, self.scratch / "als", *more)

    def race(self, commands: dict[str, list[object]], *ratios: tuple[str, str]) -> None:
        found = medians(commands, self.options.repeats)
        for top, bottom in ratios:
            print(f"  {top} / {bottom} = {found[top].seconds / found[bottom].seconds:.2f}")

    def large(self) -> None:
        ratings = self.ratings("10m")
        commands = {
            "ours": self.ours("10m"),
            "timed": self.ours("10m-timed"),
            "mcusia": self.ours("10m", "--model", "mcusia"),
            "ALS default": self.als(ratings),
            "ALS tuned": self.als(ratings, "--tuned"),
        }
        peers = product(("ALS default", "ALS tuned"), ("ours", "timed"))
        self.race(commands, *peers, ("ALS default", "mcusia"))

    def predictions(self) -> None:
        ratings, pairs = self.ratings("10m"), self.scratch / "pairs.parquet"
        pd.read_parquet(ratings).iloc[::10, :2].to_parquet(pairs)
        commands = {
            "ours": self.ours("10m", "--pairs", pairs),
            "ALS default": self.als(ratings, "--pairs", pairs),
        }
        self.race(commands, ("ALS default", "ours"))

    def nightly(self) -> None:
        model = self.scratch / "model"
        measure(job("fit", *self.tables("10m"), "--model-dir", model))
        saved = ["--model-dir", model, "--output", self.scratch / "nightly"]
        commands = {
            "reasons": self.ours("10m", "--reasons"),
            "recommend": job("recommend", *saved),
            "fresh ratings": job("recommend", *saved, "--ratings", self.ratings("10m")),
        }
        self.race({"run": self.ours("10m")} | commands, *product(commands, ["run"]))

    def news(self) -> None:
        """ALS gets a rating of 1 for each click."""
        if not self.options.news:
            return
        clicks = self.scratch / "clicks.parquet"
        pd.read_parquet(self.options.news).assign(rating=1.0).to_parquet(clicks)
        commands = {
            "ours": job("run", "--events", self.options.news, "--output", self.scratch / "news"),
            "ALS default": self.als(clicks),
            "ALS tuned": self.als(clicks, "--tuned"),
        }
        self.race(commands, ("ALS default", "ours"), ("ALS tuned", "ours"))

    def quality(self) -> None:
        rows = pd.read_parquet(self.ratings("10m"))
        held = np.random.default_rng(0).random(len(rows)) < 0.2
        train, test = self.scratch / "train.parquet", self.scratch / "test.parquet"
        rows[~held].to_parquet(train, row_group_size=1 << 20)
        rows[held].to_parquet(test)
        measure(self.als(train, "--tuned"))
        call = [*self.tables("10m"), "--ratings", train, "--test", test, "--model", "mcusia-plus"]
        call = job("evaluate", *call, "--lists", self.scratch / "als")
        printed = subprocess.run(list(map(str, call)), capture_output=True, check=True).stdout
        for name, row in json.loads(printed)["models"].items():
            print(f"  nDCG@10 of {Path(name).name}: {row['metrics']['ndcg']['value']:.4f}")

    def movielens(self) -> None:
        for name in MOVIELENS if self.options.movielens else ():
            ours, als = f"ours, {name}", f"ALS default, {name}"
            self.race({ours: self.ours(name), als: self.als(self.ratings(name))}, (als, ours))

    def linear(self) -> None:
        commands = {name: self.ours(name) for name in ("100m-timed", "10m-timed")}
        self.race(commands, ("100m-timed", "10m-timed"))

    def wide(self) -> None:
        commands = {"ours": self.ours("wide"), "ALS default": self.als(self.ratings("wide"))}
        self.race(commands, ("ALS default", "ours"))

    def knn(self) -> None:
        if self.options.movielens and self.options.lenskit:
            script = ROOT / "benchmarks" / "peers" / "lenskit_knn.py"
            peer = [self.options.lenskit, script, self.ratings("ml-1m"), self.scratch / "knn"]
            commands = {"smcug": self.ours("ml-1m", "--model", "smcug"), "LensKit": peer}
            self.race(commands, ("LensKit", "smcug"))

    def smcug(self) -> None:
        self.race({"smcug, 10m": self.ours("10m", "--model", "smcug")})

    def spread(self) -> None:
        commands = {
            name: self.ours("10m", master=f"local-cluster[{executors},1,3072]")
            for executors, name in ((1, "one executor"), (2, "two executors"))
        }
        self.race(commands, ("one executor", "two executors"))


ROWS = (
    "large", "predictions", "nightly", "news", "quality", "movielens",
    "linear", "wide", "knn", "smcug", "spread",
)  # fmt: skip

if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("rows", nargs="*", default=ROWS, help=", ".join(ROWS))
    parser.add_argument("--data", type=Path, required=True, help="missing sets are generated here")
    parser.add_argument("--movielens", type=Path, help="where `mcusia fetch` put ml-100k and ml-1m")
    parser.add_argument("--news", type=Path, help="Globo's clicks as Parquet, with integer ids")
    parser.add_argument("--lenskit", help="a Python that has LensKit")
    parser.add_argument("--peer", type=Path, default=ROOT / "benchmarks" / "peers" / "als.py")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    for row in options.rows:
        print(row, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            getattr(Bench(options, Path(scratch)), row)()
