"""Runs, gates, retention and sinks."""
