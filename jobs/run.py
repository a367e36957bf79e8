"""`mcusia run` for spark-submit, with the same arguments."""

import sys

from mcusia_spark.cli import main

main(["run", *sys.argv[1:]])
