"""The Python API. Every command is a thin layer over one of its functions.

`mcusia_spark` exports them lazily, so nothing is imported here.
"""
