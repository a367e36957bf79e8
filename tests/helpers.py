import io
import os
import socket
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pyspark
import pytest
import scipy.sparse as sp

ROOT = Path(__file__).resolve().parent.parent
REAL_DATA = Path(os.environ.get("MCUSIA_DATA", ROOT.parent / "shared" / "data"))
SPARK_HOME = Path(pyspark.__file__).parent


def real_data(name):
    if not (REAL_DATA / name).exists():
        pytest.skip(f"{name} is not in MCUSIA_DATA")
    return REAL_DATA / name


def matrix(rows, dtype="f4"):
    """A sparse matrix in which None is no entry, and 0 is one."""
    cells = [(r, c, v) for r, row in enumerate(rows) for c, v in enumerate(row) if v is not None]
    r, c, v = np.array(cells, float).reshape(-1, 3).T
    return sp.csr_array(
        (v.astype(dtype), (r.astype("i4"), c.astype("i4"))), (len(rows), len(rows[0]))
    )


def ratings(text):
    """`user,item,rating[,time]`, with `;` between rows."""
    rows = [row.strip().split(",") for row in text.split(";")]
    names = ["user_id", "item_id", "rating", "timestamp"][: len(rows[0])]
    return pd.DataFrame(rows, columns=names).astype(dict.fromkeys(names[2:], float))


def events(header, text):
    """Rows with `;` between them. An empty cell is missing."""
    rows = "\n".join(row.strip() for row in text.split(";"))
    as_text = dict.fromkeys(["user_id", "item_id"], str)
    return pd.read_csv(io.StringIO(f"{header}\n{rows}"), dtype=as_text)


def shop_log(users=200, days=70, seed=0):
    """Purchases in which habit, taste and fashion all matter, and new users keep coming."""
    rng, items = np.random.default_rng(seed), np.arange(80)
    peaks, rows = rng.uniform(0, days, len(items)), []
    for user in range(users):
        liking = np.where(items % 4 == user % 4, 6.0, 1.0)
        habit = rng.choice(items)
        for day in rng.uniform(rng.uniform(0, days), days, 20):
            odds = liking * (0.02 + np.exp(-np.abs(day - peaks) / 4))
            item = habit if rng.random() < 0.25 else rng.choice(items, p=odds / odds.sum())
            rows.append((user, item, 1_700_000_000 + int(day * 86_400)))
    return pd.DataFrame(rows, columns=["user_id", "item_id", "timestamp"])


def as_pandas(frame):
    return pd.DataFrame(map(tuple, frame.collect()), columns=frame.columns)


def lists_of(table):
    """Each user's items in order, from a DataFrame of either kind or a Parquet folder."""
    if isinstance(table, str | Path):
        table = pd.read_parquet(table)
    table = table if isinstance(table, pd.DataFrame) else as_pandas(table)
    return table.sort_values("rank").groupby("user_id").item_id.agg(list).to_dict()


def spark_environment(python=sys.executable):
    return os.environ | {
        "SPARK_HOME": str(SPARK_HOME),
        "SPARK_SCALA_VERSION": "2.13",
        "SPARK_LOCAL_IP": "127.0.0.1",
        "PYSPARK_PYTHON": str(python),
        "PYSPARK_DRIVER_PYTHON": sys.executable,
    }


def start(*command, **options):
    options = {
        "env": spark_environment(),
        "stdout": subprocess.PIPE,
        "stderr": subprocess.PIPE,
    } | options
    return subprocess.Popen(list(map(str, command)), text=True, start_new_session=True, **options)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "gave up waiting"
        time.sleep(0.02)
    return found
