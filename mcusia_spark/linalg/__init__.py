"""Sparse helpers, top-k and SVD: the arithmetic that several models share."""
