"""`mcusia-plus`, the default model."""
