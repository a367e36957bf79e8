"""The data model: interactions, items, users, the item index and blocks."""
