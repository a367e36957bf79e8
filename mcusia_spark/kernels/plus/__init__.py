"""The mathematics of `mcusia-plus`. docs/models.md describes it."""
