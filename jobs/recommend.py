"""`mcusia recommend` for spark-submit, with the same arguments."""

import sys

from mcusia_spark.cli import main

main(["recommend", *sys.argv[1:]])
