import pytest

from mcusia_spark import load_config
from mcusia_spark.data.loading import read_dataset


@pytest.fixture
def load(spark):
    """The data set, and the summary of each table."""
    held = []

    def loaded(ratings, items=None, users=None, settings=None):
        config = load_config({f"input.{key}": value for key, value in (settings or {}).items()})
        data, report = read_dataset(spark, ratings, items, users, config.input)
        held.append(data)
        return data, report.inputs

    yield loaded
    for data in held:
        data.blocks.unpersist()


@pytest.fixture
def dataset(load):
    return lambda *tables, **named: load(*tables, **named)[0]
