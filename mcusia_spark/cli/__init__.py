"""The `mcusia` command. Commands import what they need when called, so that help is quick."""

from collections.abc import Sequence

from mcusia_spark.cli import answering, asking, measuring, operating, starting
from mcusia_spark.cli.app import app

__all__ = ["answering", "app", "asking", "main", "measuring", "operating", "starting"]


def main(arguments: Sequence[str] | None = None) -> None:
    app(arguments, prog_name="mcusia")
