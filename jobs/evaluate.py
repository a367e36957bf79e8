"""`mcusia evaluate` for spark-submit, with the same arguments."""

import sys

from mcusia_spark.cli import main

main(["evaluate", *sys.argv[1:]])
