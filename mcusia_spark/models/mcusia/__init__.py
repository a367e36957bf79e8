"""The first paper's model."""
