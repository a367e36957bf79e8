import pytest

from mcusia_spark import load_config
from mcusia_spark.data.items import Items
from mcusia_spark.data.loading import read_dataset
from mcusia_spark.io import specs
from mcusia_spark.io.tables import Table


def input_settings(settings):
    return load_config({f"input.{key}": value for key, value in (settings or {}).items()}).input


@pytest.fixture
def session_setting(spark):
    """Change a setting of the session, for one test."""
    before = {}

    def change(key, value):
        before.setdefault(key, spark.conf.get(key))
        spark.conf.set(key, value)

    yield change
    for key, value in before.items():
        spark.conf.set(key, value)


@pytest.fixture
def opened(spark):
    """A checked table, and its usable rows."""

    def table(source, settings=None, spec=specs.RATINGS):
        return Table.open(spark, source, spec, input_settings(settings)).collect(10**6)

    return table


@pytest.fixture
def read(spark):
    """A table's usable rows, as sorted tuples."""

    def rows(source, settings=None, spec=specs.RATINGS):
        _, found = Table.open(spark, source, spec, input_settings(settings)).collect(10**6)
        return sorted(tuple(row.values()) for row in found.to_pylist())

    return rows


@pytest.fixture
def read_items(spark):
    def items(source, settings=None):
        stated = input_settings(settings)
        _, rows = Table.open(spark, source, specs.ITEMS, stated).collect(10**6)
        found = Items.of(rows, stated.items.separator, "items")
        held = [
            {found.attribute_names[at] for at in row.nonzero()[0]}
            for row in found.attributes.toarray()
        ]
        return dict(
            zip(
                found.ids.to_pylist(), zip(found.titles.to_pylist(), held, strict=True), strict=True
            )
        )

    return items


@pytest.fixture
def dataset(spark):
    held = []

    def load(ratings, items=None, users=None, settings=None):
        held.append(read_dataset(spark, ratings, items, users, input_settings(settings))[0])
        return held[-1]

    yield load
    for data in held:
        data.release()
