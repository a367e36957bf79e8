"""The mathematics, in NumPy and SciPy: no Spark, no I/O."""
