"""The Spark session, and running Python over partitions."""
