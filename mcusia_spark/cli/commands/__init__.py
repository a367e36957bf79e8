"""A module for each command: its options, its call of the Python API, and what it prints."""
