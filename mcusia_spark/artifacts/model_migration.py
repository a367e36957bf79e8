"""From the models' fields of format 1 to those of format 2."""

from mcusia_spark.artifacts.arrays import Fields


def migrate_model(name: str, saved: Fields) -> Fields:
    return saved


def migrate_demographics(saved: Fields) -> Fields:
    return saved
