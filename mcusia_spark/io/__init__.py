"""Readers, column mapping, validation and storage."""
