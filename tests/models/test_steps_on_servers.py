"""The first paper's steps give the same on one core, on two executors and through Spark Connect."""

import json
import sys

import pytest

from tests import oracle
from tests.helpers import ROOT, spark_environment, start
from tests.models.test_steps import GENRES, ITEMS, RATED, as_rows

pytestmark = [pytest.mark.platform, pytest.mark.slow]

JOB = """
import json, sys
from pyspark.sql import SparkSession
from mcusia_spark import steps
from mcusia_spark.data import blocks
from mcusia_spark.engine import closures

master, rows, genres = sys.argv[1], *map(json.loads, sys.argv[2:])
builder = SparkSession.builder.config(map={
    "spark.ui.enabled": "false",
    "spark.sql.shuffle.partitions": "2",
    "spark.cores.max": "2",
    "spark.scheduler.minRegisteredResourcesRatio": "1",
    "spark.scheduler.maxRegisteredResourcesWaitingTime": "200s",
    "spark.connect.grpc.binding.address": "127.0.0.1",
})
builder = builder.remote("local[2]") if master == "connect" else builder.master(master)
spark = builder.getOrCreate()
blocks._ROWS_IN_A_BLOCK = len(rows) / 3
ratings = spark.createDataFrame(rows, "user_id long, item_id long, rating int")
clusters = steps.user_clusters(ratings, 4, {"model.start_sample": 0}).cache()
found = {"clusters": clusters.collect()}
if master == "connect":
    closures._LARGEST_IN_A_PLAN = 0
    item_clusters = steps.attribute_clusters(spark.createDataFrame(genres, ["item_id", "genres"]))
    weights = steps.attribute_weights(ratings, item_clusters, len(genres))
    pairs = steps.candidates(ratings, clusters, item_clusters).join(clusters, "cluster")
    found |= {
        "similarities": steps.pearson_by_join(ratings).collect(),
        "predictions": steps.predictions(ratings, clusters, pairs.where("user_id = 0")).collect(),
        "lists": steps.top_n(ratings, clusters, item_clusters, weights, n=1).collect(),
    }
else:
    executors = spark.sparkContext._jsc.sc().statusStore().executorList(True)
    found["busy"] = sum(executors.apply(at).totalTasks() > 0 for at in range(executors.size()))
spark.stop()
with open("found.json", "w") as file:
    json.dump(found, file)
"""
CLUSTERS = oracle.clusters(RATED, 4)


def run_on(master, folder):
    genres = [(item, "|".join(own)) for item, own in GENRES.items()]
    tables = map(json.dumps, (as_rows(RATED), genres))
    env = spark_environment() | {"PYTHONPATH": str(ROOT)}
    process = start(sys.executable, "-c", JOB, master, *tables, cwd=folder, env=env)
    _, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors[-3000:]
    return json.loads((folder / "found.json").read_text())


@pytest.mark.parametrize(("master", "executors"), [("local[1]", 1), ("local-cluster[2,1,1024]", 2)])
def test_four_blocks_cluster_as_the_loops_on_any_executors(master, executors, tmp_path):
    found = run_on(master, tmp_path)
    assert found["busy"] == executors
    assert dict(found["clusters"]) == CLUSTERS


def test_every_step_through_spark_connect(tmp_path):
    pytest.importorskip("grpc")
    found = run_on("connect", tmp_path)
    assert dict(found["clusters"]) == CLUSTERS

    def members(user):
        return [other for other in RATED if CLUSTERS[other] == CLUSTERS[user]]

    similarities = {(u, v): similarity for u, v, similarity, _ in found["similarities"]}
    pairs = ((u, v) for u in RATED for v in RATED if u != v and RATED[u].keys() & RATED[v].keys())
    assert similarities == pytest.approx({(u, v): oracle.sim(RATED[u], RATED[v]) for u, v in pairs})
    relevances = {item: relevance for _, item, relevance, _, _ in found["predictions"]}
    expected = {
        item: oracle.relevance_and_support(RATED, members(0), 0, item)[0]
        for item in range(ITEMS)
        if item not in (11, 13)
    }
    assert relevances == pytest.approx(expected, abs=1e-4)
    best = {u: max(oracle.list_scores(RATED, GENRES, members(u), u, 0.9).values()) for u in RATED}
    assert {user: score for user, _, _, score in found["lists"]} == pytest.approx(best, abs=1e-4)
