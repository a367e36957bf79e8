"""Splits, metrics, the papers' experiments, and tuning."""
