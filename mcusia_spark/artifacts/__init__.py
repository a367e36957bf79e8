"""The saved formats, field by field, and their migrations."""
