"""Chance that depends on who is asked and on the seed, and never on order or partitioning."""

import numpy as np

from mcusia_spark.linalg.sparse import Array


def mix(values: Array) -> Array:
    """The SplitMix64 finaliser: a one-to-one scramble of 64-bit integers."""
    mixed = values.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        mixed ^= mixed >> np.uint64(shift)
        mixed *= np.uint64(factor)
    return mixed ^ (mixed >> np.uint64(31))


def hash_to_unit(keys: Array, seed: int) -> Array:
    """A number in [0, 1) for each key."""
    return (mix(keys ^ mix(np.array([seed]))) >> np.uint64(11)) / 2.0**53


def hash_pairs_to_unit(user_keys: Array, item_keys: Array, seed: int) -> Array:
    return hash_to_unit(mix(user_keys) + item_keys.astype(np.uint64), seed)
