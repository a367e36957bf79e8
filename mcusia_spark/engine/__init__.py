"""What runs the work: the Spark session, the adapter to its tasks, and storage."""
