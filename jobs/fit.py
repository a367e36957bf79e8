"""`mcusia fit` for spark-submit, with the same arguments."""

import sys

from mcusia_spark.cli import main

main(["fit", *sys.argv[1:]])
