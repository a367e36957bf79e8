import pytest
from pyspark.ml import Pipeline, PipelineModel
from pyspark.ml.evaluation import RegressionEvaluator
from pyspark.ml.tuning import CrossValidator, ParamGridBuilder

from mcusia_spark import fit
from mcusia_spark.ml import ALS
from tests.helpers import lists_of


@pytest.fixture(scope="module")
def frame(spark, demo_files):
    return spark.read.parquet(str(demo_files[1])).toDF("userId", "movieId", "stars", "when")


def estimator(**params):
    return ALS(
        userCol="userId", itemCol="movieId", maxIter=5, coldStartStrategy="drop", **params
    ).setRatingCol("stars")


@pytest.mark.core
def test_it_answers_in_the_shapes_of_als(frame, demo):
    model = estimator().fit(frame)
    everyone = model.recommendForAllUsers(3)
    assert (
        everyone.schema.simpleString()
        == "struct<userId:bigint,recommendations:array<struct<movieId:bigint,rating:float>>>"
    )
    found = {
        row.userId: [entry.movieId for entry in row.recommendations] for row in everyone.collect()
    }
    assert found == lists_of(fit(demo.ratings).recommend(3))
    assert [
        row.userId for row in model.recommendForUserSubset(frame.where("userId = 2"), 3).collect()
    ] == [2]


@pytest.mark.core
def test_a_pipeline_saves_and_loads(frame, tmp_path):
    pipeline = Pipeline(stages=[estimator(model="bias", predictionCol="guess")])
    pipeline.save(str(tmp_path / "pipeline"))
    model = Pipeline.load(str(tmp_path / "pipeline")).fit(frame)
    model.save(str(tmp_path / "model"))
    twice = frame.where("userId = 1").union(frame.where("userId = 1"))
    found = PipelineModel.load(str(tmp_path / "model")).transform(twice)
    assert found.columns == [*frame.columns, "guess"]
    assert found.dropna().count() == twice.count()
    assert sorted(found.collect()) == sorted(model.transform(twice).collect())


def test_cross_validation_picks_the_better_setting(frame):
    bias = estimator(model="bias")
    grid = (
        ParamGridBuilder()
        .addGrid(bias.settings, [{"model.prior": 1e6}, {"model.prior": 5}])
        .build()
    )
    search = CrossValidator(
        estimator=bias,
        estimatorParamMaps=grid,
        evaluator=RegressionEvaluator(labelCol="stars"),
        numFolds=2,
    )
    assert search.fit(frame).bestModel.recommender.config.model.prior == 5
