"""The lists of `mcusia-plus` for a log with times."""
