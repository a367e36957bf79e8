"""A run from end to end: writing, gates and publishing."""
