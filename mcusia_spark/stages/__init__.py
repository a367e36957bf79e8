"""Distributed steps that models and commands are built from."""
