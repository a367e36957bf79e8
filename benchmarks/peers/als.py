"""The same job with MLlib: spark-submit als.py RATINGS OUTPUT [--tuned] [--pairs PAIRS]

It is generous to ALS: ids are integers already, nothing is checked, and rated items are removed
from only 50 fetched ones, so some lists come out short.
"""

import sys

from pyspark.ml.recommendation import ALS
from pyspark.sql import SparkSession

source, output, *flags = sys.argv[1:]
spark = SparkSession.builder.config("spark.log.level", "ERROR").getOrCreate()
blocks = spark.sparkContext.defaultParallelism
spark.conf.set("spark.sql.shuffle.partitions", blocks * 2)

rated = spark.read.parquet(source)
estimator = ALS().setUserCol("user_id").setItemCol("item_id").setNumBlocks(blocks)
if "--tuned" in flags:
    estimator.setImplicitPrefs(True).setRank(64)
model = estimator.fit(rated)
lists = spark.sql(
    """
    SELECT * FROM (
        SELECT user_id, item_id, rating,
               row_number() OVER (PARTITION BY user_id ORDER BY rating DESC) AS rank
        FROM (SELECT user_id, inline(recommendations) FROM {fetched})
        LEFT ANTI JOIN {rated} USING (user_id, item_id)
    ) WHERE rank <= 10
    """,
    fetched=model.recommendForAllUsers(50),
    rated=rated,
)
lists.write.parquet(output, mode="overwrite")
if "--pairs" in flags:
    pairs = spark.read.parquet(flags[flags.index("--pairs") + 1])
    model.transform(pairs).write.parquet(f"{output}-pairs", mode="overwrite")
